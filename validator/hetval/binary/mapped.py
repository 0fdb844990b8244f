"""A file's bytes, mapped rather than read."""

import functools
import mmap
import os
from pathlib import Path

Stamp = tuple[int, int, int]  # tells a file from another that has taken its place


def stamp_of(path: Path) -> Stamp:
    """For a reader that maps one file many times."""
    status = os.stat(path)
    return status.st_size, status.st_ino, status.st_ctime_ns


def mapped(
    path: Path, offset: int = 0, size: int | None = None, stamp: Stamp | None = None
) -> memoryview:
    """Part of a file. The mapping holds a file descriptor until its last view is dropped."""
    whole = _whole(path, stamp or stamp_of(path))
    return memoryview(whole)[offset : None if size is None else offset + size]


def holds(path: Path, *texts: bytes) -> bool:
    """Whether any of these occurs in a file."""
    data = _whole(path, stamp_of(path))
    return any(data.find(text, 0) >= 0 for text in texts)


def c_string(data: bytes | memoryview) -> str:
    """The name or path that these bytes start with."""
    return os.fsdecode(bytes(data[:4096]).partition(b"\0")[0])


@functools.lru_cache(maxsize=1)  # an archive's members, or a library's tables, come in a row
def _whole(path: Path, stamp: Stamp) -> mmap.mmap | bytes:
    if not stamp[0]:
        return b""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        return mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    finally:
        os.close(descriptor)
