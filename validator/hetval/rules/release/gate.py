"""Whether a release may follow the one before it, and whether its variants agree."""

from collections.abc import Iterator
from dataclasses import replace

from hetval.analysis.excuses.announced_break import announced
from hetval.groups import distinct, group
from hetval.model.release import Succession
from hetval.model.report import Finding, Part, Report
from hetval.model.rule import Result
from hetval.model.variant import Variant
from hetval.rules.abi.abi_break import ABI_BREAK
from hetval.rules.release import pin_too_loose, soname, version_bump


def judge(step: Succession) -> Iterator[Result]:
    """The comparison with the release rules' findings. A break that they accept is excused."""
    findings = (*soname.check(step), *version_bump.check(step), *pin_too_loose.check(step))
    accepted = all(finding.severity != "error" for finding in findings)
    for change in step.comparison.findings:
        yield (
            announced(change, step, not findings)
            if accepted and change.severity == "error"
            else change
        )
    yield from findings
    yield from step.comparison.unchecked
    yield from step.comparison.excused


def unlike_variant(
    plain: Variant, other: Variant, forward: Report, backward: Report
) -> Iterator[Finding]:
    """The breaks between two variants, either way. GPU code and dependencies may differ."""
    ways = {f"from {plain.id}": forward, f"to {plain.id}": backward}
    breaks = [(way, f) for way, one in ways.items() for f in one.errors if f.rule == ABI_BREAK.name]
    for subject, same in group(breaks, lambda item: item[1].subject).items():
        finding = ABI_BREAK.finding(
            subject,
            f"Its public ABI is not that of {plain.id}, though hetval.yaml says `same-abi`.",
            evidence=distinct(*((f"going {way}: {f.message}", *f.evidence) for way, f in same)),
            fix="Export the same symbols and types from every variant, with stubs that return an "
            "error where a feature is absent; or remove `same-abi`.",
        )
        parts = distinct(*(item.parts or [Part()] for _, item in same))
        yield replace(finding, variants=(other.id,), parts=parts)
