"""Which Python imports an extension, and by what name."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from hetval.facts.python_packages import top_package
from hetval.model.scene import Scene
from hetval.model.target import Target

_SEARCHED = ("site-packages", "dist-packages", "lib-dynload")


class Import(NamedTuple):
    """How to import one extension."""

    python: str
    module: str
    folders: tuple[str, ...]


def import_of(extension: Path, target: Target) -> Import | None:
    """Nothing if no Python of its version is to be had."""
    site = next((folder for folder in extension.parents if folder.name in _SEARCHED), None)
    home = (top_package(extension) or extension).parent
    if site and all(map(str.isidentifier, extension.parent.relative_to(site).parts)):
        home = site
    module = ".".join((*extension.parent.relative_to(home).parts, extension.name.partition(".")[0]))
    name = _interpreter_name(extension)
    python = next(filter(os.path.isfile, _pythons(extension, name, target)), None)
    # Where each package has a prefix of its own, each has a folder to search.
    others = (f"{package.root}/lib/{name}/site-packages" for package in target.packages)
    folders = dict.fromkeys([str(home), *filter(os.path.isdir, others)])
    return Import(python, module, tuple(folders)) if python else None


def wrappers_of(module: str, extension: Path, scene: Scene) -> list[str]:
    """The first few modules that import it. One of them may have to prepare the way."""
    if not (package := scene.python_package(extension)):
        return []
    *above, name = module.split(".")
    home = extension.parents[len(above)]
    mention = re.compile(rb"(?m)^[ \t]*(import|from)[ \t].*\b%s\b" % os.fsencode(re.escape(name)))
    paths = sorted(path for path, text in package.sources.items() if mention.search(text))
    inside = (path for path in paths if path.is_relative_to(home) and path.stem != "__main__")
    names = (".".join(path.relative_to(home).with_suffix("").parts) for path in inside)
    return [name.removesuffix(".__init__") for name in names if name != "setup"][:3]


def _interpreter_name(extension: Path) -> str:
    """Such as `python3.12`; empty if its name and folder don't say."""
    if tag := re.search(r"\.cpython-3(\d+t?)", extension.name):
        return f"python3.{tag[1]}"
    folder = re.search(r"/(python\d\.\d+t?)/", str(extension))
    return folder[1] if folder else ""


def _pythons(extension: Path, name: str, target: Target) -> Iterator[str]:
    """That of its environment; for loose files, else this one or another on the PATH."""
    if name:
        roots = (*extension.parents[:-1], *(package.root for package in target.packages))
        inside = (root for root in dict.fromkeys(roots) if os.path.isdir(f"{root}/lib/{name}"))
        yield from (f"{root}/bin/{name}" for root in inside)
    if not target.packager.self_contained or target.packager.for_python or not name:
        own = f"python3.{sys.version_info.minor}{sys.abiflags}"
        yield sys.executable if name in ("", own) else shutil.which(name) or ""
