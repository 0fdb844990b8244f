"""A symbol table, read by columns so that no Python code runs for each of its rows.

A mask has one byte for each row, 1 or 0. Masks are integers, so that `&` joins all their rows.
"""

import struct
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import compress, repeat
from operator import itemgetter
from typing import Any

from hetval.binary.elf.layout import ET_REL, Layout

SHN_ABS = 0xFFF1
WEAK = (2, 10)  # STB_WEAK, and STB_GNU_UNIQUE for the variables of templates
VISIBLE = (0, 3)  # STV_DEFAULT and STV_PROTECTED

# Each maps a byte to whether it is of that kind.
_IS_SET = bytes(byte != 0 for byte in range(256))
_IS_GLOBAL = bytes(info >> 4 != 0 for info in range(256))
_IS_VISIBLE = bytes(other & 3 in VISIBLE for other in range(256))
_IS_FULL = bytes(byte == SHN_ABS >> 8 for byte in range(256))
IS_STRONG = bytes(info >> 4 not in WEAK for info in range(256))


class SymbolTable:
    """A copy of `count` rows at some place in a file."""

    def __init__(self, layout: Layout, offset: int, count: int):
        self.count, self._layout = count, layout
        self._size, self._info = (24, 4) if layout.wide else (16, 12)  # other and section follow
        self._data = bytes(layout.records(self._size, offset, count))
        self.infos = self._column(self._info)

    def name_offsets(self, indexes: Sequence[int]) -> Sequence[int]:
        """Where the names of these symbols are in the string table."""
        column = memoryview(self._data).cast("I")[:: self._size // 4].tobytes()
        return picked(self._layout.numbers("I", column), indexes)

    def undefined(self) -> Sequence[int]:
        """The indexes of the global symbols that it lacks."""
        return self._indexes(_mask(self.infos, _IS_GLOBAL) & ~self._defined())

    def exported(self) -> Sequence[int]:
        """The indexes of those that it offers to the loader, or as an object to the linker."""
        mask = _mask(self.infos, _IS_GLOBAL) & self._defined()
        if self._layout.type != ET_REL:
            mask &= _mask(self._column(self._info + 1), _IS_VISIBLE)
        high_bytes = self._column(self._info + (3 if self._layout.order == "<" else 2))
        if special := self._indexes(mask & _mask(high_bytes, _IS_FULL)):
            flags = bytearray(mask.to_bytes(self.count))
            for index, (_, section, value, _) in zip(special, self.rows(special), strict=True):
                flags[index] = bool(value or section != SHN_ABS)  # else it is a version's name
            mask = int.from_bytes(flags)
        return self._indexes(mask)

    def rows(self, indexes: Iterable[int]) -> Iterator[tuple[Any, ...]]:
        """The info, section, value and size of these symbols."""
        wide, offsets = self._layout.wide, map(self._size.__mul__, indexes)
        rows = map(_row(self._layout.order, wide).unpack_from, repeat(self._data), offsets)
        return rows if wide else map(itemgetter(2, 3, 0, 1), rows)

    def _defined(self) -> int:
        first, second = self._column(self._info + 2), self._column(self._info + 3)
        return _mask(first, _IS_SET) | _mask(second, _IS_SET)

    def _column(self, offset: int) -> bytes:
        return self._data[offset :: self._size]

    def _indexes(self, mask: int) -> Sequence[int]:
        """Linkers sort imports apart from exports, so these are often one run of rows."""
        flags = mask.to_bytes(self.count)
        run = range(max(flags.find(1), 0), flags.rfind(1) + 1)
        if len(run) == flags.count(1):
            return run
        return array("I", compress(run, flags[run.start :]))


def picked(column: Sequence[int], indexes: Sequence[int]) -> Sequence[int]:
    """A column's values in these rows."""
    if isinstance(indexes, range):
        return column[indexes.start : indexes.stop]
    return [column[index] for index in indexes]


def _mask(column: bytes, kind: bytes) -> int:
    return int.from_bytes(column.translate(kind))


@cache
def _row(order: str, wide: bool) -> struct.Struct:
    return struct.Struct(order + ("4xBxHQQ" if wide else "4xIIBxH"))
