"""Find the recipes in a folder, and lines in their files."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hetval.ecosystems.conda.solver import PLATFORM
from hetval.errors import InputError
from hetval.model.recipe import Recipe, Rendering
from hetval.model.report import Place

RECIPE_FILES = ("recipe.yaml", "meta.yaml")
CONFIG_FILES = ("conda_build_config.yaml", "variants.yaml")
MOST_BYTES = 1 << 20


def find_recipes(path: Path) -> list[Recipe]:
    """The recipes of a feedstock, of a folder of recipes, or the single recipe at `path`."""
    if not path.exists():
        raise InputError(f"{path} does not exist; name a recipe, a folder of them or a feedstock")
    if path.is_file() and path.name not in RECIPE_FILES:
        raise InputError(f"{path} is not a recipe: expected a folder, meta.yaml or recipe.yaml")
    own = path if path.is_file() else _recipe_file(path)
    files = [own] if own else [f for sub in sorted(path.iterdir()) if (f := _recipe_file(sub))]
    if not files:
        raise InputError(f"no meta.yaml or recipe.yaml in {path} or in the folders directly in it")
    return [_with_configs(file) for file in files]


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


def _recipe_file(folder: Path) -> Path | None:
    return next((file for name in RECIPE_FILES if (file := folder / name).is_file()), None)


def _with_configs(file: Path) -> Recipe:
    folder = file.parent
    above = folder.parent if folder.name not in ("", "..") else folder / ".."
    support = above / ".ci_support"
    if support.is_dir() and folder.resolve().name == "recipe":
        configs = sorted(support.glob(f"{PLATFORM.replace('-', '_')}*.yaml"))
        if not configs:
            raise InputError(f"{support} has no variant for {PLATFORM}")
        return Recipe(file, tuple(configs), feedstock=True)
    names = CONFIG_FILES if file.name == "recipe.yaml" else CONFIG_FILES[:1]
    return Recipe(file, tuple(shared for name in names if (shared := above / name).is_file()))
