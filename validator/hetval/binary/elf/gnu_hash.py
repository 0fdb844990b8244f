"""DT_GNU_HASH, which tells the loader where a name could be among the exports."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import compress, count

from hetval.binary.elf.layout import MAX_ENTRIES, Layout

DT_GNU_HASH = 0x6FFFFEF5
_LOOKUP = 100  # hashes that are scanned in the time of looking one up


class GnuHash:
    """Buckets, then each symbol's hash. A hash's lowest bit is replaced, and ends a chain."""

    def __init__(self, layout: Layout):
        self._layout, start = layout, layout.offset_of(DT_GNU_HASH)
        self._count, self.first, bloom_words, _ = layout.record("IIII", start)
        self._buckets = start + 16 + bloom_words * (8 if layout.wide else 4)
        self._hashes = self._buckets + 4 * (self._count - self.first)  # symbol 0's would be here

    def last(self) -> int:
        """The last symbol that the loader can reach."""
        buckets = self._layout.table("I", self._buckets, self._count)
        start = max((index for (index,) in buckets), default=0)
        return max((index for index, _ in self._chain(start)), default=start)

    def candidates(self, names: frozenset[str], symbols: int) -> Iterable[int]:
        """The symbols that have the hash of one of these names."""
        layout = self._layout
        if len(names) * _LOOKUP < symbols:
            return {index for name in names for index in self._with_hash(_hash(name))}
        data = layout.records(4, self._hashes + 4 * self.first, max(symbols - self.first, 0))
        wanted, hashes = _as_stored(names), layout.numbers("I", data)
        if wanted.isdisjoint(hashes):
            return ()
        return compress(count(self.first), map(wanted.__contains__, hashes))

    def _with_hash(self, value: int) -> Iterator[int]:
        if self._count:
            (start,) = self._layout.record("I", self._buckets + 4 * (value % self._count))
            yield from (index for index, stored in self._chain(start) if stored | 1 == value | 1)

    def _chain(self, start: int) -> Iterator[tuple[int, int]]:
        """Each symbol of a bucket, with its hash."""
        if start < max(self.first, 1):
            return
        for index in range(start, MAX_ENTRIES + 1):
            (stored,) = self._layout.record("I", self._hashes + 4 * index)
            yield index, stored
            if stored & 1:
                return
        raise ValueError("its hash table has no end")


@lru_cache(maxsize=1)  # many binaries are asked in a row
def _as_stored(names: frozenset[str]) -> set[int]:
    odd = {_hash(name) | 1 for name in names}
    return odd | {value - 1 for value in odd}


@lru_cache(maxsize=1 << 14)
def _hash(name: str) -> int:
    value = 5381
    for byte in name.encode(errors="surrogateescape"):
        value = (value * 33 + byte) & 0xFFFFFFFF
    return value
