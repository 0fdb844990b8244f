"""What a package's past releases say about its `run_exports` pin."""

from collections.abc import Sequence

from hetval.model.release import Succession
from hetval.model.report import Finding
from hetval.rules.release.pin_too_loose import PIN_TOO_LOOSE
from hetval.rules.release.version_bump import numbers, promised_parts


def changed_part(step: Succession) -> int:
    """Which number of the version changed, from 1; 0 if only a suffix did."""
    old, new = numbers(step.old.version), numbers(step.new.version)
    pairs = zip((*old, *(0,) * len(new)), (*new, *(0,) * len(old)), strict=True)
    return next((place for place, (was, now) in enumerate(pairs, 1) if was != now), 0)


def recommended_parts(steps: Sequence[Succession]) -> int:
    """How many leading numbers a pin must hold to keep every break out; 0 for an exact pin.

    It is no looser than semver, unless steps of that size were seen and all were harmless.
    """
    breaks = [changed_part(step) for step in steps if step.breaking]
    if 0 in breaks:
        return 0
    promised = promised_parts(steps[-1].new.version) or 1
    harmless = {changed_part(step) for step in steps if not step.breaking}
    return max([*breaks, promised - 1 if promised in harmless else promised, 1])


def loose_pin(step: Succession, line: str) -> Finding | None:
    """A published pin that admitted the break which followed it."""
    old, new = step.old, step.new
    if not (step.breaking and old.pins and old.admits(new.version, new.build)):
        return None
    breaks = step.comparison.errors
    return PIN_TOO_LOOSE.finding(
        old.package,
        f"Packages built against {old.version} admit {new.version}, which breaks them.",
        evidence=[
            *(f"{old.version} exports `{pin}`" for pin in old.pins),
            *(text for f in breaks for text in (f"{f.subject}: {f.message}", *f.evidence[:3])),
        ],
        fix=f"Set `run_exports` to `{line}`, and cap the packages that were built against "
        f"{old.version} at <{new.version} with a repodata patch.",
    )
