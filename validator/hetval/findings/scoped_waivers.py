"""Apply a folder's hetval.yaml to targets that may be only a part of that folder."""

import glob
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from hetval.findings.waivers import apply_waivers, unused_waivers
from hetval.model.report import Report
from hetval.policy import Policy, Waiver


def waive_for_targets(report: Report, policy: Policy, targets: Sequence[str]) -> Report:
    """A subject may start at the policy's folder. One for a file that was left out isn't unused."""
    home = Path(policy.path or "").resolve().parent
    paths = [Path(target).resolve() for target in targets]
    roots = (path if path.is_dir() else path.parent for path in paths)
    prefixes = [f"{root.relative_to(home)}/" for root in roots if home in root.parents]

    def rebased(waiver: Waiver) -> Waiver:
        prefix = max(filter(waiver.subject.startswith, prefixes), key=len, default="")
        return replace(waiver, subject=waiver.subject.removeprefix(prefix))

    def is_for_others(waiver: Waiver) -> bool:
        files = ((home / name).resolve() for name in glob.iglob(waiver.subject, root_dir=home))
        return any(not any(map(file.is_relative_to, paths)) for file in files)

    report = apply_waivers(report, replace(policy, waivers=tuple(map(rebased, policy.waivers))))
    decided = tuple(rebased(waiver) for waiver in policy.waivers if not is_for_others(waiver))
    return report + Report.of(unused_waivers(report, replace(policy, waivers=decided), ["package"]))
