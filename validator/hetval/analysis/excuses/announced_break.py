"""A release says that it breaks."""

from dataclasses import replace

from hetval.model.release import Succession
from hetval.model.report import Finding
from hetval.model.rule import Excuse, Fault

ANNOUNCED_BREAK = Excuse(
    "announced-break",
    "The new version number, the SONAMEs and both releases' pins keep the old release's users "
    "apart from the new one. That is proven by the release rules. Each break remains a note.",
)


def announced(change: Finding, step: Succession) -> Fault:
    """A break in a release that every release rule accepts."""
    fix = f"The release announces this. Rebuild what was built against {step.old.version}."
    why = f"{step.new.version} is kept apart from {step.old.version}"
    excused = ANNOUNCED_BREAK.grant(change.subject, change.rule, why, proven=True, leaves="note")
    return Fault(replace(change, fix=fix), excused=excused)
