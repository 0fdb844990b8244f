"""`--executor slurm`: each variant's steps as one Slurm job, submitted through submitit.

submitit follows jobs with `sacct`, and waits for ever on a cluster without accounting. So jobs are
followed with `squeue` here.
"""

import os
import re
import shutil
import subprocess
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from hetval import ecosystems, logins
from hetval.cache import cache_dir
from hetval.errors import InputError, UnavailableError
from hetval.files import RUN_MARKER
from hetval.model.report import Report
from hetval.model.request import Request
from hetval.model.variant import Variant
from hetval.policy import Policy
from hetval.processes import interruptible, last_lines, pause
from hetval.runs.folder import Run
from hetval.runs.plan import Plan
from hetval.runs.schedule import Progress, Worker
from hetval.runs.steps import Sources, Steps

if TYPE_CHECKING:
    from submitit import Job

# From squeue(1). A job in any other state may yet run, or still does: a REVOKED one runs on
# another cluster of its federation.
_ENDED = {
    *("BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL"),
    *("OUT_OF_MEMORY", "PREEMPTED", "SPECIAL_EXIT", "TIMEOUT"),
}
# Reasons for waiting that no other job's end removes.
_NEVER_STARTS = re.compile(
    r"PartitionTimeLimit|BadConstraints|DependencyNeverSatisfied|(QOS|Assoc)Max\w+Per(Job|Node)"
    "|QOSMin|MaxMemPerLimit|(QOS|Account)NotAllowed|ReservationDeleted|JobHoldMaxRequeue"
    "|launch failed|requeued held"
)
# sbatch's variables that are not named after their option.
_VARIABLES = {"time": "timelimit", "mem": "mem_per_node", "array": "array_inx"}
_FORGOTTEN = "no longer known to Slurm"  # it drops an ended job after MinJobAge
SPARE_MINUTES = 30  # for rendering, downloads and checks, beyond hetval.yaml's limits
WAIT_MINUTES = 24 * 60  # in the queue
SILENCE_SECONDS = 600  # how long the controller may fail to answer
RESULT_SECONDS = 60  # how long a network file system may hide a new file
LONGEST_POLL = 30


@dataclass(frozen=True)
class Slurm:
    """What to ask of Slurm for each variant."""

    partition: str | None = None
    gpus: str | None = None  # [TYPE:]COUNT, for the CUDA variants
    options: tuple[tuple[str, str | bool], ...] = ()  # sbatch's long options
    wait_minutes: float = field(default_factory=lambda: WAIT_MINUTES)

    def __post_init__(self) -> None:
        ours = {"job-name", "output", "array", "wrap"}
        if taken := ours.intersection(key.replace("_", "-") for key in dict(self.options)):
            raise InputError(
                f"--slurm-option can't set {min(taken)}: hetval follows its jobs by it"
            )
        try:
            import submitit  # noqa: F401
        except ImportError:
            raise InputError("--executor slurm needs submitit: pip install submitit") from None
        for program in ("sbatch", "squeue", "scancel", "srun"):
            if not shutil.which(program):
                raise InputError(f"--executor slurm needs Slurm's `{program}` on PATH")

    def worker(self, plan: Plan, run: Run, progress: Progress) -> Worker:
        """Do each variant's steps in a job. One that doesn't complete leaves it `incomplete`."""
        if clusters := dict(self.options).get("clusters") or os.environ.get("SBATCH_CLUSTERS"):
            os.environ["SLURM_CLUSTERS"] = str(clusters)  # squeue and scancel must ask there too
        self._forget_overruled_settings()
        os.environ.update(logins.hand_over())  # which sbatch passes on, and writes to no file

        def work(variant: Variant, needs: Sequence[Variant]) -> Report:
            started, policy = time.monotonic(), plan.policy(variant)
            try:
                variant = replace(variant, log=str(run.new_log(variant)))
                arguments = (plan.request, *logins.redacted((variant, needs)), policy, run)
                with self._submitted(variant, policy, arguments) as job:
                    progress(f"{variant.id}: Slurm job {job.job_id}")
                    return _result(job, self._wait(job))
            except (UnavailableError, OSError) as error:
                seconds = round(time.monotonic() - started, 1)
                stopped = replace(variant, status="incomplete", seconds=seconds)
                return Report.incomplete(variant.id, "the variant", error) + Report(
                    variants=(stopped,)
                )

        return work

    def _forget_overruled_settings(self) -> None:
        """sbatch lets its environment variables beat the options in a job's script."""
        names = ["job_name", "output", "error", "export", "requeue", "array", "wait"]
        names += dict(self.options)
        names += ["partition"] * bool(self.partition) + ["gres"] * bool(self.gpus)
        for name in names:
            word = _VARIABLES.get(name, name.replace("-", "_"))
            os.environ.pop(f"SBATCH_{word.upper()}", None)

    @contextmanager
    def _submitted(
        self, variant: Variant, policy: Policy, arguments: Sequence[object]
    ) -> Iterator["Job[Report]"]:
        from submitit import SlurmExecutor
        from submitit.core.utils import FailedJobError, FailedSubmissionError

        name = f"hetval-{variant.id}-{uuid.uuid4().hex[:8]}"
        asked: dict[str, Any] = {
            "time": round(policy.build_minutes + policy.test_minutes) + SPARE_MINUTES,
            "no_requeue": True,
            "partition": self.partition,
            "gres": f"gpu:{self.gpus}" if self.gpus and variant.cuda != "none" else None,
            **{key.replace("-", "_"): value for key, value in self.options},
        }
        with (
            TemporaryDirectory(
                prefix="slurm-", dir=cache_dir("work"), ignore_cleanup_errors=True
            ) as folder,
            _cancelled_afterwards(name),
        ):
            executor = SlurmExecutor(folder)
            executor.update_parameters(
                job_name=name,
                wckey=None,
                use_srun=False,
                stderr_to_stdout=True,
                additional_parameters={key: value for key, value in asked.items() if value},
            )
            try:
                job = executor.submit(_in_job, *arguments)
            except (FailedJobError, FailedSubmissionError) as error:
                raise UnavailableError(f"Slurm refused the job: {_one_line(error)}") from error
            yield job

    def _wait(self, job: "Job[Report]") -> str:
        """The state in which the job ended."""
        started = answered = time.monotonic()
        queued = 0.0
        while True:
            now = time.monotonic()
            try:
                state, reason = _state(job.job_id)
            except UnavailableError:
                if now - answered > SILENCE_SECONDS:
                    raise
            else:
                if state in _ENDED or state == _FORGOTTEN:
                    return state
                queued += 0 if state == "RUNNING" else now - answered
                answered = now
                if state == "PENDING" and _NEVER_STARTS.search(reason):
                    raise UnavailableError(f"Slurm job {job.job_id} can never start: {reason}")
                if queued > self.wait_minutes * 60:
                    raise UnavailableError(
                        f"Slurm job {job.job_id} was still {state} ({reason}) after "
                        f"{self.wait_minutes:g} minutes; --slurm-wait sets this limit"
                    )
            pause(min(LONGEST_POLL, 0.5 + (now - started) / 10))


def _in_job(
    request: Request, variant: Variant, needs: Sequence[Variant], policy: Policy, run: Run
) -> Report:
    """What runs on the node."""
    # Seeing these, a test's mpiexec would take the job's one task as its limit.
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        del os.environ[name]
    logins.take_over()
    if not (run.folder / RUN_MARKER).exists():
        raise UnavailableError(f"the node can't see {run.folder}")
    with interruptible():  # submitit ignores SIGTERM, which is how Slurm cancels
        backend = ecosystems.named(request.backend).backend(request)
        steps = Steps(backend, variant, policy, run, request.skip_tests)
        return steps.run(needs, Sources(backend, [variant]), lambda: None)


def _result(job: "Job[Report]", state: str) -> Report:
    """A job that Slurm stopped may have seen its build die first, so its result doesn't count."""
    if state in ("COMPLETED", _FORGOTTEN):
        deadline, result = time.monotonic() + RESULT_SECONDS, job.paths.result_pickle
        while result not in result.parent.iterdir() and time.monotonic() < deadline:
            pause(1)
        with suppress(RuntimeError):  # the job raised an exception, which its output shows
            if result.exists():
                return job.result()
    said = "it wrote nothing; its node must share HETVAL_CACHE with this machine"
    if job.paths.stdout.exists():
        said = " ".join(last_lines(job.paths.stdout, 1))
    detail = f": {said}" if state in ("COMPLETED", "FAILED", _FORGOTTEN) else ""
    raise UnavailableError(f"Slurm job {job.job_id} gave no result ({state}){detail}")


def _state(job_id: str) -> tuple[str, str]:
    """The job's state, and the reason that Slurm gives for it."""
    command = ["squeue", "--noheader", "--states=all", f"--jobs={job_id}", "--format=%T %r"]
    try:
        answer = subprocess.run(
            command, capture_output=True, text=True, errors="replace", env=_plain(), timeout=120
        )
    except subprocess.TimeoutExpired as error:
        raise UnavailableError(f"Slurm job {job_id} is lost: {error}") from error
    if answer.returncode and "Invalid job id" not in answer.stderr:
        raise UnavailableError(f"Slurm job {job_id} is lost: {_one_line(answer.stderr)}")
    row = re.sub(r"(?m)^CLUSTER: .*", "", answer.stdout).strip()  # --noheader leaves this one
    state, _, reason = row.partition(" ")
    return state or _FORGOTTEN, reason


@contextmanager
def _cancelled_afterwards(name: str) -> Iterator[None]:
    """Cancel the job of this name when a pipe closes, as it also does if hetval is killed."""
    script = 'read -r _; exec scancel --quiet --user="$1" --name="$2"'
    with subprocess.Popen(
        ["sh", "-c", script, "sh", str(os.getuid()), name],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=_plain(),
        start_new_session=True,
    ):
        yield


def _plain() -> dict[str, str]:
    """The environment, without the user's standing filters, which would hide the job."""
    return {k: v for k, v in os.environ.items() if not k.startswith(("SQUEUE_", "SCANCEL_"))}


def _one_line(text: object) -> str:
    return "; ".join(str(text).strip().splitlines())
