"""Apply hetval.yaml's waivers, and report those that no longer apply."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from hetval.model.report import Finding, Report
from hetval.model.rule import Rule, Stage
from hetval.policy import Policy, Waiver, suggestion
from hetval.rules.catalog import all_rules

UNUSED_WAIVER = Rule(
    name="unused-waiver",
    stage="package",
    summary="A waiver in hetval.yaml matches no finding",
    explanation="A waiver that outlives its finding would hide the same fault when it comes back. "
    "It is reported only when the run could have shown the finding: not when some variants were "
    "left out or did not build, when the waived rule's stage did not run, or when its subject was "
    "not fully checked.",
    remedy="Delete the waiver, or correct its subject.",
)


def apply_waivers(
    report: Report, policy: Policy, *, stages: Collection[Stage] = (), partial: bool = False
) -> Report:
    """Turn waived findings into notes. Applying it again changes nothing.

    A waiver that matches nothing is an error if its rule belongs to one of the `stages` that ran,
    unless the run was `partial`: only a selection of what the policy covers.
    """
    if not policy.waivers:
        return report
    findings = [_waived(finding, policy) for finding in report.findings]
    if stages and not partial:
        findings += [f for f in unused_waivers(report, policy, stages) if f not in findings]
    return replace(report, findings=tuple(findings))


def _matches(waiver: Waiver, subject: str) -> bool:
    return waiver.subject == subject or fnmatchcase(subject, waiver.subject)


def _subjects(finding: Finding) -> tuple[str, ...]:
    return finding.files or (finding.subject,)


def _waived(finding: Finding, policy: Policy) -> Finding:
    """A finding that several files show is waived only if each of them is."""
    waivers = [waiver for waiver in policy.waivers if waiver.rule == finding.rule]
    reasons = {
        subject: next((waiver.reason for waiver in waivers if _matches(waiver, subject)), None)
        for subject in _subjects(finding)
    }
    left = [f"not waived in {subject}" for subject, reason in reasons.items() if reason is None]
    if len(left) == len(reasons):
        return finding
    if left:
        return replace(finding, evidence=(*left, *(e for e in finding.evidence if e not in left)))
    remark = f" [waived: {'; '.join(dict.fromkeys(map(str, reasons.values())))}]"
    return replace(finding, severity="note", message=finding.message.removesuffix(remark) + remark)


def _ran_to_the_end(report: Report) -> bool:
    """Whether every variant got far enough to show its findings."""
    stopped = ("unsolvable", "failed", "blocked", "incomplete")
    return not any(item.required for item in report.unchecked) and not any(
        variant.status in stopped for variant in report.variants
    )


def unused_waivers(report: Report, policy: Policy, stages: Collection[Stage]) -> Iterator[Finding]:
    """An error for each waiver that matches nothing, though these stages could have shown it."""
    if not _ran_to_the_end(report):
        return
    for waiver in policy.waivers:
        findings = (item for item in report.findings if item.rule == waiver.rule)
        subjects = sorted({subject for item in findings for subject in _subjects(item)})
        unchecked = [item.subject for item in report.unchecked]
        if any(_matches(waiver, subject) for subject in subjects + unchecked):
            continue
        rule = all_rules().get(waiver.rule)
        if rule is None:
            fix = f"There is no such rule; {suggestion(waiver.rule, all_rules())}"
        elif rule.stage in stages:
            fix = UNUSED_WAIVER.remedy
        else:
            continue
        yield UNUSED_WAIVER.finding(
            waiver.subject,
            f"The waiver of {waiver.rule} matches no finding.",
            evidence=(f"{waiver.rule} was found in {subject}" for subject in subjects),
            fix=fix,
            file=policy.path,
            line=waiver.line,
        )
