"""A file's bytes, mapped rather than read."""

import functools
import mmap
import os
from collections.abc import Iterator
from pathlib import Path

Stamp = tuple[int, int, int]  # tells a file from another that has taken its place
_STRETCH = 1 << 20  # searched at once, which bounds the matches that are held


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
    data = mapped(path)
    return any(next(places(data, text), None) is not None for text in texts)


def places(data: memoryview, text: bytes) -> Iterator[int]:
    """Where a text starts, in order. The search is many times as fast as `find` or `re`."""
    from ahocorasick_rs import BytesAhoCorasick

    search = BytesAhoCorasick([text]).find_matches_as_indexes
    for start in range(0, len(data), _STRETCH):
        yield from (
            start + at for _, at, _ in search(data[start : start + _STRETCH + len(text) - 1])
        )


def unmap() -> None:
    """Give up the file that was read last, whose pages count as this process's memory."""
    _whole.cache_clear()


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
