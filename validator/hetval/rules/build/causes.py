"""All the causes in a log, and an honest word on the errors that have none."""

from hetval.analysis.logs.case import Case, quoted
from hetval.model.log import BuildLog, Message
from hetval.model.report import Finding, Report, Unchecked
from hetval.rules.build import cuda_api, cuda_source, known, libraries, links, prototypes, toolchain

_CHECKS = (toolchain, cuda_source, cuda_api, prototypes, libraries, links)
_NEAR = 8  # lines by which a tool's heading or another error may precede the cause
# For a load, these say only what is absent. A known message on the same line says why.
_GENERAL = ("undefined-symbol", "missing-library", "version-floor")


def explain(case: Case, failed: bool = False) -> Report:
    """The findings in the order of the log. An error before them all is reported unexplained.

    If the job is known to have `failed`, the report is never a pass.
    """
    log, findings = case.log, _findings(case)
    errors = [finding for finding in findings if finding.severity == "error"]
    gaps, summary = [], []
    if error := _unexplained(log, errors):
        stage = f" ({error.stage} stage)" if error.stage else ""
        why = f"no known cause for the first error{stage}, at {quoted(error)}"
        gaps.append(Unchecked(log.name, "cause", why, required=True))
    if log.stopped_at:
        why = f"it has too many errors to read past line {log.stopped_at}"
        gaps.append(Unchecked(log.name, "the rest of the log", why, required=True))
    if not (errors or gaps):
        nothing = f"no failure recognised in {log.lines:,} line{'s' * (log.lines != 1)}"
        if failed:
            gaps.append(Unchecked(log.name, "failure", f"the job failed, but {nothing}", True))
        else:
            summary.append(f"{log.name}: {nothing}")
    stages = [item.stage for item in (error, *errors, *findings) if item and item.stage]
    details = {"stage": stages[0] if stages else None}
    return Report(tuple(findings), tuple(gaps), summary=tuple(summary), details=details)


def _findings(case: Case) -> list[Finding]:
    derived = [finding for rules in _CHECKS for finding in rules.check(case)]
    listed = list(known.check(case, derived))
    closer = {finding.line for finding in listed if finding.severity == "error"}
    derived = [f for f in derived if not (_is_general(f) and f.line in closer)]
    taken = {finding.line for finding in derived}
    listed = [finding for finding in listed if finding.line not in taken]
    return sorted(derived + listed, key=lambda finding: finding.line or 0)


def _is_general(finding: Finding) -> bool:
    return finding.stage == "load" and finding.rule in _GENERAL


def _unexplained(log: BuildLog, causes: list[Finding]) -> Message | None:
    """A wrapper's words are quoted only if nothing under it said anything."""
    wrappers = {message.line for message in log.of("aftermath")}
    # A warning that is no guess accounts for the error code in its own line.
    sure = (m for m in log.of("known") if m.known and not m.known.yields)
    told = wrappers | {m.line for m in sure if m.known and m.known.severity == "warning"}
    errors = (m for m in log.of("error", "unlinked", "unbound") if m.line not in told)
    if not causes:
        return next(errors, None) or next(log.of("aftermath"), None)
    first = causes[0]
    earlier = (m for m in errors if m.kind == "error" and m.line + _NEAR < (first.line or 0))
    # CMake and the solvers stop at their first error, so a cause further down is that error's own.
    apart = (m for m in earlier if m.file != first.subject and "CMake Error" not in m.quote)
    return next((m for m in apart if not m.stage == first.stage == "solve"), None)
