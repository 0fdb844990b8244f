"""All the causes in a log, and an honest word on the errors that have none."""

from hetval.analysis.logs.case import Case, quoted
from hetval.model.log import BuildLog, Message
from hetval.model.report import Finding, Report, Unchecked
from hetval.rules.build import cuda_api, cuda_source, libraries, links, prototypes, toolchain

_CHECKS = (toolchain, cuda_source, cuda_api, prototypes, libraries, links)
_NEAR = 8  # lines by which a tool's heading or another error may precede the cause


def explain(case: Case) -> Report:
    """The findings in the order of the log. An error before them all is reported unexplained."""
    log = case.log
    findings = [finding for rules in _CHECKS for finding in rules.check(case)]
    findings.sort(key=lambda finding: finding.line or 0)
    gaps = []
    if error := _unexplained(log, findings):
        why = f"no known cause for the first error, at {quoted(error)}"
        gaps.append(Unchecked(log.name, "cause", why, required=True))
    if log.stopped_at:
        why = f"it has too many errors to read past line {log.stopped_at}"
        gaps.append(Unchecked(log.name, "the rest of the log", why, required=True))
    summary = () if findings or gaps else (f"{log.name}: no errors in {log.lines:,} lines",)
    return Report(tuple(findings), tuple(gaps), summary=summary)


def _unexplained(log: BuildLog, findings: list[Finding]) -> Message | None:
    if not findings:
        return next(log.of("error", "unlinked", "unbound"), None) or next(log.of("aftermath"), None)
    first = findings[0]
    earlier = (m for m in log.of("error") if m.line + _NEAR < (first.line or 0))
    # CMake stops at its first error, so a cause further down is that error's own.
    apart = (m for m in earlier if m.file != first.subject and "CMake Error" not in m.quote)
    return next(apart, None)
