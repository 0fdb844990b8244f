"""Where things are in an ELF file: its header, segments, sections and dynamic entries."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from hetval.binary.mapped import mapped
from hetval.model.binary import CorruptBinaryError

ET_REL, ET_EXEC, ET_DYN = 1, 2, 3
PT_LOAD, PT_DYNAMIC, PT_INTERP = 1, 2, 3
SHT_SYMTAB, SHT_NOBITS, SHT_DYNSYM, SHT_LOOS = 2, 8, 11, 0x60000000
SHF_EXECINSTR, SHF_COMPRESSED = 0x4, 0x800
SHN_XINDEX = 0xFFFF

MAX_NAME = 1 << 20
MAX_ENTRIES = 2_000_000  # in one table
MAX_STRINGS = 256 << 20
# Names may share their bytes, so a small table could stand for any amount of text.
MAX_NAME_REUSE = 16


class Segment(NamedTuple):
    """A program header."""

    type: int
    offset: int
    address: int
    size: int  # in the file


class SectionHeader(NamedTuple):
    """A section header. `name` is an offset into the section names."""

    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class Layout:
    """An ELF image at some place in a file. Its bytes can be read only inside `opened()`."""

    def __init__(self, path: Path, offset: int, size: int | None):
        self.path = path
        self._place = (offset, size)
        self._view: memoryview | None = None
        self.dynamic: list[tuple[int, int]] = []
        self.tags: dict[int, int] = {}  # as in the loader, the last entry of a kind wins
        with self.opened():
            self._read_headers()

    @contextmanager
    def opened(self) -> Iterator[None]:
        """Map the file, and turn whatever does not parse into `CorruptBinaryError`."""
        outer = self._view
        self._view = mapped(self.path, *self._place) if outer is None else outer
        try:
            yield
        except (ValueError, LookupError, struct.error) as error:
            reason = str(error) if type(error) is ValueError else "its tables contradict each other"
            raise CorruptBinaryError(self.path, reason) from error
        finally:
            self._view = outer

    def bytes_at(self, offset: int, size: int) -> memoryview:
        """Bytes that must lie inside the image."""
        assert self._view is not None
        if size and offset + size > len(self._view):
            raise ValueError(f"it ends at byte {len(self._view)}, but refers to {offset + size}")
        return self._view[offset : offset + size]

    def table(self, fields: str, offset: int, count: int) -> Iterator[tuple[Any, ...]]:
        """Consecutive records. In `fields`, `W` is a word of the file's width."""
        layout = self.order + fields.replace("W", "Q" if self.wide else "I")
        data = self.bytes_at(offset, count * struct.calcsize(layout))
        if count > MAX_ENTRIES:
            raise ValueError(f"it has a table of {count:,} entries; the limit is {MAX_ENTRIES:,}")
        return struct.iter_unpack(layout, data)

    def record(self, fields: str, offset: int) -> tuple[Any, ...]:
        """One record."""
        return next(self.table(fields, offset, 1))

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

    def read_dynamic(self) -> None:
        """Fill `dynamic` and `tags`."""
        for segment in self.segments:
            if segment.type == PT_DYNAMIC:
                count = segment.size // (16 if self.wide else 8)
                for tag, value in self.table("WW", segment.offset, count):
                    if not tag:
                        break
                    self.dynamic.append((tag, value))
                break
        self.tags = dict(self.dynamic)

    def _read_headers(self) -> None:
        width, order, _, self.os_abi = self.bytes_at(4, 4)
        if width not in (1, 2) or order not in (1, 2):
            raise ValueError("its header names no word size or byte order")
        self.wide = width == 2
        self.order = "<" if order == 1 else ">"
        header = self.record("HHIWWWIHHHHHH", 16)
        self.type, self.machine, _, _, segments_at, sections_at = header[:6]
        segment_size, segment_count, section_size, section_count, self.names_index = header[8:]

        if segment_count and segment_size != (56 if self.wide else 32):
            raise ValueError("its program headers have the wrong size")
        fields = "I4xQQ8xQ16x" if self.wide else "III4xI12x"
        self.segments = [Segment(*row) for row in self.table(fields, segments_at, segment_count)]

        self.sections: list[SectionHeader] = []
        if sections_at:
            if section_size != (64 if self.wide else 40):
                raise ValueError("its section headers have the wrong size")
            fields = "IIWWWWI20x" if self.wide else "IIWWWWI12x"
            # Counts too large for the header are kept in the first section.
            first = SectionHeader(*self.record(fields, sections_at))
            rows = self.table(fields, sections_at, section_count or first.size)
            self.sections = [SectionHeader(*row) for row in rows]
            if self.names_index == SHN_XINDEX:
                self.names_index = first.link


def strings(table: memoryview, offsets: list[int]) -> list[str]:
    """The strings at these offsets of a string table."""
    if len(table) > MAX_STRINGS:
        raise ValueError(f"its names take more than the limit of {MAX_STRINGS >> 20} MiB")
    text = str(table, "latin-1")
    end, found = text.index, []
    budget = min(MAX_NAME_REUSE * max(len(text), MAX_NAME), MAX_STRINGS)
    for start in range(0, len(offsets), 128):
        try:
            batch = [text[at : end("\0", at, at + MAX_NAME)] for at in offsets[start : start + 128]]
        except ValueError:
            raise ValueError("a name has no end") from None
        budget -= sum(map(len, batch))
        if budget < 0:
            raise ValueError("its names overlap beyond reason")
        found += batch
    if text.isascii():
        return found
    return [name.encode("latin-1").decode(errors="surrogateescape") for name in found]
