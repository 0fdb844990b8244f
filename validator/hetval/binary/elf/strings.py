"""Names from a string table, within limits."""

from collections.abc import Iterable, Iterator, Sequence
from io import BytesIO
from itertools import islice
from operator import itemgetter

from hetval import patterns
from hetval.binary.elf.layout import MAX_NAME
from hetval.model.names import Names

MAX_STRINGS = 256 << 20
# Names may share their bytes, so a small table could stand for any amount of text.
MAX_NAME_REUSE = 16
_NAME = patterns.lazy(rb"[^\0]{0,%d}+" % MAX_NAME)
_SWAP, _second = bytes.maketrans(b"\0\n", b"\n\0"), itemgetter(1)
_BATCH = 128  # names between two looks at that limit


def strings(table: memoryview, offsets: Sequence[int]) -> Names:
    """The strings at these offsets of a string table."""
    if len(table) > MAX_STRINGS:
        raise ValueError(f"its names take more than the limit of {MAX_STRINGS >> 20} MiB")
    if not offsets:
        return Names()
    # As the lines of a file, they are picked out with no Python code for each.
    data = _swapped(bytes(table), b"\0", b"\n")
    file = BytesIO(data)
    lines, parts = map(_second, zip(map(file.seek, offsets), file, strict=False)), [b"\n"]
    batch = _BATCH if len(data) <= MAX_NAME or _has_short_lines(data) else 1
    budget = min(MAX_NAME_REUSE * max(len(data), MAX_NAME), MAX_STRINGS) + len(offsets)
    while part := b"".join(islice(lines, batch)):
        if batch == 1 and len(part) > MAX_NAME:
            break
        parts.append(part)
        if (budget := budget - len(part)) < 0:
            raise ValueError("its names overlap beyond reason")
    found = b"".join(parts)
    if found.count(b"\n") <= len(offsets):
        raise ValueError("a name has no end")
    return Names(_swapped(found, b"\n", b"\0").decode(errors="surrogateescape"))


def all_end(table: memoryview, offsets: Sequence[int]) -> bool:
    """True if each of these surely starts a string that ends inside the table."""
    return max(offsets, default=0) < len(table) <= MAX_STRINGS and not table[-1]


def strings_apart(table: memoryview, offsets: Iterable[int]) -> Iterator[str]:
    """A few strings, without a copy of the table."""
    for offset in offsets:
        if name := _NAME.match(table, offset):
            yield name[0].decode(errors="surrogateescape")


def _swapped(data: bytes, old: bytes, new: bytes) -> bytes:
    """Each for the other. `replace` is the faster, and few names hold a line break."""
    return data.translate(_SWAP) if new in data else data.replace(old, new)


def _has_short_lines(data: bytes) -> bool:
    """With an end in every stretch, no name is too long."""
    step = MAX_NAME // 2
    return all(data.find(b"\n", at, at + step) >= 0 for at in range(0, len(data), step))
