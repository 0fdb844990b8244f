"""What a package's past releases say about its `run_exports` pin."""

from collections.abc import Callable, Sequence

from hetval.analysis.excuses.leaked_runtime import LEAKED_RUNTIME
from hetval.model.release import Advice, Succession, doubts
from hetval.model.report import Finding
from hetval.rules.release.pin_too_loose import PIN_TOO_LOOSE, held_parts, is_exact
from hetval.rules.release.version_bump import numbers, promised_parts


def changed_part(step: Succession) -> int:
    """Which number of the version changed, from 1; 0 if only a suffix did."""
    old, new = numbers(step.old.version), numbers(step.new.version)
    pairs = zip((*old, *(0,) * len(new)), (*new, *(0,) * len(old)), strict=True)
    return next((place for place, (was, now) in enumerate(pairs, 1) if was != now), 0)


def recommended_parts(steps: Sequence[Succession]) -> int:
    """How many leading numbers a pin must hold to keep every break out; 0 for an exact pin.

    It is no looser than semver or the published pin, unless steps of that size were seen, and
    their types were compared, and all were harmless. An exact pin is about more than the ABI.
    """
    newest, breaks = steps[-1].new, [changed_part(step) for step in steps if step.breaking]
    if 0 in breaks or is_exact(newest):
        return 0
    parts = max(promised_parts(newest.version) or 1, held_parts(newest))
    typed = (step for step in steps if any(x.compared == "types" for x in step.libraries))
    seen = {changed_part(step) for step in typed}
    while parts > 1 and parts in seen:
        parts -= 1
    return max([*breaks, parts])


def admitted_guesses(
    steps: Sequence[Succession], parts: int, wording: Callable[[Advice], str]
) -> Finding | None:
    """The steps that a pin of `parts` numbers admits, and that are harmless only by a guess."""
    admitted = (step for step in steps if parts and not 0 < changed_part(step) <= parts)
    if not (doubtful := [step for step in admitted if _own_doubts(step)]):
        return None
    places, newest = [changed_part(step) for step in doubtful], steps[-1].new
    strict = newest.repinned(0 if 0 in places else max(places))
    return PIN_TOO_LOOSE.finding(
        newest.package,
        "The recommended pin admits changes that are harmless only by a guess.",
        evidence=[
            f"{step.old.version} to {step.new.version}, {doubt.subject}: {doubt.message} "
            + "".join(f"Such as: {line}" for line in doubt.evidence[:1])
            for step in doubtful
            for doubt in _own_doubts(step)
        ],
        fix=f"`hetval diff` on two releases shows the changes. If programs use what changed, "
        f"{wording(strict)}.",
        severity="warning",
    )


def _own_doubts(step: Succession) -> list[Finding]:
    """What leaked from a compiler's runtime follows the build, so no pin on the version helps."""
    return [item for item in doubts(step.comparison) if item.message != LEAKED_RUNTIME.risk]


def loose_pin(step: Succession, change: str) -> Finding | None:
    """A published pin that admitted the break which followed it. `change` is the newest's fix."""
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
        fix=f"Cap the packages that were built against {old.version} at <{new.version} with a "
        f"repodata patch{change and ', and '}{change}.",
    )
