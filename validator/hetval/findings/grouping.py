"""One cause is one finding, however many variants show it."""

from collections.abc import Iterable
from dataclasses import replace

from hetval.model.report import Finding, Report

_ORDER = ("error", "warning", "note")


def cause(finding: Finding) -> tuple[str, ...]:
    """What makes two findings the same."""
    return (finding.rule, finding.severity, finding.subject, finding.message)


def grouped(report: Report) -> Report:
    """Join equal findings, errors first, and mark as failed the variants that have errors."""
    joined: dict[tuple[str, ...], Finding] = {}
    for finding in report.findings:
        first = joined.setdefault(cause(finding), finding)
        if first is not finding:
            joined[cause(finding)] = replace(
                first,
                evidence=_once(first.evidence + finding.evidence),
                variants=_once(first.variants + finding.variants),
            ).shown_by(first.files + finding.files)
    findings = sorted(joined.values(), key=lambda finding: _ORDER.index(finding.severity))
    failed = {name for item in findings if item.severity == "error" for name in item.variants}
    return replace(
        report,
        findings=tuple(findings),
        unchecked=tuple(dict.fromkeys(report.unchecked)),
        summary=_once(report.summary),
        variants=tuple(
            replace(v, status="failed") if v.id in failed and v.status != "unsolvable" else v
            for v in report.variants
        ),
    )


def _once(items: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
