"""A symbol table, read by columns so that no Python code runs for each of its rows.

A mask has one byte for each row, 1 or 0. Masks are integers, so that `&` joins all their rows.
"""

from array import array
from collections.abc import Iterable, Sequence
from itertools import compress

from hetval.binary.elf.layout import ET_REL, Layout

SHN_ABS = 0xFFF1
WEAK = (2, 10)  # STB_WEAK, and STB_GNU_UNIQUE for the variables of templates
VISIBLE = (0, 3)  # STV_DEFAULT and STV_PROTECTED

# Each maps a byte to whether it is of that kind.
_IS_SET = b"\0" + b"\1" * 255
_IS_GLOBAL = bytes(16) + b"\1" * 240
_IS_VISIBLE = bytes(other in VISIBLE for other in range(4)) * 64
_IS_FF, _IS_F1 = (bytes(byte) + b"\1" + bytes(255 - byte) for byte in SHN_ABS.to_bytes(2))
IS_STRONG = b"".join(bytes([binding not in WEAK]) * 16 for binding in range(16))


class SymbolTable:
    """A copy of `count` rows at some place in a file, or of `only` some of them."""

    def __init__(self, layout: Layout, offset: int, count: int, only: Iterable[int] | None = None):
        self._size, self._info = size, info = (24, 4) if layout.wide else (16, 12)
        whole = layout.records(size, offset, count)
        parts = [whole] if only is None else [whole[size * at : size * (at + 1)] for at in only]
        self._data = data = b"".join(parts)
        self.count, self._layout = len(data) // size, layout
        self.infos = data[info::size]  # the byte of visibility and the section's two follow

    def name_offsets(self) -> Sequence[int]:
        """Where the name of each symbol is in the string table."""
        return self._layout.numbers("I", self._data)[:: self._size // 4]

    def undefined(self) -> bytes:
        """The mask of the global symbols that it lacks."""
        return (_mask(self.infos, _IS_GLOBAL) & ~self._defined()).to_bytes(self.count)

    def exported(self) -> bytes | bytearray:
        """The mask of those that it offers to the loader, or as an object to the linker."""
        mask = _mask(self.infos, _IS_GLOBAL) & self._defined()
        if self._layout.type != ET_REL:
            mask &= _mask(self._column(1), _IS_VISIBLE)
        low, high = (2, 3) if self._layout.order == "<" else (3, 2)
        special = mask & _mask(self._column(high), _IS_FF)
        special &= special and _mask(self._column(low), _IS_F1)  # they are in SHN_ABS
        flags = bytearray(mask.to_bytes(self.count))
        if special:
            values, _ = self.extents()
            for index in rows_in(special.to_bytes(self.count)):
                flags[index] = bool(values[index])  # else it is a version's name
        return flags

    def extents(self) -> tuple[Sequence[int], Sequence[int]]:
        """The value of each symbol, and the size."""
        code, step = ("Q", 3) if self._layout.wide else ("I", 4)
        words = self._layout.numbers(code, self._data)
        return words[1::step], words[2::step]

    def _defined(self) -> int:
        return _mask(self._column(2), _IS_SET) | _mask(self._column(3), _IS_SET)

    def _column(self, after_info: int) -> bytes:
        return self._data[self._info + after_info :: self._size]


def rows_in(mask: bytes | bytearray) -> Sequence[int]:
    """Its indexes. Linkers sort imports apart from exports, so they are often one run."""
    run, count = range(max(mask.find(1), 0), mask.rfind(1) + 1), mask.count(1)
    if len(run) == count:
        return run
    if 8 * count > len(run):
        return array("I", compress(run, mask[run.start :]))
    found = [run.start]
    for _ in range(count - 1):
        found.append(mask.index(1, found[-1] + 1))
    return found


def picked(column: Sequence[int], indexes: Sequence[int]) -> Sequence[int]:
    """A column's values in these rows."""
    if isinstance(indexes, range):
        return column[indexes.start : indexes.stop]
    return [column[index] for index in indexes]


def _mask(column: bytes, kind: bytes) -> int:
    return int.from_bytes(column.translate(kind))
