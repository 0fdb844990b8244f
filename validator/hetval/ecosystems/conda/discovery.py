"""Find the recipes under a folder. What looks like one and is not used is refused or listed."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hetval.ecosystems.conda.recipes import CONFIG_FILES, RECIPE_FILES, read_text
from hetval.errors import InputError
from hetval.files import folders_up, is_own_output, refuse_misspelt
from hetval.git import repository
from hetval.model.recipe import Recipe
from hetval.model.report import Unchecked

MOST_FOLDERS = 100_000
# A folder with one of these is an environment, a channel, a cache or an unpacked package.
_NOT_SOURCE = {"conda-meta", "pyvenv.cfg", "noarch", "urls.txt", "index.json", "CACHEDIR.TAG"}
_RECIPE_KEY = re.compile(r"^(package|recipe|outputs)\s*:", re.MULTILINE)


def find_recipes(path: Path) -> tuple[list[Recipe], list[Unchecked]]:
    """The recipes of a feedstock, of a folder at any depth, or the single recipe at `path`."""
    if not path.exists():
        raise InputError(f"{path} does not exist; name a recipe, a folder of them or a feedstock")
    if path.is_file() and path.name not in RECIPE_FILES:
        raise InputError(f"{path} is not a recipe: expected a folder, meta.yaml or recipe.yaml")
    found = [path] if path.is_file() else list(_recipe_files(path))
    if not found:
        raise InputError(f"no meta.yaml or recipe.yaml in {path} or in the folders below it")
    used: dict[Path, Recipe] = {}
    gaps = []
    for file in found:
        if outer := next((used[up] for up in file.parents if up in used), None):
            why = f"it lies in the folder of {outer.file}; name it to have it built"
            gaps.append(Unchecked(str(file), "the recipe", why))
        else:
            used[file.parent] = recipe = _with_configs(file, path)
            gaps += _unused_configs(recipe)
    return list(used.values()), gaps


def _recipe_files(top: Path) -> Iterator[Path]:
    """Each folder's before those below it. Links are followed, each folder once."""
    seen = {top.resolve()}
    for folder, folders, names in os.walk(top, onerror=_refuse_unreadable, followlinks=True):
        here = Path(folder)
        is_source = _NOT_SOURCE.isdisjoint(names) and not is_own_output(here)
        if here != top and not (is_source and _is_no_output(here, folders)):
            folders.clear()
            continue
        yield from _recipes_among(here, names, named=top in (here, here.parent))
        fresh = {(here / name).resolve(): name for name in sorted(folders, reverse=True)}
        folders[:] = sorted(name for real, name in fresh.items() if real not in seen)
        folders[:] = [name for name in folders if name not in (".git", "node_modules")]
        seen.update(fresh)
        if len(seen) > MOST_FOLDERS:
            raise InputError(f"{top} has more than the limit of {MOST_FOLDERS:,} folders")


def _is_no_output(folder: Path, folders: Sequence[str]) -> bool:
    is_channel = "noarch" in folders and any((folder / "noarch").glob("repodata*"))
    return not (is_channel or "conda-meta" in folders or folder.name == "build_artifacts")


def _recipes_among(folder: Path, names: Sequence[str], named: bool) -> Iterator[Path]:
    """Other tools keep a meta.yaml too, so away from the named folder its keys must fit."""

    def is_recipe(file: Path) -> bool:
        return file.is_file() and bool(_RECIPE_KEY.search(read_text(file)))

    if named:
        _refuse_lost_links(folder, names)
    files = [folder / name for name in RECIPE_FILES if name in names]
    files = [file for file in files if named or is_recipe(file)]
    if not files:
        alike = [name for name in names if name.lower().startswith(("meta.", "recipe."))]
        refuse_misspelt(folder, RECIPE_FILES, [n for n in alike if named or is_recipe(folder / n)])
    yield from files


def _refuse_lost_links(folder: Path, names: Sequence[str]) -> None:
    """A link that leads nowhere may be a recipe, or a folder of them."""
    for link in (folder / name for name in names if name in RECIPE_FILES):
        if not link.exists():
            raise InputError(f"{link} is a link to {link.readlink()}, which does not exist")


def _refuse_unreadable(error: OSError) -> None:
    raise InputError(f"{error.filename} may hold recipes, and can't be read: {error.strerror}")


def _with_configs(file: Path, named: Path) -> Recipe:
    folder = file.parent
    above = folder.parent if folder.name not in ("", "..") else folder / ".."
    refuse_misspelt(folder, CONFIG_FILES)
    support = above / ".ci_support"
    if support.is_dir() and folder.resolve().name == "recipe":
        names = sorted(name for name in os.listdir(support) if name.endswith((".yaml", ".yml")))
        names = [name for name in names if not name.startswith("clobber_")]  # a job writes these
        refuse_misspelt(support, [f"{Path(name).stem}.yaml" for name in names])
        if not names:
            raise InputError(f"{support} has no variant; rerender the feedstock")
        return Recipe(file, tuple(support / name for name in names), feedstock=True)
    shared = [above, *(up for up in above.parents if up.is_relative_to(named) and above != named)]
    shared = shared if folder != named and folder.is_relative_to(named) else [above]
    for up in shared:
        refuse_misspelt(up, CONFIG_FILES)
    files = (up / name for up in shared for name in _config_names(file))
    return Recipe(file, tuple(config for config in files if config.is_file()))


def _config_names(recipe: Path) -> Sequence[str]:
    return CONFIG_FILES if recipe.name == "recipe.yaml" else CONFIG_FILES[:1]


def _unused_configs(recipe: Recipe) -> Iterator[Unchecked]:
    """Variant files further up the repository, which its authors may think that it gets."""
    used = {file.resolve() for file in recipe.configs}
    root = None if recipe.feedstock else repository(recipe.folder)
    for up in folders_up(recipe.folder, root)[1:] if root else ():
        for file in (up / name for name in _config_names(recipe.file)):
            if file.is_file() and file.resolve() not in used:
                why = "it lies above the folder that was named; name its folder to apply it"
                yield Unchecked(os.path.relpath(file), "its variants", why)
