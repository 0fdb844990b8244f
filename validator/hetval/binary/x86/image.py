"""Where a linked binary's code is: its functions, and the places where it starts to run.

Stripping keeps all of this, since the loader and the unwinder need it.
"""

import struct
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property

from hetval.binary.elf.layout import ET_EXEC, PT_LOAD, SHF_EXECINSTR, Layout
from hetval.binary.elf.tables import DT_JMPREL, DT_PLTRELSZ, DT_RELA, DT_RELASZ, DT_SYMTAB
from hetval.model.binary import Binary

_PT_EH_FRAME, _SHT_INIT_ARRAY, _DT_INIT_ARRAY, _DT_INIT_ARRAYSZ = 0x6474E550, 14, 25, 27
_SORTED_TABLE = b"\x01\x1b\x03\x3b"  # the version and encodings that linkers give .eh_frame_hdr
_RELATIVE, _IRELATIVE, _FUNCTION, _IFUNC = 8, 37, 2, 10
_MAX_INITIALISERS, _MAX_TABLES = 64, 256 << 10


class Image:
    """Use it inside `layout.opened()`. Places are virtual addresses."""

    def __init__(self, binary: Binary, layout: Layout):
        self.binary, self._layout = binary, layout
        self._loads = [segment for segment in layout.segments if segment.type == PT_LOAD]
        self.entry: int = layout.record("Q", 24)[0]
        self.is_fixed = layout.type == ET_EXEC
        self.span, self._text = range(0), memoryview(b"")
        if code := [segment for segment in self._loads if segment.flags & 1]:
            main = max(code, key=lambda segment: segment.size)
            whole = range(main.address, main.address + main.size)
            parts = [s for s in layout.sections if s.flags & SHF_EXECINSTR and s.address in whole]
            start = min((part.address for part in parts), default=whole.start)
            stop = max((part.address + part.size for part in parts), default=whole.stop)
            self.span = range(start, min(stop, whole.stop))
            self._text = self.data(start)[: len(self.span)]

    def code(self, span: range) -> memoryview:
        """The instructions at these addresses."""
        return self._text[span.start - self.span.start : span.stop - self.span.start]

    def data(self, address: int) -> memoryview:
        """What the file holds from an address to the end of its segment."""
        for segment in self._loads:
            if 0 <= (inside := address - segment.address) < segment.size:
                return self._layout.bytes_at(segment.offset + inside, segment.size - inside)
        return memoryview(b"")

    def is_writable(self, address: int) -> bool:
        """Whether a variable may be there."""
        return any(x.flags & 2 and 0 <= address - x.address < x.memory for x in self._loads)

    def function_at(self, address: int) -> range | None:
        """The function around an address, if the unwinder knows it."""
        found = next(self.functions(range(address, address + 1)), None)
        return found if found and address in found else None

    def functions(self, span: range) -> Iterator[range]:
        """Those that the unwinder knows, and that overlap these addresses."""
        base, starts, frames = self._table
        for index in range(max(bisect_right(starts, span.start - base) - 1, 0), len(starts)):
            if (start := base + starts[index]) >= span.stop:
                break
            size = int.from_bytes(self.data(base + frames[index] + 12)[:4], "little")
            if start in self.span and start + size > span.start:
                yield range(start, min(start + size, self.span.stop))

    def windows(self, span: range, most: int, size: int = 1024) -> list[range]:
        """All of a span, or `most` bytes of it in pieces that start where functions do."""
        if len(span) <= most:
            return [span]
        base, starts, _ = self._table
        known = starts[: bisect_right(starts, span.stop - 1 - base)]
        count = most // size
        if len(known) < count:
            chosen = list(span[:: len(span) // count])
        else:
            chosen = [base + known[len(known) * step // count] for step in range(count)]
        ends = zip(chosen, [*chosen[1:], span.stop], strict=True)
        return [range(at, min(at + size, end)) for at, end in ends if at in span]

    def initialisers(self) -> list[int]:
        """The first of the functions that run when it is loaded."""
        tags = self._layout.tags
        arrays = [(s.address, s.size) for s in self._layout.sections if s.type == _SHT_INIT_ARRAY]
        if _DT_INIT_ARRAY in tags:
            arrays = [(tags[_DT_INIT_ARRAY], tags.get(_DT_INIT_ARRAYSZ, 0))]
        slots = [
            at for start, size in arrays for at in range(start, start + size, 8)[:_MAX_INITIALISERS]
        ]
        return [self.pointer(slot) for slot in slots]

    def pointer(self, slot: int) -> int:
        """The address in a slot. Some linkers write it only in the slot's relocation."""
        if stored := int.from_bytes(self.data(slot)[:8], "little"):
            return stored
        at = self._relocations.find(struct.pack("<QQ", slot, _RELATIVE))
        return int.from_bytes(self._relocations[at + 16 : at + 24], "little") if at >= 0 else 0

    def points_at(self, address: int) -> bool:
        """Whether its data holds this address, as a table of functions does."""
        wanted = struct.pack("<Q", address)
        data = (self.data(segment.address) for segment in self._loads if segment.flags & 2)
        return wanted in self._relocations or any(wanted in bytes(part) for part in data)

    def in_tables(self) -> list[int]:
        """The functions that its data points at: virtual ones, callbacks, a module's methods."""
        data = (self.data(x.address + -x.address % 8) for x in self._loads if x.flags & 2)
        words: set[int] = set()
        for part in (memoryview(self._relocations), *data):
            words.update(part[: min(len(part), _MAX_TABLES) // 8 * 8].cast("Q"))
        base, starts, _ = self._table
        return [base + start for start in starts if base + start in words]

    def has_ifunc(self) -> bool:
        """Whether the loader runs code of its own to choose among versions of a function."""
        tags, symbols = self._layout.tags, self.binary.section(".dynsym")
        lazy = self.data(tags.get(DT_JMPREL, 0))[: tags.get(DT_PLTRELSZ, 0)]
        if _IRELATIVE in bytes(lazy[8::24]) + self._relocations[8::24]:
            return True
        return bool(symbols and {info & 15 for info in symbols.data[4::24]} & {_IFUNC})

    @cached_property
    def own_slots(self) -> dict[int, int]:
        """The slots that the loader fills with one of its own exported functions."""
        layout, found = self._layout, {}
        for table, length in ((DT_RELA, DT_RELASZ), (DT_JMPREL, DT_PLTRELSZ)):
            count = layout.tags.get(length, 0) // 24
            rows = layout.table("Q4xI8x", layout.offset_of(table), count) if count else ()
            symbols = layout.offset_of(DT_SYMTAB) if count else 0
            for slot, symbol in rows:
                if symbol:
                    info, section, value = layout.record("4xBxHQ", symbols + 24 * symbol)
                    if section and info & 15 == _FUNCTION:
                        found[slot] = value
        return found

    @cached_property
    def _relocations(self) -> bytes:
        tags = self._layout.tags
        return bytes(self.data(tags.get(DT_RELA, 0))[: tags.get(DT_RELASZ, 0)])

    @cached_property
    def _table(self) -> tuple[int, Sequence[int], Sequence[int]]:
        """An address and, counted from it, each function's start and its frame description."""
        segment = self._layout.segment(_PT_EH_FRAME)
        header = self._layout.bytes_at(segment.offset, segment.size) if segment else b""
        if segment and header[:4] == _SORTED_TABLE and len(header) >= 20:
            rows = memoryview(header)[12:][: (len(header) - 12) // 8 * 8].cast("i")
            return segment.address, rows[::2], rows[1::2]
        section = self.binary.section(".eh_frame")  # a static program has no such table
        found, at = [], 0
        while section and at + 16 <= len(section.data):
            length, parent, start = struct.unpack_from("<IIi", section.data, at)
            if parent and length:
                found.append((at + 8 + start, at))
            at += 4 + length
        found.sort()
        return section.address if section else 0, [x for x, _ in found], [x for _, x in found]
