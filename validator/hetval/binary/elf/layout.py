"""Where things are in an ELF file: its header, segments, sections and dynamic entries."""

import struct
import sys
from array import array
from collections.abc import Iterator
from functools import cache, partial
from itertools import takewhile
from operator import itemgetter
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Self

from hetval.binary.mapped import Stamp, mapped, stamp_of
from hetval.model.binary import CorruptBinaryError

ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
PT_LOAD, PT_DYNAMIC, PT_INTERP, PT_TLS, PT_GNU_STACK = 1, 2, 3, 7, 0x6474E551
SHT_SYMTAB, SHT_NOBITS, SHT_DYNSYM, SHT_LOOS = 2, 8, 11, 0x60000000
SHF_EXECINSTR, SHF_TLS, SHF_COMPRESSED = 0x4, 0x400, 0x800
SHN_XINDEX = 0xFFFF
DT_STRTAB, DT_STRSZ = 5, 10
LINUX_ABIS = (0, 3)

# By e_machine, whether it is 64-bit, and byte order.
MACHINES = {
    (3, False, "<"): "i386",
    (21, True, "<"): "ppc64le",
    (21, True, ">"): "ppc64",
    (22, True, ">"): "s390x",
    (40, False, "<"): "arm",
    (62, True, "<"): "x86_64",
    (183, True, "<"): "aarch64",
    (243, True, "<"): "riscv64",
}

MAX_NAME = 1 << 20
MAX_ENTRIES = 2_000_000  # in one table
_NATIVE = "<" if sys.byteorder == "little" else ">"


class Segment(NamedTuple):
    """A program header."""

    type: int
    offset: int
    address: int
    size: int  # in the file
    memory: int
    flags: int
    alignment: int


class SectionHeader(NamedTuple):
    """A section header. `name` is an offset into the section names."""

    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


_section_header = partial(tuple.__new__, SectionHeader)  # `_make`, without a call in Python
_segment = partial(tuple.__new__, Segment)
_WIDE_SEGMENT = itemgetter(0, 2, 3, 4, 5, 1, 6)


class SectionTable:
    """The section headers, kept as their bytes: an archive has a table for each member."""

    __slots__ = ("_data", "_row")

    def __init__(self, row: struct.Struct, data: bytes):
        self._row, self._data = row, data

    def __len__(self) -> int:
        return len(self._data) // self._row.size

    def __iter__(self) -> Iterator[SectionHeader]:
        return map(_section_header, self.rows())

    def __getitem__(self, index: int) -> SectionHeader:
        if index >= len(self):
            raise IndexError(index)
        return _section_header(self._row.unpack_from(self._data, index * self._row.size))

    def rows(self) -> Iterator[tuple[int, ...]]:
        """The fields of each header."""
        return self._row.iter_unpack(self._data)


class Layout:
    """An ELF image at some place in a file. Its bytes can be read only inside `opened()`."""

    def __init__(self, path: Path, offset: int, size: int | None, stamp: Stamp | None = None):
        self.path = path
        self._place = (offset, size, stamp or stamp_of(path))
        self._view: memoryview | None = None
        self._depth = 0
        with self.opened():
            self._read_headers()
            self.symbol_section = self._check_sections()
            self.is_debug_file = self.type != ET_REL and self._is_debug_file()
            if self.type != ET_REL and not self.is_debug_file:
                self._check_segments()
            self.dynamic = [] if self.is_debug_file else self._read_dynamic()
        self.tags = dict(self.dynamic)  # as in the loader, the last entry of a kind wins

    def opened(self) -> Self:
        """Map the file, and turn whatever does not parse into `CorruptBinaryError`."""
        return self

    def __enter__(self) -> None:
        if not self._depth:
            self._view = mapped(self.path, *self._place)
        self._depth += 1

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        self._depth -= 1
        if not self._depth:
            self._view = None
        if error and isinstance(error, ValueError | LookupError | struct.error):
            reason = str(error) if kind is ValueError else "its tables contradict each other"
            raise CorruptBinaryError(self.path, reason) from error

    def bytes_at(self, offset: int, size: int) -> memoryview:
        """Bytes that must lie inside the image."""
        assert self._view is not None
        if size and offset + size > len(self._view):
            raise ValueError(f"it ends at byte {len(self._view)}, but refers to {offset + size}")
        return self._view[offset : offset + size]

    def table(self, fields: str, offset: int, count: int) -> Iterator[tuple[Any, ...]]:
        """Consecutive records. In `fields`, `W` is a word of the file's width."""
        record = _struct(self.order, self.wide, fields)
        return record.iter_unpack(self.records(record.size, offset, count))

    def record(self, fields: str, offset: int) -> tuple[Any, ...]:
        """One record."""
        record = _struct(self.order, self.wide, fields)
        return record.unpack(self.bytes_at(offset, record.size))

    def records(self, size: int, offset: int, count: int) -> memoryview:
        """The bytes of consecutive records."""
        data = self.bytes_at(offset, count * size)
        if count > MAX_ENTRIES:
            raise ValueError(f"it has a table of {count:,} entries; the limit is {MAX_ENTRIES:,}")
        return data

    def numbers(self, code: str, data: bytes | memoryview) -> "array[int]":
        """Bytes as numbers of one type, in the file's byte order."""
        numbers = array(code)
        numbers.frombytes(data)
        if self.order != _NATIVE:
            numbers.byteswap()
        return numbers

    def offset_of(self, tag: int) -> int:
        """Where in the file the table is that a dynamic entry points to."""
        address = self.tags[tag]
        for segment in self.segments:
            if segment.type == PT_LOAD and 0 <= address - segment.address < segment.size:
                return segment.offset + address - segment.address
        raise ValueError(f"no segment holds address {address:#x}")

    def section_bytes(self, section: SectionHeader) -> memoryview:
        """What a section holds."""
        return self.bytes_at(section.offset, section.size)

    def segment(self, kind: int) -> Segment | None:
        """The first segment of a type."""
        for segment in self.segments:
            if segment.type == kind:
                return segment
        return None

    def dynamic_names(self) -> memoryview:
        """The string table of the dynamic entries and symbols."""
        return self.bytes_at(self.offset_of(DT_STRTAB), self.tags[DT_STRSZ])

    def _read_headers(self) -> None:
        width, order, _, os_abi = self.bytes_at(4, 4)
        if width not in (1, 2) or order not in (1, 2):
            raise ValueError("its header names no word size or byte order")
        self.wide = width == 2
        self.order = "<" if order == 1 else ">"
        header = self.record("HHIWWWIHHHHHH", 16)
        self.type, self.machine, _, _, segments_at, sections_at = header[:6]
        segment_size, segment_count, section_size, section_count, self.names_index = header[8:]
        name = MACHINES.get((self.machine, self.wide, self.order), f"machine {self.machine}")
        foreign = os_abi not in LINUX_ABIS and self.type != ET_REL
        self.machine_name = f"{name}, OS ABI {os_abi}" if foreign else name

        if segment_count and segment_size != (56 if self.wide else 32):
            raise ValueError("its program headers have the wrong size")
        rows = self.table("IIQQ8xQQQ" if self.wide else "III4xIIII", segments_at, segment_count)
        self.segments = list(map(_segment, map(_WIDE_SEGMENT, rows) if self.wide else rows))
        self.sections = self._read_sections(sections_at, section_size, section_count)

    def _read_sections(self, offset: int, size: int, count: int) -> SectionTable:
        row = _struct(self.order, self.wide, "IIWWWWI20x" if self.wide else "IIWWWWI12x")
        if not offset:
            return SectionTable(row, b"")
        if size != row.size:
            raise ValueError("its section headers have the wrong size")
        # Counts too large for the header are kept in the first section.
        *_, first_size, first_link = row.unpack(self.bytes_at(offset, size))
        if self.names_index == SHN_XINDEX:
            self.names_index = first_link
        return SectionTable(row, bytes(self.records(size, offset, count or first_size)))

    def _check_sections(self) -> SectionHeader | None:
        """Gives that of the loader's symbols, or in an object file that of the linker's."""
        end, symbols = len(self._view or b""), None
        wanted = SHT_SYMTAB if self.type == ET_REL else SHT_DYNSYM
        for row in self.sections.rows():
            _, kind, _, _, offset, size, _ = row
            if offset + size > end and kind not in (0, SHT_NOBITS) and kind < SHT_LOOS:
                self.bytes_at(offset, size)
            if kind == wanted and not symbols:
                symbols = _section_header(row)
        return symbols

    def _is_debug_file(self) -> bool:
        """Such a file keeps the headers of the code that it describes, but not the code."""
        code = {row[1] for row in self.sections.rows() if row[2] & SHF_EXECINSTR}  # their types
        if code:
            return code == {SHT_NOBITS}
        dynamic = [segment.address for segment in self.segments if segment.type == PT_DYNAMIC]
        empty = (s for s in self.sections if s.type == SHT_NOBITS and not s.flags & SHF_TLS)
        return any(s.address in dynamic and s.size for s in empty)  # .tbss takes no addresses

    def _check_segments(self) -> None:
        loads = [segment for segment in self.segments if segment.type == PT_LOAD]
        for segment in loads:
            self.bytes_at(segment.offset, segment.size)
        if self.type in (ET_EXEC, ET_DYN) and not loads and self.machine_name in MACHINES.values():
            raise ValueError("it has nothing to load")

    def _read_dynamic(self) -> list[tuple[int, int]]:
        if not (segment := self.segment(PT_DYNAMIC)):
            return []
        entries = self.table("WW", segment.offset, segment.size // (16 if self.wide else 8))
        return list(takewhile(itemgetter(0), entries))  # a tag of zero ends them


@cache
def _struct(order: str, wide: bool, fields: str) -> struct.Struct:
    return struct.Struct(order + fields.replace("W", "Q" if wide else "I"))
