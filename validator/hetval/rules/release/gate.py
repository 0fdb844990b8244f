"""Whether a release may follow the one before it, and whether its variants agree."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from hetval.analysis.excuses.announced_break import announced
from hetval.groups import distinct, group
from hetval.model.release import Repackaging, Succession, doubts
from hetval.model.report import Finding, Part, Report
from hetval.model.rule import Result
from hetval.model.variant import Variant
from hetval.rules.abi.abi_break import ABI_BREAK
from hetval.rules.release import (
    lost_exports,
    lost_files,
    now_required,
    pin_too_loose,
    soname,
    version_bump,
)
from hetval.rules.release.package_regression import lost_tests


def judge(
    step: Succession, pins: Callable[[Succession], Iterable[Finding]] = pin_too_loose.check
) -> Iterator[Result]:
    """The comparison with the release rules' findings. A break that they accept is excused.

    `pins` judges what keeps the two releases' dependants apart.
    """
    findings = (*soname.check(step), *version_bump.check(step), *pins(step))
    accepted = all(finding.severity != "error" for finding in findings)
    for change in step.comparison.findings:
        yield (
            announced(change, step, not findings)
            if accepted and change.severity == "error"
            else change
        )
    yield from findings
    yield from step.comparison.unchecked


def regressions(step: Repackaging, same_variant: bool) -> list[Finding]:
    """What the package lost, other than its ABI. Against another variant, that is only a guess."""
    found = [*lost_exports.check(step), *lost_files.check(step), *now_required.check(step)]
    if step.old.tested and not step.new.tested:
        found.append(lost_tests(step.new.name, step.old.version))
    if same_variant:
        return found
    why = "this variant is new, so it was held against the likest published one"
    return [replace(f, severity="warning", evidence=(*f.evidence, why)) for f in found]


def beyond(comparison: Report, told: Iterable[Finding]) -> Report:
    """The comparison without its warnings of new needs that these findings name."""
    names = {part.name for finding in told for part in finding.parts}

    def is_told(item: Finding) -> bool:
        return item.severity == "warning" and bool(item.evidence) and names >= set(item.evidence)

    return replace(comparison, findings=tuple(f for f in comparison.findings if not is_told(f)))


def unlike_variant(
    plain: Variant, other: Variant, forward: Report, backward: Report
) -> Iterator[Finding]:
    """What breaks or may, either way between two variants. GPU code and dependencies may differ."""
    ways = {f"from {plain.id}": forward, f"to {plain.id}": backward}
    changes = [(way, f) for way, one in ways.items() for f in (*one.errors, *doubts(one))]
    changes = [(way, f) for way, f in changes if f.rule == ABI_BREAK.name]
    for (subject, severity), same in group(
        changes, lambda c: (c[1].subject, c[1].severity)
    ).items():
        verb = "is not" if severity == "error" else "may not be"
        finding = ABI_BREAK.finding(
            subject,
            f"Its public ABI {verb} that of {plain.id}, though hetval.yaml says `same-abi`.",
            evidence=distinct(*((f"going {way}: {f.message}", *f.evidence) for way, f in same)),
            fix="Export the same symbols and types from every variant, with stubs that return an "
            "error where a feature is absent; or remove `same-abi`.",
            severity=severity,
        )
        parts = distinct(*(item.parts or [Part()] for _, item in same))
        yield replace(finding, variants=(other.id,), parts=parts)
