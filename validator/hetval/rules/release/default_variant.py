"""What a plain install gives."""

from collections.abc import Mapping

from hetval.model.report import Finding, Place
from hetval.model.rule import Rule
from hetval.model.variant import Variant

DEFAULT_VARIANT = Rule(
    "default-variant",
    "release",
    "A plain install doesn't select the documented default",
    "hetval.yaml's `default` says which variant `conda install NAME` must give, with and without "
    "a CUDA driver. The solver is asked with all of the built variants on offer, so this needs a "
    "run of the whole matrix. Spack doesn't look for a driver: it is asked for `NAME`, and for "
    "`NAME+cuda`.",
    "Give the default the highest build number, and make CUDA builds depend on __cuda. With "
    "Spack, change the variant's default, or prefer it in spack.yaml.",
)


def check_default(
    package: str, machine: str, wanted: Mapping[str, str], got: Variant | None, place: Place
) -> Finding | None:
    """`got` is what the solver chose on that `machine`, if anything."""
    if got and all(got.value(key) == value for key, value in wanted.items()):
        return None
    wrong_cuda = not got or got.cuda != wanted.get("cuda", got.cuda)
    return DEFAULT_VARIANT.finding(
        package,
        f"{machine}, `conda install {package}` gives {got.id if got else 'nothing'}",
        evidence=[f"promised: {' '.join(f'{key}={value}' for key, value in wanted.items())}"],
        fix="Give the promised variant a higher `build: number:` than the others"
        + (", and put `__cuda` in `run:` of the CUDA builds only." if wrong_cuda else "."),
        place=place,
    )


def check_plain_spec(
    spec: str, wanted: Mapping[str, str], got: Variant | str, place: Place
) -> Finding | None:
    """`got` is what Spack's concretizer chose, or why it chose nothing."""
    name, promised = spec.partition("+")[0], " ".join(map("=".join, wanted.items()))
    if isinstance(got, str):
        gives, why = "nothing", [got]
    elif wrong := [key for key, value in wanted.items() if got.value(key) != value]:
        gives, why = " ".join(f"{key}={got.value(key) or 'unset'}" for key in wrong), []
    else:
        return None
    return DEFAULT_VARIANT.finding(
        name,
        f"`spack install {spec}` gives {gives}",
        evidence=[f"promised: {promised}", *why],
        fix="Change the variant's `default=` in package.py, or in spack.yaml prefer the promised "
        f"variant, compiler or provider under `packages:`, as in `{name}: {{prefer: [SPEC]}}`.",
        place=place,
    )
