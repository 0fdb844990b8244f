"""Environments without a solution."""

from hetval.model.report import Finding, Place
from hetval.model.rule import Rule

UNSOLVABLE = Rule(
    "unsolvable",
    "matrix",
    "A variant's build, host or run environment has no solution",
    "The solver read every channel and found that the requirements, with the run exports that "
    "they bring, exclude each other or don't exist. A channel that can't be reached is never "
    "reported as this: the run is incomplete instead.",
    "Change the pin that the solver names, or skip the variant.",
)
_MOST_LINES = 14


def unsolvable(
    subject: str, environment: str, culprits: list[str], reason: str, place: Place
) -> Finding:
    """`culprits` are the fewest specs that still conflict; `reason` is the solver's account."""
    named = " with ".join(f"`{spec}`" for spec in culprits)
    return UNSOLVABLE.finding(
        subject,
        f"The {environment} environment has no solution" + (f": {named}" if named else ""),
        evidence=[line.rstrip()[:240] for line in reason.splitlines() if line.strip()][
            :_MOST_LINES
        ],
        fix=f"Change {'the pin of ' + named if named else 'the pin that the solver names'} "
        "to what the channels hold, or skip this variant.",
        place=place,
    )
