"""A part of a recipe is installed only with the output that completes it."""

from collections.abc import Iterator

from hetval.analysis.loading.specs import is_exact, spec_name
from hetval.model.rule import Excuse
from hetval.model.target import Package, Target

RECIPE_OUTPUT = Excuse(
    "recipe-output",
    "In a whole environment, a package doesn't declare a library that it loads, but another of its "
    "version pins it exactly and does, as the outputs of one recipe do.",
)


def wholes_of(target: Target, part: Package) -> Iterator[Package]:
    """The installed packages through which users get this one."""
    for package in () if target.package else target.packages:
        specs = (spec for spec in package.depends if spec_name(spec) == part.name)
        if package.version == part.version and any(map(is_exact, specs)):
            yield package
