"""`variant-lost`: a variant that users can install today is gone."""

from hetval.model.report import Finding
from hetval.model.rule import Rule

VARIANT_LOST = Rule(
    "variant-lost",
    "release",
    "A variant that the base branch or the channel has is gone",
    "Users who ask for that CUDA version, compiler or MPI stay on the old release, or their "
    "environment stops solving. In a channel, only the last version and the one being built "
    "count, so a variant that was retired earlier is not reported again.",
    "Put the variant back in the matrix. To retire it on purpose, add a waiver with the reason.",
)


def lost_from_channel(package: str, version: str, lost: dict[str, str], recipe: str) -> Finding:
    """`lost` maps each variant's description to its last published file."""
    count = "1 variant" if len(lost) == 1 else f"{len(lost)} variants"
    return VARIANT_LOST.finding(
        package,
        f"{count} of {package} in the channel would have no build of {version}.",
        evidence=[f"{variant}: {file}" for variant, file in sorted(lost.items())],
        fix="Restore the matrix, or retire what is lost with a waiver in hetval.yaml.",
        file=recipe or None,
    )
