"""The checks that take a run's variants as a set."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hetval.cache import cache_dir
from hetval.ecosystems.conda import artifacts
from hetval.ecosystems.conda.lower_bounds import check_lower_bounds
from hetval.ecosystems.conda.release import check_release, compare_variants
from hetval.ecosystems.conda.solver import channel_url
from hetval.errors import UnavailableError, UnsolvableError
from hetval.files import file_url_path
from hetval.findings.grouping import grouped
from hetval.model.report import Report, Unchecked
from hetval.model.rule import Stage
from hetval.model.variant import Variant
from hetval.rules.release.pin_too_loose import PIN_TOO_LOOSE
from hetval.runs.plan import Plan
from hetval.runs.selection import with_needs


@dataclass(frozen=True)
class Gates:
    """The checks that are made only on request."""

    against: str | None = None  # the channel that holds the last release
    lower_bounds: bool = False


def judge_together(plan: Plan, report: Report, gates: Gates) -> tuple[Report, Report]:
    """The report with these checks and the waivers applied, and what the checks alone gave."""
    passed = [variant for variant in report.variants if variant.status == "passed"]
    try:
        found = plan.backend.check_together(passed, plan.policies)
    except UnavailableError as error:
        found = Report.of([Unchecked("the variants", "their checks as a set", str(error), True)])
    found += _same_abi(plan, passed)
    stages: list[Stage] = ["matrix", "build", "package"]
    if gates.against:
        ids = {variant.id for variant in passed}
        partial = {variant.package for variant in plan.matrix if variant.id not in ids}
        whole = {variant.package for variant in passed} - partial
        found += check_release(passed, gates.against, plan.request.channels, whole)
        folder = file_url_path(channel_url(gates.against))
        if folder and not folder.is_dir():  # a typing mistake must not skip the gate
            why = "there is no such folder; for a first release, create it empty"
            found += Report.of([Unchecked(gates.against, "the last release", why, required=True)])
        stages.append("release")
    if gates.lower_bounds:  # these need no other variant, so a shard's answer is final
        report += sum((_lower_bounds(plan, variant, passed) for variant in passed), Report())
    undecided = [] if gates.lower_bounds else [PIN_TOO_LOOSE.name]
    return grouped(plan.waive(report + found, stages, undecided)), found


def _same_abi(plan: Plan, passed: Sequence[Variant]) -> Report:
    promised = {variant.package for variant in passed if plan.policies[variant.id].same_abi}
    what = "its ABI across variants"
    if plan.request.backend != "conda":
        why = "only conda packages are compared"
        return Report.of(Unchecked(name, what, why) for name in sorted(promised))
    report = compare_variants(passed, plan.request.channels, promised)
    ids = {variant.id for variant in passed}
    partial = promised & {variant.package for variant in plan.matrix if variant.id not in ids}
    why = "only the variants that passed in this run were compared"
    return report + Report.of(Unchecked(name, what, why) for name in sorted(partial))


def _lower_bounds(plan: Plan, variant: Variant, passed: Sequence[Variant]) -> Report:
    if plan.request.backend != "conda":
        why = "only conda packages declare them"
        return Report.of([Unchecked(variant.package, "lower bounds", why, required=True)])
    needs, report = with_needs(passed, variant.needs), Report()
    offered = artifacts.records([variant, *needs])
    try:
        with (
            TemporaryDirectory(dir=cache_dir("work")) as work,
            plan.backend.installed(variant, needs, Path(work)) as targets,
        ):
            for target in targets:
                report += check_lower_bounds(target, plan.request.channels, offered)
    except (UnavailableError, UnsolvableError) as error:
        return Report.of([Unchecked(variant.id, "lower bounds", str(error), required=True)])
    findings = tuple(replace(finding, variants=(variant.id,)) for finding in report.findings)
    return replace(report, findings=findings)
