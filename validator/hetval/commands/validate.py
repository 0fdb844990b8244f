"""`hetval validate`: resolve, build, install, check and test, into a run folder."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, Unpack

from hetval.cache import cache_dir
from hetval.commands import Location, Paths, command, texts
from hetval.commands.matrix import Choice, Selection, request_for
from hetval.ecosystems.base import OTHER_PLATFORM
from hetval.errors import InputError, UnavailableError
from hetval.files import digest, needing_space, tree_digest
from hetval.findings.ledger import across_variants
from hetval.groups import distinct
from hetval.model.report import Report, Unchecked
from hetval.model.request import Request
from hetval.model.variant import Variant, with_needs
from hetval.processes import interruptible
from hetval.rules.build.failed_step import TEST_FAILED
from hetval.rules.matrix.gpu_arch_unsupported import GPU_ARCH_UNSUPPORTED
from hetval.rules.matrix.host_compiler import HOST_COMPILER
from hetval.rules.matrix.unsolvable import UNSOLVABLE
from hetval.rules.matrix.variant_config import VARIANT_CONFIG
from hetval.runs import changes
from hetval.runs.folder import About, Run, nearby
from hetval.runs.plan import Plan, make_plan, platforms_of
from hetval.runs.schedule import Progress, Worker, schedule
from hetval.runs.slurm import Slurm
from hetval.runs.steps import Sources, Steps, remove_abandoned_work
from hetval.runs.together import Gates, judge_together

LOCAL_JOBS, SLURM_JOBS = min(os.cpu_count() or 1, 4), 16
_SOLVED_TO_BUILD = (UNSOLVABLE, HOST_COMPILER, GPU_ARCH_UNSUPPORTED)


def on_this_machine(plan: Plan, run: Run, progress: Progress) -> Worker:
    """Do each variant's steps in a thread."""
    sources = Sources(plan.backend, plan.mine)

    def work(variant: Variant, needs: Sequence[Variant]) -> Report:
        steps = Steps(plan.backend, variant, plan.policy(variant), run, plan.request.skip_tests)
        waiting = f"{variant.id}: waiting for another run that is building it"
        return steps.run(needs, sources, lambda: progress(waiting))

    return work


@dataclass(frozen=True)
class Execution:
    """How the variants are worked through."""

    jobs: int
    worker: Callable[[Plan, Run, Progress], Worker]
    progress: Progress

    def work_through(self, variants: Sequence[Variant], plan: Plan, run: Run) -> Report:
        """Build, check and test these variants of the plan."""
        whys = {variant.id: plan.backend.only_solved(variant) for variant in variants}
        solved = [variant for variant in variants if whys[variant.id]]
        rest = [variant for variant in variants if not whys[variant.id]]
        report = schedule(rest, self.worker(plan, run, self.progress), self.jobs, self.progress)
        gaps = Report.of(Unchecked(v.platform, "its packages", whys[v.id]) for v in solved)
        return report + gaps + Report(variants=tuple(solved))


@command
@interruptible()
@needing_space()
def validate(
    recipes: Location,
    *,
    out: Location = "hetval-run",
    select: Selection = None,
    channels: Paths = (),
    against: str | None = None,
    users: Paths = (),
    lower_bounds: bool = False,
    built: Location | None = None,
    skip_tests: bool = False,
    test: Literal["root"] | None = None,
    jobs: int | None = None,
    slurm: Mapping[str, Any] | None = None,
    progress: Progress = lambda line: None,
    **choice: Unpack[Choice],
) -> Report:
    """Build, check and test the chosen variants. `out` then holds what `publish` needs.

    `slurm` runs each as a job, and may give `partition`, `gpus`, `options` and `wait_minutes`.
    """
    if against == "":  # an unset variable must not skip the gate
        raise InputError("--against is empty; give it a channel, or leave it out")
    if (named := texts(users)) and not against:
        raise InputError("--users needs --against, which holds the release that they use")
    if test not in (None, "root") or (test and skip_tests):
        raise InputError("--test takes `root`, and can't go with --skip-tests")
    request = request_for(recipes, select, channels, choice)
    request = replace(
        request, built=Path(built) if built else None, skip_tests=skip_tests, build_tests=bool(test)
    )
    if slurm is None:
        execution = Execution(jobs or LOCAL_JOBS, on_this_machine, progress)
    else:
        execution = Execution(jobs or SLURM_JOBS, Slurm(**slurm).worker, progress)
    skipped = [*_SOLVED_TO_BUILD * bool(built), *[TEST_FAILED] * skip_tests]
    gates = Gates(against and texts(against)[0], lower_bounds, tuple(rule.name for rule in skipped))
    return _validate(request, Path(out), replace(gates, users=named), execution)


def _validate(request: Request, out: Path, gates: Gates, execution: Execution) -> Report:
    run = Run(out)
    with ExitStack() as stack:
        try:  # a mistake in the request leaves an earlier run in `out` as it was
            plan = stack.enter_context(make_plan(request))
        except UnavailableError as error:
            report = Report.incomplete("validate", "everything", error)
            with run.writing():
                run.save(report)
            return report
        stack.enter_context(run.writing())
        remove_abandoned_work()
        execution.progress(f"Solving {len(plan.mine)} of {len(plan.matrix)} variants")
        resolved = plan.resolve()
        report = replace(resolved, variants=())
        report += execution.work_through(_buildable(resolved), plan, run)
        report = across_variants(report + _not_built(report))
        report, provisional = judge_together(plan, report, gates)
        if plan.base and report.findings:
            report = changes.mark_old(report, _judge_base(plan, report, execution))
        report += _about(plan, gates, provisional).as_report()
        if request.shard:
            report += Report.saying(shard_line(*request.shard))
        try:
            run.save(report)
        except OSError as error:  # the findings are still worth printing
            return report + Report.incomplete(str(out), "saving the run", error)
        run.tidy(report)
    return nearby(report) + Report.saying(f"The run is in {out}.")


def recipes_digest(plan: Plan, is_shard: bool) -> str:
    """Of the recipes' folders."""
    read = plan.chosen if is_shard else plan.matrix
    return digest(*map(tree_digest, distinct(plan.backend.inputs(v).paths[0] for v in read)))


def plan_digest(plan: Plan, ids: Collection[str], is_shard: bool) -> str:
    """Of these variants. A feedstock's job edits its own config, so there only the keys count."""
    return digest(
        [
            (
                v.id,
                (v.version, v.keys) if v.config and not is_shard else plan.backend.inputs(v).pins,
            )
            for v in plan.matrix
            if v.id in ids
        ]
    )


def shard_line(index: int, count: int) -> str:
    """What a shard says of itself."""
    return f"This is shard {index} of {count}; `hetval merge` makes one run of them."


def _buildable(resolved: Report) -> list[Variant]:
    """A faulty variant file makes every variant doubtful, so none is built."""
    if not any(error.rule == VARIANT_CONFIG.name for error in resolved.errors):
        return list(resolved.variants)
    return [
        replace(v, status="blocked") if v.status == "resolved" else v for v in resolved.variants
    ]


def _not_built(report: Report) -> Report:
    """Waiving the reason for not building a variant doesn't make it pass."""
    if report.verdict != "pass":
        return Report()
    stopped = (v for v in report.variants if v.status not in ("passed", "resolved"))
    return Report.of(Unchecked(v.id, "the variant", f"it is {v.status}", True) for v in stopped)


def _judge_base(plan: Plan, report: Report, execution: Execution) -> Report:
    """The base's findings. Its variants are built only where the branch's have findings."""
    found = plan.resolve_base()
    shown = {name for finding in report.findings for name in finding.variants}
    built = {variant.id for variant in report.variants if variant.log} & shown
    if not (plan.base and plan.base.backend and built):
        return found
    if plan.request.built:  # the base's packages are not at hand, so its findings are unknown
        unbuilt = (replace(v, status="incomplete") for v in found.variants if v.id in built)
        return found + Report(variants=tuple(unbuilt))
    execution.progress(f"Validating {plan.base.ref} too, to tell new findings from old")
    backend = plan.base.backend
    variants = backend.resolve(with_needs(plan.base.listing.variants, built)).variants
    old = replace(plan, request=plan.base.request, backend=backend, mine=variants)
    with (
        TemporaryDirectory(prefix="base-", dir=cache_dir("work")) as scratch,
        (run := Run(Path(scratch))).writing(),
    ):
        done = execution.work_through(variants, old, run)
        passed = [variant for variant in done.variants if variant.status == "passed"]
        with suppress(UnavailableError):
            done += backend.check_together(passed, {v.id: plan.policy(v) for v in passed})
    return found + done


def _about(plan: Plan, gates: Gates, provisional: Report) -> About:
    request = plan.request
    chosen = tuple(variant.id for variant in plan.chosen)
    return About(
        backend=request.backend,
        recipes=os.path.relpath(request.recipes),
        channels=request.channels,
        conda_externals=request.conda_externals,
        against=gates.against,
        lower_bounds=gates.lower_bounds,
        matrix=len(plan.matrix),
        chosen=chosen,
        plan=plan_digest(plan, chosen, bool(request.shard)),
        recipe_files=recipes_digest(plan, bool(request.shard)),
        shard=request.shard,
        provisional=distinct(
            provisional.unchecked,
            (gap for gap in plan.report.unchecked if gap.what == OTHER_PLATFORM),
        ),
        waivers={variant.package: plan.policy(variant).waivers for variant in plan.chosen},
        platforms=platforms_of(plan.matrix),
        siblings=None if request.shard else distinct((v.id for v in plan.siblings), chosen),
        undecided=gates.undecided,
        users=gates.users,
    )
