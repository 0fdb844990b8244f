"""A Mach-O image's symbols: the export trie, chained fixups and the symbol table."""

import contextlib
import os
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from hetval.binary.mapped import mapped
from hetval.model.binary import Contents, CorruptBinaryError, Kind, Section, Symbol, SymbolKind

N_STAB, N_PEXT, N_TYPE, N_EXT = 0xE0, 0x10, 0x0E, 0x01
N_WEAK_REF, N_WEAK_DEF = 0x40, 0x80
EXPORT_KIND, EXPORT_THREAD_LOCAL, EXPORT_WEAK, EXPORT_REEXPORT = 0x3, 0x1, 0x4, 0x8
S_TYPE, S_THREAD_LOCAL_VARIABLES, S_HAS_INSTRUCTIONS = 0xFF, 0x13, 0x8000_0400
SELF_ORDINAL, WEAK_LOOKUP_ORDINAL = 0, -3

# By <mach-o/fixup-chains.h>'s import format: layout, bits of ordinal, first bit of the name.
_IMPORT_FORMATS = {1: ("<I", 8, 9), 2: ("<I4x", 8, 9), 3: ("<Q8x", 16, 32)}
_MAX_NAMES = 256 << 20  # bytes of names in one table, which shares prefixes and could unfold


class SectionHeader(NamedTuple):
    """A section as its segment lists it."""

    name: str
    address: int
    size: int
    offset: int
    flags: int


@dataclass
class Image:
    """Where a slice's tables are, as its load commands say."""

    path: Path
    offset: int
    size: int
    order: str
    wide: bool
    kind: Kind
    two_level: bool
    base: int = 0
    libraries: list[str] = field(default_factory=list)  # an ordinal counts these from 1
    sections: list[SectionHeader] = field(default_factory=list)
    symbols: range = range(0)
    strings: range = range(0)
    trie: range | None = None
    fixups: range | None = None

    def span(self, offset: int, size: int) -> range:
        """A part of the slice, which must be there."""
        if size and offset + size > self.size:
            raise ValueError("a segment or table runs past the end of the file")
        return range(offset, offset + size)

    def read(self, span: range) -> memoryview:
        """The bytes of a span."""
        return mapped(self.path, self.offset + span.start, len(span))


@contextlib.contextmanager
def corruption(path: Path) -> Iterator[None]:
    """Report whatever contradicts the format as a corrupt file."""
    try:
        yield
    except (IndexError, struct.error) as error:
        raise CorruptBinaryError(path, "a header or table is cut off") from error
    except ValueError as error:
        raise CorruptBinaryError(path, str(error)) from error


class MachOContents(Contents):
    """The tables that dyld reads where they exist, and otherwise the symbol table."""

    def __init__(self, image: Image):
        self._image = image

    def imports(self) -> tuple[Symbol, ...]:
        image = self._image
        with corruption(image.path):
            if image.fixups:
                return tuple(dict.fromkeys(self._chained_imports(image.fixups)))
            return tuple(
                self._import(name, description >> 8, bool(description & N_WEAK_REF))
                for name, kind, _, description, value in self._global_symbols()
                if not kind & N_TYPE and not value  # with a value it is a common block
            )

    def exports(self) -> tuple[Symbol, ...]:
        image = self._image
        with corruption(image.path):
            if image.trie is not None:
                return tuple(self._trie_exports(bytes(image.read(image.trie))))
            return tuple(
                Symbol(
                    name,
                    kind=_kind_of(image.sections[section - 1]) if section else "object",
                    weak=bool(section and description & N_WEAK_DEF),
                    address=value,
                )
                for name, kind, section, description, value in self._global_symbols()
                if (kind & N_TYPE or value) and (image.kind == "object" or not kind & N_PEXT)
            )

    def section_names(self) -> tuple[str, ...]:
        return tuple(section.name for section in self._image.sections if section.offset)

    def section(self, name: str) -> Section | None:
        image = self._image
        for section in image.sections:
            if section.name == name and section.offset:
                with corruption(image.path):
                    data = image.read(image.span(section.offset, section.size))
                return Section(data, address=section.address)
        return None

    def _import(self, name: str, ordinal: int, weak: bool) -> Symbol:
        """Other ordinals than a library's mean the executable, or anything that is loaded."""
        libraries = self._image.libraries
        named = self._image.two_level and 0 < ordinal <= len(libraries)
        return Symbol(name, weak=weak, library=libraries[ordinal - 1] if named else "")

    def _global_symbols(self) -> Iterator[tuple[str, int, int, int, int]]:
        image = self._image
        names = _Names(bytes(image.read(image.strings)))
        layout = image.order + ("IBBHQ" if image.wide else "IBBHI")
        for name, kind, *rest in struct.iter_unpack(layout, image.read(image.symbols)):
            if kind & N_EXT and not kind & N_STAB:
                yield names.at(name), kind, rest[0], rest[1], rest[2]

    def _chained_imports(self, span: range) -> Iterator[Symbol]:
        data = bytes(self._image.read(span))
        start, strings, count, form, compressed = struct.unpack_from("<8x5I", data)
        if form not in _IMPORT_FORMATS or compressed:
            raise ValueError("its chained fixups have an unknown format")
        layout, bits, name_bit = _IMPORT_FORMATS[form]
        names = _Names(data[strings:])
        for index in range(count):
            (entry,) = struct.unpack_from(layout, data, start + index * struct.calcsize(layout))
            ordinal = entry & (1 << bits) - 1
            if ordinal > (1 << bits) - 16:
                ordinal -= 1 << bits
            # A weak lookup lets another library's copy of an inline function take its own's place.
            weak = bool(entry >> bits & 1) or ordinal == WEAK_LOOKUP_ORDINAL
            if ordinal != SELF_ORDINAL or not self._image.two_level:
                yield self._import(names.at(entry >> name_bit), ordinal, weak)

    def _trie_exports(self, trie: bytes) -> Iterator[Symbol]:
        pending = [(0, b"")] if trie else []
        seen: set[int] = set()
        unfolded = 0
        while pending:
            node, name = pending.pop()
            if node in seen:
                raise ValueError("its export trie has a loop")
            seen.add(node)
            size, position = _uleb(trie, node)
            if size:
                yield self._export(_c_name(name), trie, position)
            position += size + 1
            for _ in range(trie[position - 1]):
                end = _end_of_name(trie, position)
                longer = name + trie[position:end]
                child, position = _uleb(trie, end + 1)
                pending.append((child, longer))
                unfolded += len(longer)
                if unfolded > _MAX_NAMES:
                    raise ValueError("its exported names are longer than any real binary's")

    def _export(self, name: str, trie: bytes, position: int) -> Symbol:
        flags, position = _uleb(trie, position)
        weak = bool(flags & EXPORT_WEAK)
        if flags & EXPORT_REEXPORT:
            return Symbol(name, weak=weak)
        address = self._image.base + _uleb(trie, position)[0]
        sections = self._image.sections[:255]  # a symbol can name no more
        holder = next((s for s in sections if 0 <= address - s.address < s.size), None)
        kind = _kind_of(holder) if holder else "other"
        if flags & EXPORT_KIND == EXPORT_THREAD_LOCAL:
            kind = "tls"
        return Symbol(name, kind=kind, weak=weak, address=address)


class _Names:
    """A table of names that end in a zero byte."""

    def __init__(self, table: bytes):
        self._table, self._unfolded = table, 0

    def at(self, offset: int) -> str:
        end = _end_of_name(self._table, offset)
        self._unfolded += end - offset
        if self._unfolded > _MAX_NAMES:
            raise ValueError("its names are longer than any real binary's")
        return _c_name(self._table[offset:end])


def _end_of_name(table: bytes, start: int) -> int:
    end = table.find(b"\0", start)
    if end < 0:
        raise ValueError("a name has no end")
    return end


def _c_name(name: bytes) -> str:
    return os.fsdecode(name.removeprefix(b"_"))


def _kind_of(section: SectionHeader) -> SymbolKind:
    if section.flags & S_TYPE == S_THREAD_LOCAL_VARIABLES:
        return "tls"
    return "function" if section.flags & S_HAS_INSTRUCTIONS else "object"


def _uleb(data: bytes, position: int) -> tuple[int, int]:
    """A number in LEB128, and the position after it."""
    value = 0
    for index in range(10):
        byte = data[position + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, position + index + 1
    raise ValueError("a number has no end")
