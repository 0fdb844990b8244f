"""`hetval cache`: how much the cache holds, and a safe way to empty it."""

import argparse
import contextlib
import os
from pathlib import Path

from hetval import cache
from hetval.model.report import Report
from hetval.report.digest import printable
from hetval.report.text import table

EXAMPLES = ("hetval cache", "hetval cache --clear", "HETVAL_CACHE=/scratch/hetval hetval cache")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's options."""
    parser.add_argument(
        "--clear", action="store_true", help="remove the folders that hetval made, and nothing else"
    )


def run(format: str, clear: bool) -> Report | str:
    """Each folder's size; with `--clear`, what was removed."""
    from rich.filesize import decimal

    root = cache.cache_root()
    seen: set[int] = set()
    sizes = {folder.name: _size(folder, seen) for folder in cache.own_folders()}
    if clear:
        cache.clear()
    total = decimal(sum(sizes.values()))
    sentence = f"Removed {total} from {root}" if clear else f"{total} in {root}"
    if format == "text":
        rows = [[decimal(size).rjust(10), name] for name, size in sizes.items()]
        return printable(f"{table(rows)}\n{sentence}".lstrip("\n"))
    details = {"path": str(root), "bytes": sizes, "cleared": clear}
    return Report(summary=(sentence,), details={"cache": details})


def _size(tree: Path, seen: set[int]) -> int:
    """Bytes in the files. Environments are hard links to packages, so each inode counts once."""
    size = 0
    for parent, _, names in os.walk(tree):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # a run may be at work
                status = os.lstat(os.path.join(parent, name))
                size += 0 if status.st_ino in seen else status.st_size
                seen.add(status.st_ino)
    return size
