"""The checks that take a run's variants as a set."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hetval import ecosystems
from hetval.ecosystems.base import LOWER_BOUNDS, SAME_ABI
from hetval.errors import UnavailableError, UnsolvableError
from hetval.files import file_url_path
from hetval.findings.ledger import across_variants
from hetval.groups import group
from hetval.model.report import Report, Unchecked
from hetval.model.rule import Stage
from hetval.model.variant import Variant, with_needs
from hetval.rules.matrix.filename_collision import FILENAME_COLLISION
from hetval.rules.release.pin_too_loose import PIN_TOO_LOOSE
from hetval.rules.release.user_breaks import USER_BREAKS
from hetval.runs.plan import Plan
from hetval.runs.who_breaks import who_breaks


@dataclass(frozen=True)
class Gates:
    """The checks that are made only on request."""

    against: str | None = None  # the channel that holds the last release
    lower_bounds: bool = False
    undecided: tuple[str, ...] = ()  # rules whose step was skipped, so that no waiver is unused
    users: tuple[str, ...] = ()  # who may break with the release


def judge_together(plan: Plan, report: Report, gates: Gates) -> tuple[Report, Report]:
    """The report with these checks and the waivers applied, and what the checks alone gave."""
    passed = [variant for variant in report.variants if variant.status == "passed"]
    try:
        found = plan.backend.check_together(passed, plan.policies)
    except UnavailableError as error:
        found = Report.incomplete("the variants", "their checks as a set", error)
    ids = {variant.id for variant in passed}
    for platform, same in group(passed, lambda variant: variant.platform).items():
        partial = {v.package for v in plan.matrix if v.platform == platform and v.id not in ids}
        promised = {variant.package for variant in same if plan.policies[variant.id].same_abi}
        found += plan.backend.compare_variants(same, promised)
        why = "only the variants that passed in this run were compared"
        found += Report.of(Unchecked(name, SAME_ABI, why) for name in sorted(promised & partial))
        found += _release(plan, same, gates.against, partial) if gates.against else Report()
    stages: list[Stage] = ["matrix", "build", "package"]
    if gates.against:
        found += _mistyped(gates.against)
        found += who_breaks(plan, passed, gates.against, gates.users) if gates.users else Report()
        stages.append("release")
    if gates.lower_bounds:  # these need no other variant, so a shard's answer is final
        report += sum((_lower_bounds(plan, variant, passed) for variant in passed), Report())
    undecided = [*gates.undecided, *([] if gates.against else [FILENAME_COLLISION.name])]
    undecided += [] if gates.lower_bounds else [PIN_TOO_LOOSE.name]
    undecided += [] if gates.users else [USER_BREAKS.name]
    return across_variants(plan.waive(report + found, stages, undecided)), found


def _release(plan: Plan, passed: Sequence[Variant], against: str, partial: set[str]) -> Report:
    ecosystem, whole = ecosystems.named(plan.request.backend), {v.package for v in passed} - partial
    return ecosystem.check_release(passed, against, plan.request.channels, whole, plan.cells)


def _mistyped(against: str) -> Report:
    folder = Path(against) if against.startswith(("/", ".")) else file_url_path(against)
    if folder and not folder.is_dir():  # a typing mistake must not skip the gate
        why = "there is no such folder; for a first release, create it empty"
        return Report.incomplete(against, "the last release", why)
    return Report()


def _lower_bounds(plan: Plan, variant: Variant, passed: Sequence[Variant]) -> Report:
    try:
        found = plan.backend.lower_bounds(variant, with_needs(passed, variant.needs))
    except (UnavailableError, UnsolvableError) as error:
        return Report.incomplete(variant.id, LOWER_BOUNDS, error)
    return found.in_variant(variant.id)
