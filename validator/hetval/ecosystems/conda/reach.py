"""Which files of its repository a build can read.

A build runs in a copy of its sources, far from the repository. It can find the way back only by
RECIPE_DIR, by an absolute path, or by a variable that holds one. Where these do no more than copy
a named file, that file is an input. After any other use, the build may read anything.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hetval.files import is_document, tree_files
from hetval.git import repository

_MOST_TEXT = 4 << 20  # bytes of one file that are searched
_IN_RECIPE = re.compile(r"""\$(?:RECIPE_DIR|\{RECIPE_DIR\})"?/([\w./+*?-]+)(?="?(?:\s|$))""")
_COPIES = re.compile(r"\s*(-\s+|script:\s+)?(cp|install|cat|patch)\s[^;&|(`]*")
_WRITES = re.compile(r"""(?<=[\s\d])>>?\s*(?:'[^']*'|"[^"`(]*"|[^\s'";|&`(])+""")
_COMMENT = re.compile(r"\s*#(\s|$)")


class Reach(NamedTuple):
    """What one recipe's builds can read."""

    paths: tuple[Path, ...]
    anything: bool  # besides these
    repository: Path | None  # that holds all of it, if that is known


def reach(paths: tuple[Path, ...], values: frozenset[str]) -> Reach:
    """`paths` are the recipe's folder and its sources; `values` all that it renders to."""
    folder = paths[0]
    root = repository(folder)
    area = root or _likely_project(folder)
    found = [*paths, *sorted({*_named(values, folder, area), *_on_path(area)})]
    anything = any(f"{area}/" in _WRITES.sub("", value) for value in values if " " in value)
    for path in found:  # which grows
        for line in _leads(path, folder, area):
            targets = [_without_glob(folder / name) for name in _IN_RECIPE.findall(line)]
            rest = _IN_RECIPE.sub("", line)
            if _COPIES.fullmatch(line) and targets and not _handles(area, True).search(rest):
                found += [target for target in dict.fromkeys(targets) if target not in found]
            else:
                anything = True
                root = root if all(target.is_relative_to(area) for target in targets) else None
    outside = (path for path in found[1:] if not path.is_relative_to(folder))
    return Reach((folder, *dict.fromkeys(outside)), anything, root)


def _likely_project(folder: Path) -> Path:
    """Without git, the folder that holds the folder of recipes."""
    shared = (Path("/"), Path.home(), Path(tempfile.gettempdir()).resolve())
    return next((up for up in (folder.parent.parent, folder.parent) if up not in shared), folder)


def _named(values: Iterable[str], folder: Path, area: Path) -> Iterator[Path]:
    """Whatever field it is in, a value that is a path out of the folder may be read."""
    for value in values:
        is_path = ".." in value.split("/") or value.startswith(f"{area}/")
        if is_path and value.isprintable() and " ../" not in value:
            path = _without_glob(folder / value)
            if path.is_relative_to(area) or os.path.exists(path):
                yield path


def _on_path(area: Path) -> Iterator[Path]:
    """The repository's own tools. An environment's are no part of it."""
    for folder in (Path(name).resolve() for name in os.get_exec_path() if os.path.isabs(name)):
        installed = any(os.path.exists(folder.parent / m) for m in ("pyvenv.cfg", "conda-meta"))
        if area in folder.parents and area != Path.home() and not installed:
            yield folder


def _without_glob(path: Path) -> Path:
    return Path(os.path.realpath(re.sub(r"/[^/]*[*?][^\0]*", "", str(path)) or "/"))


def _leads(path: Path, folder: Path, area: Path) -> Iterator[str]:
    """The lines under `path` that lead back to the repository."""
    for file in tree_files(path):
        if is_document(file) or not file.is_file():
            continue
        handles = _handles(area, is_script=file == path or file.parent == folder)
        with suppress(OSError), file.open("rb") as stream:  # nor can the build read it
            text = os.fsdecode(stream.read(_MOST_TEXT))
            if "\0" not in text and handles.search(text):
                lines = (_WRITES.sub("", line) for line in text.splitlines())
                yield from (x for x in lines if handles.search(x) and not _COMMENT.match(x))


def _handles(area: Path, is_script: bool) -> re.Pattern[str]:
    """The shell's variables reach a build only where the recipe or its scripts ask for them."""
    handles = ["RECIPE_DIR", rf"{re.escape(str(area))}(?![\w.-])"]
    if is_script:
        names = {name for name, value in os.environ.items() if str(area) in value}
        handles += [rf"\b{re.escape(name)}\b" for name in sorted(names - {"PATH", "PWD", "_"})]
        handles += [r"\bHOME\b|~/"] if area.is_relative_to(Path.home()) else []
    return re.compile("|".join(handles))
