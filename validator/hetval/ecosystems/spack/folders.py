"""What Spack has put in a folder, at any depth."""

import os
from pathlib import Path
from typing import NamedTuple

META = ".spack"  # in each prefix and view
SPEC_FILE = f"{META}/spec.json"
DATABASE = ".spack-db/index.json"
LOCK_FILE = "spack.lock"
OWN_FOLDER = ".spack-env"  # an environment's


class Contents(NamedTuple):
    """Nothing is listed that lies in another entry."""

    collections: list[Path]  # stores and build caches
    prefixes: list[Path]
    views: list[Path]  # with projections, a view is several
    others: list[Path]  # the remaining files


def is_build_cache(folder: Path) -> bool:
    """Whether it has the layout of Spack 1.0 and later."""
    return any(os.path.exists(folder / "v3" / name) for name in ("layout.json", "manifests/spec"))


def contents_of(top: Path) -> Contents:
    """Links to folders are not followed."""
    found = Contents([], [], [], [])
    errors: list[OSError] = []
    for parent, folders, names in os.walk(top, onerror=errors.append):
        if (kind := _kind(Path(parent), folders, found)) is not None:
            kind.append(Path(parent))
            folders.clear()
        else:
            folders[:] = sorted(set(folders) - {".git", OWN_FOLDER})
            found.others.extend(Path(parent, name) for name in names)
    if errors:
        raise errors[0]
    return found


def _kind(folder: Path, inner: list[str], found: Contents) -> list[Path] | None:
    if ".spack-db" in inner and (folder / DATABASE).is_file():
        return found.collections
    if "v3" in inner and is_build_cache(folder):
        return found.collections
    if META in inner and (folder / SPEC_FILE).is_file():
        return found.prefixes
    return found.views if META in inner and any(folder.glob(f"{META}/*/spec.json")) else None
