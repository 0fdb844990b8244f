"""`pin-too-loose` across variants: a package installed beside the wrong build of its dependency."""

from collections.abc import Sequence

from hetval.model.report import Finding, Place
from hetval.model.variant import Variant
from hetval.rules.release.pin_too_loose import PIN_TOO_LOOSE


def clash(variant: Variant, built_against: Variant, other: Variant) -> str | None:
    """The axis on which `other` can't stand in for `built_against`, if any.

    A package without MPI or CUDA may sit beside any build, and one that was built against a
    dependency without them has not come to rely on them.
    """
    if variant.mpi != "none" and built_against.mpi == variant.mpi != other.mpi:
        return "MPI"
    mine, needed, offered = (v.cuda.partition(".")[0] for v in (variant, built_against, other))
    return "CUDA major" if mine != "none" and needed == mine != offered else None


def loose_variant_pin(
    variant: Variant, need: Variant, paired: Variant, pins: Sequence[str], entry: str, place: Place
) -> Finding:
    """The solver put `variant` in one environment with `paired`. `entry` would part them."""
    glob = f"`{entry}`" if entry else "a build-string glob that names the CUDA and the MPI"
    return PIN_TOO_LOOSE.finding(
        variant.package,
        f"{variant.package} can be installed beside a {need.package} of another "
        f"{clash(variant, need, paired)}",
        evidence=[f"{variant.id} installs with {paired.id}", *(f"depends: {pin}" for pin in pins)],
        fix=f"Add {glob} to {need.package}'s `run_exports`, or such a glob to {variant.package}'s "
        "`run:` line for it.",
        place=place,
    )
