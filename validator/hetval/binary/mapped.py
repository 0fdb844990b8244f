"""A file's bytes, mapped rather than read."""

import functools
import mmap
import os
from pathlib import Path


def mapped(path: Path, offset: int = 0, size: int | None = None) -> memoryview:
    """Part of a file. The mapping holds a file descriptor until its last view is dropped."""
    return memoryview(_whole(path))[offset : None if size is None else offset + size]


def holds(path: Path, *texts: bytes) -> bool:
    """Whether any of these occurs in a file."""
    data = _whole(path)
    return any(data.find(text, 0) >= 0 for text in texts)


def c_string(data: bytes | memoryview) -> str:
    """The name or path that these bytes start with."""
    return os.fsdecode(bytes(data[:4096]).partition(b"\0")[0])


def _whole(path: Path) -> mmap.mmap | bytes:
    status = os.stat(path)
    return _map(path, status.st_ino, status.st_size, status.st_ctime_ns) if status.st_size else b""


@functools.lru_cache(maxsize=1)  # an archive's members, or a library's tables, come in a row
def _map(path: Path, *_: int) -> mmap.mmap:
    with open(path, "rb") as file:
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
