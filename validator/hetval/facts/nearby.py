"""Where to look for a plugin's host, or for the library that defines a missing symbol."""

import os
from collections.abc import Iterator
from pathlib import Path

from hetval.binary.loader.ldso import THIS_MACHINE
from hetval.model.target import Target

_LIBRARY_FOLDERS = ("lib", "lib64", "libexec", "plugins")
_DEEPEST = 3  # folders below `libexec` or `lib` in which a program is looked for


def nearby_files(target: Target) -> Iterator[str]:
    """The files around a target. Some may be its own."""
    if target.environment:
        yield from target.environment()
    elif target.packager.owns_files:
        for package in target.packages if target.package else ():
            yield from (f"{package.root}/{name}" for name in package.files)
    else:
        yield from _in_prefix(target.root)


def _in_prefix(root: Path) -> Iterator[str]:
    """A loose library may lie anywhere under the `lib` of a prefix whose programs use it."""
    top = next((f for f in (root, *root.parents[:-1]) if f.name in _LIBRARY_FOLDERS), None)
    prefix = (top or root).parent
    folders = [root, prefix / "bin", prefix / "sbin"]
    if top:
        folders += [top, top / f"{THIS_MACHINE}-linux-gnu", prefix, prefix / "lib"]
    for folder in dict.fromkeys(folders):
        yield from (entry.path for entry in _entries(folder))
    for folder in (prefix / "libexec", *([top] if top else [])):
        yield from _programs(folder, _DEEPEST)


def _programs(folder: Path | str, depth: int) -> Iterator[str]:
    for entry in _entries(folder):
        if entry.is_dir(follow_symlinks=False):
            yield from _programs(entry.path, depth - 1) if depth else ()
        elif ".so" not in entry.name and os.access(entry.path, os.X_OK):
            yield entry.path


def _entries(folder: Path | str) -> list[os.DirEntry[str]]:
    is_readable = os.access(folder, os.R_OK) and os.path.isdir(folder)
    return sorted(os.scandir(folder), key=lambda entry: entry.name) if is_readable else []
