"""`variant-lost`: a variant that users can install today is gone."""

from collections.abc import Mapping
from dataclasses import replace

from hetval.model.report import NOWHERE, Finding, Part, Place
from hetval.model.rule import Rule, waiver_for

VARIANT_LOST = Rule(
    "variant-lost",
    "release",
    "A variant that the base branch or the channel has is gone",
    "Users who ask for that CUDA version, compiler or MPI stay on the old release, or their "
    "environment stops solving. In a channel, only the last version and the one being built "
    "count, so a variant that was retired earlier is not reported again.",
    "Put the variant back in the matrix. To retire it on purpose, add a waiver that names the "
    "`variant`.",
)


def lost_from_channel(
    package: str, version: str, lost: Mapping[str, tuple[str, Part]], recipe: str
) -> Finding:
    """`lost` maps each variant's description to its last published file, and to itself."""
    count = "1 variant" if len(lost) == 1 else f"{len(lost)} variants"
    message = f"{count} of {package} in the channel would have no build of {version}."
    lines = {f"{variant}: {file}": part for variant, (file, part) in sorted(lost.items())}
    return _finding(package, message, lines, Place(recipe or None))


def lost_from_base(package: str, ref: str, lost: Mapping[str, Part]) -> Finding:
    """`lost` is by variant id."""
    return _finding(package, f"Variants of {package} that {ref} has are gone", lost, NOWHERE)


def _finding(package: str, message: str, lost: Mapping[str, Part], place: Place) -> Finding:
    found = VARIANT_LOST.finding(package, message, evidence=lost, fix="", place=place)
    found = replace(found, parts=tuple(lost.values()))
    fix = (
        f"Restore what is lost, or retire it with this waiver in hetval.yaml: `{waiver_for(found)}`"
    )
    return replace(found, fix=fix)
