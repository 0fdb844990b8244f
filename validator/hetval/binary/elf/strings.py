"""Names from a string table, within limits."""

from collections.abc import Iterable, Iterator, Sequence

from hetval import patterns
from hetval.binary.elf.layout import MAX_NAME
from hetval.model.names import Names

MAX_STRINGS = 256 << 20
# Names may share their bytes, so a small table could stand for any amount of text.
MAX_NAME_REUSE = 16
_NAME = patterns.lazy(rb"[^\0]{0,%d}+" % MAX_NAME)
_BATCH = 128  # names between two looks at that limit


def strings(table: memoryview, offsets: Sequence[int]) -> Names:
    """The strings at these offsets of a string table."""
    if len(table) > MAX_STRINGS:
        raise ValueError(f"its names take more than the limit of {MAX_STRINGS >> 20} MiB")
    text = str(table, "latin-1") if offsets else ""
    end, parts, is_tame = text.index, [""], len(text) <= MAX_NAME or _has_short_names(text)
    budget = min(MAX_NAME_REUSE * max(len(text), MAX_NAME), MAX_STRINGS)
    for start in range(0, len(offsets), _BATCH):
        places = offsets[start : start + _BATCH]
        try:
            if is_tame:
                batch = [text[at : end("\0", at)] for at in places]
            else:
                batch = [text[at : end("\0", at, at + MAX_NAME)] for at in places]
        except ValueError:
            raise ValueError("a name has no end") from None
        parts.append("\0".join(batch))
        budget -= len(parts[-1]) + 1 - len(batch)
        if budget < 0:
            raise ValueError("its names overlap beyond reason")
    found = "\0".join([*parts, ""])
    if not found.isascii():
        found = found.encode("latin-1").decode(errors="surrogateescape")
    return Names(found)


def all_end(table: memoryview, offsets: Sequence[int]) -> bool:
    """True if each of these surely starts a string that ends inside the table."""
    return max(offsets, default=0) < len(table) <= MAX_STRINGS and not table[-1]


def strings_apart(table: memoryview, offsets: Iterable[int]) -> Iterator[str]:
    """A few strings, without a copy of the table."""
    for offset in offsets:
        if name := _NAME.match(table, offset):
            yield name[0].decode(errors="surrogateescape")


def _has_short_names(text: str) -> bool:
    """With a NUL in every stretch, no name is too long, and the searches need no bound."""
    step = MAX_NAME // 2
    return all(text.find("\0", at, at + step) >= 0 for at in range(0, len(text), step))
