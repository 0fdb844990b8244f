"""A release says that it breaks."""

from dataclasses import replace

from hetval.model.release import Succession
from hetval.model.report import Finding
from hetval.model.rule import Excuse, Fault

ANNOUNCED_BREAK = Excuse(
    "announced-break",
    "The new version number, the SONAMEs and both releases' pins keep the old release's users "
    "apart from the new one. That is proven unless a pin is loose or absent. Each break "
    "remains a note.",
)


def announced(change: Finding, step: Succession, proven: bool) -> Fault:
    """A break in a release that every release rule accepts."""
    fix = f"The release announces this. Rebuild what was built against {step.old.version}."
    why = f"no release rule refuses {step.new.version} after {step.old.version}"
    excused = ANNOUNCED_BREAK.grant(change.subject, change.rule, why, proven=proven, leaves="note")
    return Fault(replace(change, fix=fix), excused=excused)
