"""A part of a recipe is installed only with the output that completes it."""

from hetval.analysis.loading.specs import is_exact, spec_name
from hetval.model.rule import Excuse
from hetval.model.target import Package, Target

RECIPE_OUTPUT = Excuse(
    "recipe-output",
    "In a whole environment, a package doesn't declare a library that it loads, but another of its "
    "version pins it exactly and does, as the outputs of one recipe do.",
)


def wholes(target: Target) -> dict[tuple[str, str], list[Package]]:
    """For a package's name and version, the installed packages through which users get it."""
    found: dict[tuple[str, str], list[Package]] = {}
    for package in () if target.package else target.packages:
        for spec in filter(is_exact, package.depends):
            found.setdefault((spec_name(spec), package.version), []).append(package)
    return found
