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
    old: Build, recipe: str, published: Callable[[str], Sequence[Build]], built: Set[str] | None
) -> Iterator[Finding]:
    """Those of the recipe that `old` ships which the new `recipe` lacks, or skips.

    `built` are all that it gives on this platform, if that is known. A name counts only if the
    channel's last build of it ships that same old recipe.
    """
    globs = output_names(recipe) or {"*"}
    for name in sorted(output_names(old.recipe.text) - set(built or ())):
        named = any(fnmatchcase(name, glob) for glob in globs)
        if not re.fullmatch(r"\w[\w.-]*", name) or (named and built is None):
            continue
        last = max(published(name), key=lambda build: build.release, default=None)
        elsewhere = last and named and last.record.subdir == "noarch"  # one platform builds it
        if last and not elsewhere and last.recipe.text == old.recipe.text:
            yield lost_output(name, last.record.file_name)
