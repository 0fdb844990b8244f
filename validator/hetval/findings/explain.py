"""Read logs, search a build's files if asked, and name the causes."""

import functools
import io
import itertools
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import cast

from hetval.analysis.logs.case import Case
from hetval.analysis.symbols.evidence import Definer, Definitions
from hetval.binary.read import read_binaries
from hetval.errors import InputError
from hetval.logs.read import read_log
from hetval.model.log import BuildLog
from hetval.model.packager import LOOSE, Packager
from hetval.model.report import Report, Unchecked
from hetval.rules.build.causes import explain

_LINKABLE = (".o", ".obj", ".a", ".so", ".dylib")
_DECLARATION_LINES = 12


def explain_logs(
    paths: Iterable[Path | str],
    search: Iterable[Path | str] = (),
    packager: Packager = LOOSE,
    failed: bool = False,
) -> Report:
    """Name the causes in these logs; `-` is standard input."""
    return explain_read([read(str(path)) for path in paths], search, packager, failed)


def explain_read(
    logs: Iterable[BuildLog], search: Iterable[Path | str], packager: Packager, failed: bool
) -> Report:
    """Name the causes. The job that wrote the logs may be known to have `failed`.

    The files under `search` are read only if a log has a missing symbol or a conflicting prototype.
    """
    tree = _Tree([Path(root) for root in search])
    definitions = Definitions(tree.definers)
    parts = [explain(Case(log, packager, definitions, tree.source), failed) for log in logs]
    report = sum(parts, Report())
    return replace(
        report,
        binaries=tree.binaries,
        unchecked=(*report.unchecked, *tree.unreadable),
        details={"stage": next(filter(None, (part.details["stage"] for part in parts)), None)},
    )


def read(path: str) -> BuildLog:
    """The log at a path, or on standard input for `-`."""
    if path == "-":
        return read_log(cast(io.BufferedReader, sys.stdin.buffer), "standard input")
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder, not a log; to search it for symbols, use --search")
    with open(path, "rb") as stream:
        return read_log(stream, path)


class _Tree:
    """The folders and files to search."""

    def __init__(self, roots: list[Path]) -> None:
        for root in roots:
            if not root.exists():
                raise InputError(f"{root} does not exist, so it can't be searched")
        self._roots = roots
        self.binaries = 0
        self.unreadable: list[Unchecked] = []

    @functools.cached_property
    def _files(self) -> list[Path]:
        found = [root for root in self._roots if root.is_file()]
        for root in self._roots:
            for folder, _, names in os.walk(root, onerror=lambda e: self._skip(e.filename, e)):
                found += (Path(folder, name) for name in names)
        return sorted(found)

    def definers(self) -> Iterator[Definer]:
        """The objects, archives and shared libraries, each once under its shortest name."""
        seen = set()
        for path in self._files:
            if not (path.name.endswith(_LINKABLE) or ".so." in path.name) or not path.is_file():
                continue
            if (real := path.resolve()) in seen:
                continue
            seen.add(real)
            try:
                names = [binary.export_names for binary in read_binaries(path)]
            except (InputError, OSError) as error:
                self._skip(path, error)
                continue
            if names:
                self.binaries += 1
                yield Definer(str(path), frozenset().union(*names))

    def source(self, file: str, line: int) -> str:
        """The text from a line of the searched file whose path is most like the log's."""
        wanted = Path(file)
        same_name = [path for path in self._files if path.name == wanted.name and path.is_file()]
        if not same_name or line < 1:
            return ""
        path = max(same_name, key=lambda path: len(set(path.parts) & set(wanted.parts)))
        try:
            with path.open(errors="replace") as text:
                # The return type may stand on the line before.
                return "".join(itertools.islice(text, max(0, line - 2), line + _DECLARATION_LINES))
        except OSError as error:
            self._skip(path, error)
            return ""

    def _skip(self, path: Path | str, error: Exception) -> None:
        self.unreadable.append(Unchecked(str(path), "search", str(error)))
