"""`variant-lost`: a variant that users can install today is gone."""

from collections.abc import Mapping, Set
from dataclasses import replace

from hetval.model.report import NOWHERE, Finding, Part, Place
from hetval.model.rule import Rule, waiver_for

VARIANT_LOST = Rule(
    "variant-lost",
    "release",
    "A variant that the base branch or the channel has is gone",
    "Users of that CUDA version, compiler, MPI, Python or platform stay on the old release, or "
    "their environment stops solving. In a channel, only the last version and the one being "
    "built count, so a variant that was retired earlier is not reported again.",
    "Put the variant back in the matrix. To retire it on purpose, add a waiver that names the "
    "`variant`.",
)


def lost_from_channel(
    package: str, version: str, lost: Mapping[str, tuple[str, Part]], kept: Set[str], recipe: str
) -> Finding:
    """`lost` maps each variant's description to its last published file, and to itself."""
    count = "1 variant" if len(lost) == 1 else f"{len(lost)} variants"
    message = f"{count} of {package} in the channel would have no build of {version}."
    lines = {f"{variant}: {file}": part for variant, (file, part) in sorted(lost.items())}
    return _finding(package, message, lines, kept, Place(recipe or None))


def lost_from_base(package: str, ref: str, lost: Mapping[str, Part], kept: Set[str]) -> Finding:
    """`lost` is by variant id."""
    return _finding(package, f"Variants of {package} that {ref} has are gone", lost, kept, NOWHERE)


def _finding(
    package: str, message: str, lost: Mapping[str, Part], kept: Set[str], place: Place
) -> Finding:
    """`kept` are the other variants' labels. One that only the lost have selects just them."""
    parts = tuple(lost.values())
    words = (word for word in parts[0].variant.split() if word not in kept)
    shared = [word for word in words if all(word in part.labels for part in parts)]
    waiver = waiver_for(VARIANT_LOST.name, package, shared[:1] or [part.variant for part in parts])
    fix = f"Restore what is lost, or retire it with this waiver in hetval.yaml: `{waiver}`"
    found = VARIANT_LOST.finding(package, message, evidence=lost, fix=fix, place=place)
    return replace(found, parts=parts)
