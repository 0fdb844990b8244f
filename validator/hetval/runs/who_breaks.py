"""`validate --users`: what the built variants do to the users of their last release."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace

from hetval import ecosystems
from hetval.analysis.impact.changes import Changes
from hetval.errors import InputError, UnavailableError
from hetval.findings.impact import overview, report_of, title_of
from hetval.groups import group
from hetval.model.impact import IMPACTS, Verdict
from hetval.model.report import Report, Unchecked
from hetval.model.variant import Variant
from hetval.runs.plan import Plan
from hetval.runs.survey import Survey


def who_breaks(plan: Plan, passed: Sequence[Variant], against: str, users: Sequence[str]) -> Report:
    """A user gets the worst of its verdicts."""
    report, found, compared = Report(), list[Verdict](), False
    try:
        for variant, new, verdicts in _surveys(plan, passed, against, users):
            report += _as_gate(verdicts, new).in_variant(variant.id)
            found, compared = found + verdicts, True
    except (UnavailableError, InputError, OSError) as error:
        return report + Report.incomplete(", ".join(users), "who breaks", error)
    if not compared:
        why = "no variant that passed has a last release with a shared library"
        return Report.of([Unchecked(", ".join(users), "who breaks", why)])
    same = group(found, lambda user: user.subject).values()
    return report + overview([max(one, key=lambda u: IMPACTS.index(u.impact)) for one in same])


def _surveys(
    plan: Plan, passed: Sequence[Variant], against: str, users: Sequence[str]
) -> Iterator[tuple[Variant, str, list[Verdict]]]:
    ecosystem, channels = ecosystems.named(plan.request.backend), plan.request.channels
    for same in group(passed, lambda variant: variant.platform).values():
        for variant, old, new in ecosystem.last_and_new(same, against, channels, plan.cells):
            if old.libraries:
                with ExitStack() as stack:
                    survey = Survey(Changes(old, new), stack)
                    survey.add(users, (against, *channels), variant.platform or None)
                    yield variant, title_of(new), survey.verdicts()


def _as_gate(verdicts: Sequence[Verdict], new: str) -> Report:
    """Publishing fails nobody whose pins keep the release out."""
    report = report_of(verdicts, new)
    pinned = {user.subject for user in verdicts if user.admits_new is False}
    findings = (
        replace(f, severity="warning") if f.subject in pinned else f for f in report.findings
    )
    return replace(report, findings=tuple(findings))
