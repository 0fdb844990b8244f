"""A recipe's files, and lines in them."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hetval.errors import InputError
from hetval.model.recipe import Recipe, Rendering
from hetval.model.report import Place

RECIPE_FILES = ("recipe.yaml", "meta.yaml")
CONFIG_FILES = ("conda_build_config.yaml", "variants.yaml")
MOST_BYTES = 1 << 20


def config_files(recipe: Recipe) -> list[Path]:
    """Every variant file that applies, the one with the last word first."""
    own = [file for name in CONFIG_FILES if (file := recipe.folder / name).is_file()]
    return own + list(recipe.configs)


def read_text(file: Path) -> str:
    """A recipe's text file."""
    if file.stat().st_size > MOST_BYTES:
        raise InputError(f"{file} is larger than the limit of {MOST_BYTES >> 20} MiB")
    return file.read_text(encoding="utf-8-sig", errors="replace")


def locate(pattern: str, files: Iterable[Path]) -> Place:
    """The first line that matches, or else just the first file."""
    paths = list(files)
    for file in paths:
        for number, line in enumerate(read_text(file).splitlines(), 1):
            if re.search(pattern, line):
                return Place(str(file), number)
    return Place(str(paths[0])) if paths else Place()


def locate_key(key: str, rendering: Rendering) -> Place:
    """Where a variant's key is set, or else where the recipe mentions it."""
    recipe = rendering.recipe
    if rendering.config_file:
        recipe = replace(recipe, configs=(rendering.config_file,))
    place = locate(rf"^{re.escape(key)}\s*:", config_files(recipe))
    return place if place.line else locate(re.escape(key), [recipe.file])
