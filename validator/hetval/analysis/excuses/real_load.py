"""The real loader loads a file that hetval expected to fail."""

from dataclasses import replace

from hetval.knowledge.providers import library_stem
from hetval.model.rule import Excuse, Fault
from hetval.model.target import Target
from hetval.model.trial import Trial

REAL_LOAD = Excuse(
    "real-load",
    "In `validate`, or with `--confirm`, the file was loaded or imported with every symbol bound. "
    "That is proof, and leaves a note. It doesn't count if a conda package took a missing library "
    "from this machine.",
)


def refuted(fault: Fault, trial: Trial, target: Target) -> Fault:
    """The fault of a file that has loaded."""
    item = fault.finding
    lacked = {library_stem(part.name) for part in item.parts if ".so" in part.name}
    outside = (name for name in trial.files if not name.startswith(f"{target.root}/"))
    if target.packager.self_contained and not lacked.isdisjoint(map(library_stem, outside)):
        return fault
    how = "imported" if trial.method == "import" else "loaded"
    message = f"it is {how} without a fault, though on paper {item.message}"
    return fault._replace(
        finding=replace(item, message=message, confirmed=False, fix=""),
        excused=REAL_LOAD.grant(
            item.subject, item.rule, f"it was {how}", proven=True, leaves="note"
        ),
    )
