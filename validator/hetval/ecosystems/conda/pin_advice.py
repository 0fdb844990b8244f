"""`hetval pin`'s advice, as `run_exports`."""

from collections.abc import Iterator, Sequence

from hetval.model.release import Advice, Release, Succession
from hetval.model.report import Report
from hetval.rules.release.pin_history import admitted_guesses, loose_pin
from hetval.rules.release.pin_too_loose import held_parts, is_exact, setting


def advise(history: Sequence[Succession], parts: int) -> Report:
    """The pin that holds `parts` numbers, and the published ones that let a break in."""
    newest = history[-1].new
    advice = newest.repinned(parts)
    stays = is_exact(newest) or 0 < parts == held_parts(newest)
    loose = (loose_pin(step, "" if stays else setting(newest, advice)) for step in history)
    guessed = admitted_guesses(history, parts, lambda stricter: setting(newest, stricter))
    return Report(
        findings=tuple(filter(None, (*loose, guessed))),
        summary=tuple(_recommendation(newest, advice, stays)),
        details={
            "run_exports": advice.entry,
            "recipe": advice.recipe,
            "sections": list(advice.sections),
            "exports": list(newest.pins),
        },
    )


def _recommendation(newest: Release, advice: Advice, stays: bool) -> Iterator[str]:
    yield f"{newest.version} exports: {', '.join(newest.pins) or 'nothing'}"
    yield f"Recommended run_exports: {advice.entry}"
    if stays:
        yield "The published pin has that bound already."
    for section in advice.sections if not stays else ():
        parent = "requirements" if advice.recipe == "recipe.yaml" else "build"
        yield f"In {advice.recipe}, under `{parent}:`"
        yield from (f"  {line}" for line in section.splitlines())
    if advice.rendered_by and not stays:
        yield (
            f"That is written from what {advice.rendered_by} exports, as its recipe's own words "
            "were not found. Other variants need their own build strings."
        )
