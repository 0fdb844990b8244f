"""Listings, digests, and writes that either happen whole or not at all."""

import errno
import functools
import json
import os
import re
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from hetval.errors import InputError, UnavailableError

RUN_MARKER = ".hetval-run"
CHANNEL_MARKER = ".hetval-channel"
CACHE_MARKER = ".hetval-made"
_NOT_INPUTS = {".git", "__pycache__"}


def sha256_file(path: Path) -> str:
    """The SHA-256 of a file's bytes."""
    import hashlib  # late: it loads OpenSSL, and `check` digests nothing

    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*values: object) -> str:
    """A short digest of plain data."""
    import hashlib

    text = json.dumps(values, sort_keys=True, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def file_url_path(url: str) -> Path | None:
    """The path that a `file:` URL names; nothing for any other text."""
    parts = urlsplit(url)
    return Path(unquote(parts.path)) if parts.scheme == "file" else None


def is_own_output(folder: Path) -> bool:
    """Whether hetval wrote this folder, so that it is no input even among the sources."""
    return any(os.path.exists(folder / name) for name in (RUN_MARKER, CHANNEL_MARKER, CACHE_MARKER))


def files_under(root: Path, skip: Collection[str] = ()) -> Iterator[str]:
    """Every file and link, relative to `root`. `skip` names entries of `root` itself.

    Links to folders are not followed. A folder that can't be read is an `OSError`.
    """
    waiting = [""]
    while waiting:
        folder = waiting.pop()
        with os.scandir(f"{root}/{folder}") as entries:
            for entry in entries:
                if entry.name == ".git" or (not folder and entry.name in skip):
                    continue
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{folder}{entry.name}/")
                else:
                    yield folder + entry.name


@functools.cache
def own_code() -> str:
    """A digest of hetval itself. Another hetval may judge the same package differently."""
    return tree_digest(Path(__file__).parent)


def tree_digest(root: Path, ignore: Collection[str] = ()) -> str:
    """A digest of the names, contents and executable bits under `root`, wherever it lies.

    `ignore` names entries of `root` itself. Links are followed, each folder once.
    """
    if not root.is_dir():
        return sha256_file(root) if root.is_file() else "absent"
    entries: list[object] = []
    for links, files in _walk(root, ignore):
        entries += [(path.relative_to(root), path.readlink()) for path in links]
        entries += [(p.relative_to(root), tree_digest(p), os.access(p, os.X_OK)) for p in files]
    return digest(entries)


def tree_files(root: Path, ignore: Collection[str] = ()) -> Iterator[Path]:
    """The files that `tree_digest` reads."""
    if not root.is_dir():
        return iter([root])
    return (file for _, files in _walk(root, ignore) for file in files)


def _walk(root: Path, ignore: Collection[str]) -> Iterator[tuple[list[Path], list[Path]]]:
    """Each folder's links, and its files."""
    seen = {root.resolve()}
    for folder, folders, names in os.walk(root, followlinks=True):
        here = Path(folder)
        skip = _NOT_INPUTS.union(ignore if here == root else ())
        entries = [here / name for name in sorted({*folders, *names} - skip)]
        folders[:] = [
            name
            for name in sorted(set(folders) - skip)
            if (here / name).resolve() not in seen and not is_own_output(here / name)
        ]
        seen.update((here / name).resolve() for name in folders)
        links = [path for path in entries if path.is_symlink()]
        yield links, [here / name for name in sorted(set(names) - skip)]


def is_document(file: Path) -> bool:
    """Whether it is prose, which a build reads only if something names it."""
    return file.suffix.lower() in (".md", ".rst", ".adoc")


def folders_up(folder: Path, top: Path) -> list[Path]:
    """A folder and those above it, as far as they lie in `top`."""
    start = Path(os.path.abspath(folder))
    return [start, *(up for up in start.parents if up.resolve().is_relative_to(top))]


def refuse_misspelt(
    folder: Path, wanted: Collection[str], names: Iterable[str] | None = None
) -> None:
    """Refuse a file that would be one of `wanted` but for its case, a dot or `.yml`."""
    if names is None:
        names = os.listdir(folder) if os.access(folder, os.R_OK) else ()
    for name in sorted(set(names).difference(wanted)):
        if (meant := re.sub(r"\.yml$", ".yaml", name.lower().removeprefix("."))) in wanted:
            raise InputError(f"{os.path.relpath(folder / name)} is not read: rename it to {meant}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write that takes `path`'s place, durably, if the block ends well.

    Its name is fixed, so a rerun removes what a killed run left. Hold a lock where two
    processes may write one path.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    try:
        yield partial
        _sync(partial)
        partial.replace(path)
        with suppress(OSError):  # some network file systems can't sync a folder
            _sync(path.parent)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def publishing_to(folder: Path) -> Iterator[None]:
    """Wait for the turn to read and change what users install from. A holder may ask again."""
    from filelock import FileLock

    with as_open_as(folder):
        folder.mkdir(parents=True, exist_ok=True)
        mode = folder.stat().st_mode & 0o066 | 0o600  # so that others who may publish can lock it
    with FileLock(folder.resolve() / ".hetval.lock", mode=mode, is_singleton=True):
        yield


@contextmanager
def as_open_as(folder: Path) -> Iterator[None]:
    """New files get the folder's permissions, whatever the umask. Anyone may read a new folder."""
    before = os.umask(0o077)
    try:
        os.umask(~folder.stat().st_mode & 0o077 if folder.exists() else before & 0o022)
        yield
    finally:
        os.umask(before)


def write_json(path: Path, data: object) -> None:
    """Replace `path` with this data."""
    with replacing(path) as partial:
        partial.write_text(json.dumps(data, indent=1), encoding="utf-8")


def empty_folder(path: Path) -> Path:
    """Make `path` an empty folder."""
    remove_folder(path)
    path.mkdir(parents=True, exist_ok=True)
    return path


def remove_folder(path: Path) -> None:
    """Remove what can be removed, even from the read-only folders that some builds leave."""
    import shutil  # late: it loads three compressors

    shutil.rmtree(path, ignore_errors=True)
    for parent, names, _ in os.walk(path):
        for folder in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not folder.is_symlink():
                    folder.chmod(stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)


@contextmanager
def needing_space() -> Iterator[None]:
    """A full disk is no mistake of the user's: it makes the command `incomplete`."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise UnavailableError(f"{error}; free some space and run it again") from error
        raise


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def paths_in(root: Path, names: Iterable[str]) -> tuple[Path, ...]:
    """A target's files, in order. Python's own are too many, and are read only when they matter."""
    return tuple(root / name for name in sorted(names) if not name.endswith((".py", ".pyc")))
