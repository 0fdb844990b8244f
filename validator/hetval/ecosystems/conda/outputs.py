"""Outputs that a recipe gave in its last release and gives no more."""

import re
from collections.abc import Callable, Iterator, Sequence, Set
from fnmatch import fnmatchcase

from hetval.ecosystems.conda.published import Build
from hetval.model.report import Finding
from hetval.rules.release.package_regression import lost_output

_NAME = re.compile(r"^[ \t]*(?:-[ \t]+)?name:[ \t]*([^#\n]+)", re.MULTILINE)
_EXPRESSION = re.compile(r"\$?\{\{\s*(.*?)\s*(?:\|\s*lower\s*)?\}\}")


def output_names(recipe: str) -> set[str]:
    """The names in a recipe's text, with `*` for each part that only rendering would tell."""

    def value(expression: re.Match[str]) -> str:
        name = re.escape(expression[1])
        setting = rf"""(?:set {name}\s*=|^  {name}:)\s*["']?([\w.-]+)["']?\s*(?:-?%\}}|$)"""
        found = re.findall(setting, recipe, re.MULTILINE)
        return found[0] if len(found) == 1 else "*"

    return {_EXPRESSION.sub(value, name).strip("\"' \r").lower() for name in _NAME.findall(recipe)}


def lost_outputs(
    old: Build, given: Set[str], published: Callable[[str], Sequence[Build]]
) -> Iterator[Finding]:
    """Those of the recipe that `old` ships which match none of the globs `given`.

    A name counts if the channel's last build of it ships that same recipe.
    """
    for name in sorted(output_names(old.recipe.text)):
        if re.fullmatch(r"\w[\w.-]*", name) and not any(fnmatchcase(name, g) for g in given):
            builds = sorted(published(name), key=lambda build: build.release)
            if builds and builds[-1].recipe.text == old.recipe.text:
                yield lost_output(name, builds[-1].record.file_name)
