"""Spack's install trees, from their own records."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hetval.binary.read import Reader
from hetval.ecosystems.spack.folders import DATABASE, META
from hetval.errors import InputError
from hetval.files import files_under

_PADDING = "__spack_path_placeholder__"
# The variables through which a build is given its dependencies' prefixes.
_SEARCHED = re.compile(r"^(?:export )?(?:\w*PATH|SPACK_\w+_DIRS)=['\"]?([^;'\"\n]+)", re.MULTILINE)


class Record(NamedTuple):
    """A spec in a store's database."""

    node: dict[str, Any]
    prefix: Path
    is_deprecated: bool  # then its prefix is a link to its successor's


def store_at(folder: Path) -> Path | None:
    """The store that starts here. With `padded_length`, it ends a chain of folders."""
    while not (folder / DATABASE).is_file():
        # The last of them is cut short, and ends in `_` where that would leave a bare slash.
        padded = (f for f in sorted(folder.glob("_*")) if _PADDING.startswith(f.name.rstrip("_")))
        if not (deeper := next((f for f in padded if f.is_dir() and not f.is_symlink()), None)):
            return None
        folder = deeper
    return folder


def store_around(folder: Path) -> Path | None:
    """The store that a folder lies in."""
    return next((up for up in folder.parents if os.path.isfile(up / DATABASE)), None)


def records_in(store: Path) -> dict[str, Record]:
    """What is installed there, by hash, without the externals. An upstream has its own list."""
    index = store / DATABASE
    try:
        installs = json.loads(index.read_bytes())["database"]["installs"]
        return {
            key: Record({**item["spec"], "hash": key}, Path(item["path"]), not item["installed"])
            for key, item in installs.items()
            if item["spec"]["name"] and item["spec"]["version"] and not item["spec"].get("external")
            if item["installed"] or item.get("deprecated_for")
        }
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        message = f"{index} is damaged ({error!r}); `spack reindex` writes it again"
        raise InputError(message) from error


def stores_used_by(prefix: Path) -> Iterator[Path]:
    """The stores that may hold its dependencies: its own, then upstreams. Some come repeatedly.

    Only Spack's configuration lists the upstreams, but the build's log and the RPATHs lead there.
    """
    yield from _stores([prefix])
    log = prefix / META / "spack-build-env.txt"
    searched = _SEARCHED.findall(log.read_text("utf-8", "replace")) if log.is_file() else []
    yield from _stores(Path(folder) for line in searched for folder in line.split(":"))
    read = Reader()
    for name in files_under(prefix, skip=(META,)):
        for binary in read(prefix / name):
            yield from _stores(map(Path, (*binary.rpath, *binary.runpath)))


def _stores(folders: Iterable[Path]) -> Iterator[Path]:
    return filter(None, (store_around(folder) for folder in folders if folder.is_absolute()))
