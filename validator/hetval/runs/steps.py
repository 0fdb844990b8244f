"""Take one variant through its steps: build, install and check, test."""

import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from hetval.cache import cache_dir
from hetval.ecosystems.backend import Backend, Step
from hetval.errors import InputError, ToolError, UnavailableError, UnsolvableError
from hetval.facts.machine import resolved
from hetval.facts.trials.run import has_gpu
from hetval.files import digest, empty_folder, own_code, remove_folder, tree_digest
from hetval.findings.check import check_target
from hetval.findings.waivers import promised_machines, waive
from hetval.machines.write import to_data
from hetval.model.machine import Machine
from hetval.model.report import Place, Report, Unchecked
from hetval.model.rule import Rule
from hetval.model.variant import AXES, Artifact, Status, Variant
from hetval.policy import FILE_NAME, Policy
from hetval.processes import locked
from hetval.progress import activity
from hetval.rules.build.failed_step import BUILD_FAILED, TEST_FAILED
from hetval.rules.matrix.unsolvable import unsolvable
from hetval.runs.failure import causes
from hetval.runs.folder import Run
from hetval.runs.store import Entry

_Outcome = tuple[Report, Sequence[Artifact]]


class _StepFailedError(Exception):
    def __init__(self, report: Report) -> None:
        self.report = report


class Sources:
    """The variants' files as a run found them, to notice edits while it goes on."""

    def __init__(self, backend: Backend, variants: Sequence[Variant]) -> None:
        self._paths = {variant.id: backend.inputs(variant).paths for variant in variants}
        everything = {path for paths in self._paths.values() for path in paths}
        self._found = {path: self._digest(path) for path in everything}

    def edited(self, variant: Variant) -> bool:
        """Whether the files may no longer be those that the variant's build key describes."""
        return any(self._digest(path) != self._found[path] for path in self._paths[variant.id])

    @staticmethod
    def _digest(path: Path) -> str:
        try:
            return tree_digest(path, [FILE_NAME])
        except OSError as error:  # the build key meets it too, and that is reported
            return str(error)


class Steps:
    """One variant's way through `validate`. A step whose inputs are unchanged is not done again."""

    def __init__(
        self, backend: Backend, variant: Variant, policy: Policy, run: Run, skip_tests: bool = False
    ) -> None:
        self._backend, self._policy, self._run = backend, policy, run
        self._untested = "--skip-tests was given" if skip_tests else backend.untestable(variant)
        self._variant = replace(variant, cached=True)
        self._report = Report()

    def run(
        self, needs: Sequence[Variant], sources: Sources, on_wait: Callable[[], None]
    ) -> Report:
        """The variant's findings, and the variant with its status.

        `on_wait` is called if another run is working on the same build.
        """
        started = time.monotonic()
        status: Status = "passed"
        try:
            self._variant = replace(self._variant, log=str(self._run.new_log(self._variant)))
            key = self._backend.build_key(self._variant, needs)
            self._work = cache_dir("work") / key[:12]
            with locked(self._work.with_suffix(".lock"), on_wait):
                try:
                    self._all(key, needs, sources)
                finally:
                    remove_folder(self._work)
        except _StepFailedError as failure:
            status, self._report = "failed", self._report + failure.report
        except UnsolvableError as error:
            place = Place(self._variant.recipe)
            finding = unsolvable(self._variant.package, "run or test", [], str(error), place)
            status, self._report = "unsolvable", self._report + Report.of([finding])
        except (UnavailableError, InputError, OSError) as error:
            self._report += self._unfinished(str(error))
        except Exception as error:  # hetval's own fault must not cost the other variants' work
            with suppress(OSError), open(self._variant.log, "a") as log:
                traceback.print_exc(file=log)
            self._report += self._unfinished(f"hetval failed with {error!r}; the log has more")
        return self._finished(status, round(time.monotonic() - started, 1))

    def _finished(self, status: Status, seconds: float) -> Report:
        report = self._waived()
        if status == "passed" and report.verdict != "pass":
            status = "failed" if report.verdict == "fail" else "incomplete"
        elif status != "passed" and report.verdict == "pass":  # a waiver can't stand in for a step
            report += self._unfinished("a step failed")
        cached = self._variant.cached and bool(self._variant.artifacts)
        done = replace(self._variant, status=status, seconds=seconds, cached=cached)
        return replace(report, variants=(done,))

    def _waived(self) -> Report:
        name = self._variant.id
        return waive(self._report.in_variant(name), {name: self._policy}, [self._variant])

    def _unfinished(self, why: str) -> Report:
        return Report.incomplete(self._variant.id, "the variant", why)

    def _all(self, key: str, needs: Sequence[Variant], sources: Sources) -> None:
        _, built = self._once(
            Entry("builds", key),
            lambda: self._build(needs),
            keep=lambda: not sources.edited(self._variant),
        )
        self._variant = variant = replace(
            self._variant, artifacts=self._run.keep(self._variant, built)
        )
        self._report += self._backend.check_built(variant)
        key = self._backend.use_key(variant, needs)
        promises = [*map(variant.value, AXES), dict(variant.keys), dict(self._policy.exports)]
        promises.append(Path(variant.recipe).name)  # which decides the wording of fixes
        machines = resolved(promised_machines(self._policy, variant.labels))
        promises += map(to_data, machines)
        checks = Entry("checks", digest(key, promises, own_code(), has_gpu()))
        self._report += self._once(checks, lambda: self._check(needs, machines))[0]
        if why := "checks failed" if self._waived().verdict == "fail" else self._untested:
            self._report += Report.of([Unchecked(variant.package, "tests", why)])
        else:
            tests = Entry("tests", digest(key, self._backend.test_key(variant, needs), has_gpu()))
            self._report += self._once(tests, lambda: self._test(needs))[0]
        self._variant = variant  # whose `cached` speaks of the build

    def _once(
        self, entry: Entry, step: Callable[[], _Outcome], keep: Callable[[], bool] = lambda: True
    ) -> _Outcome:
        log = Path(self._variant.log)
        if outcome := entry.load(log):
            return outcome
        self._variant = replace(self._variant, cached=False)
        start = log.stat().st_size
        empty_folder(self._work)
        report, artifacts = step()
        if any(item.required for item in report.unchecked) or not keep():
            return report, artifacts
        with log.open("rb") as file:
            file.seek(start)
            return report, entry.save(report, artifacts, file.read())

    def _build(self, needs: Sequence[Variant]) -> _Outcome:
        with self._step("building", BUILD_FAILED, self._policy.build_minutes) as step:
            return Report(), self._backend.build(self._variant, needs, step)

    def _check(self, needs: Sequence[Variant], machines: Sequence[Machine]) -> _Outcome:
        try:
            with self._backend.installed(self._variant, needs, self._work) as targets:
                reports = [
                    check_target(
                        one, self._policy, may_be_empty=True, confirm=True, promised=machines
                    )
                    for one in targets
                ]
        except ToolError as error:
            raise UnavailableError(f"it could not be installed: {error}") from error
        return sum(reports, Report()), ()

    def _test(self, needs: Sequence[Variant]) -> _Outcome:
        with self._step("testing", TEST_FAILED, self._policy.test_minutes) as step:
            return self._backend.test(self._variant, needs, step), ()

    @contextmanager
    def _step(self, doing: str, rule: Rule, minutes: float) -> Iterator[Step]:
        step = Step(self._work, Path(self._variant.log), minutes)
        start = step.log.stat().st_size
        try:
            with activity(f"{doing} {self._variant.id}"):
                yield step
        except ToolError as error:
            packager = self._backend.packager(self._variant)
            found = causes(rule, self._variant.package, packager, error, step, start)
            raise _StepFailedError(Report.of(found)) from error


def remove_abandoned_work() -> None:
    """Remove the build trees of runs that were killed."""
    for lock in cache_dir("work").glob("*.lock"):
        if (folder := lock.with_suffix("")).exists():
            with suppress(OSError), FileLock(lock, blocking=False):  # or it is in use
                remove_folder(folder)
