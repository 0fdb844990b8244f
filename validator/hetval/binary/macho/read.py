"""Mach-O files, thin and fat, after Apple's <mach-o/loader.h> and <mach-o/fat.h>."""

import struct
from collections.abc import Iterator
from pathlib import Path

from hetval.binary import magic
from hetval.binary.macho.tables import Image, MachOContents, SectionHeader, corruption
from hetval.binary.mapped import c_string, mapped
from hetval.model.binary import Binary, Kind

_FAT_ENTRY = {magic.FAT: struct.Struct(">8xII4x"), magic.FAT_64: struct.Struct(">8xQQ8x")}
_FIRST_JAVA_VERSION = 45  # a class file has the same magic, then its version for a count

_MACHINES = {7: "i386", 0x100_0007: "x86_64", 0x100_000C: "arm64", 18: "ppc", 0x100_0012: "ppc64"}
_KINDS: dict[int, Kind] = {1: "object", 2: "executable", 6: "library", 8: "library", 10: "debug"}
MH_BINDATLOAD, MH_TWOLEVEL = 0x8, 0x80

LC_SEGMENT, LC_SYMTAB, LC_LOAD_DYLIB, LC_ID_DYLIB, LC_SEGMENT_64 = 0x1, 0x2, 0xC, 0xD, 0x19
LC_LOAD_WEAK_DYLIB, LC_RPATH, LC_REEXPORT_DYLIB, LC_LAZY_LOAD_DYLIB = 0x18, 0x1C, 0x1F, 0x20
LC_DYLD_INFO, LC_LOAD_UPWARD_DYLIB = 0x22, 0x23
LC_DYLD_EXPORTS_TRIE, LC_DYLD_CHAINED_FIXUPS = 0x33, 0x34
LC_REQ_DYLD = 0x8000_0000
_LOADS = (
    LC_LOAD_DYLIB,
    LC_LOAD_WEAK_DYLIB,
    LC_REEXPORT_DYLIB,
    LC_LAZY_LOAD_DYLIB,
    LC_LOAD_UPWARD_DYLIB,
)
# Since macOS 15 a load command may carry flags, and marks that in its time stamp.
DYLIB_USE_MARKER, DYLIB_USE_WEAK_LINK, DYLIB_USE_REEXPORT = 0x1A741800, 0x1, 0x2
_MAX_COMMANDS = 20_000


def slices(path: Path) -> Iterator[tuple[int, int, bool]]:
    """A fat file's slices: offset, size, and whether it is an archive. A Java class has none."""
    data = mapped(path)
    with corruption(path):
        start, count = struct.unpack_from(">4sI", data)
        entry = _FAT_ENTRY[start]
        for index in range(count if count < _FIRST_JAVA_VERSION else 0):
            offset, size = entry.unpack_from(data, 8 + index * entry.size)
            if offset + size > len(data):
                raise ValueError("a slice runs past the end of the file")
            yield offset, size, data[offset : offset + len(magic.ARCHIVE)] == magic.ARCHIVE


def read_macho(path: Path, offset: int = 0, size: int | None = None, member: str = "") -> Binary:
    """The image in a thin file, a slice or an archive's member."""
    data = mapped(path, offset, size)
    with corruption(path):
        if bytes(data[:4]) not in magic.MACHO:
            raise ValueError("a slice is not Mach-O")
        order, wide = magic.MACHO[bytes(data[:4])]
        cpu, file_type, count, flags = struct.unpack_from(order + "4xI4xII4xI", data)
        if count > _MAX_COMMANDS:
            raise ValueError("it has more load commands than any real binary")
        kind = _KINDS.get(file_type, "other")
        image = Image(path, offset, len(data), order, wide, kind, bool(flags & MH_TWOLEVEL))
        names: dict[int, list[str]] = {}
        position = 32 if wide else 28
        for _ in range(count):
            command, length = struct.unpack_from(order + "II", data, position)
            if length < 8 or position + length > len(data):
                raise ValueError("a load command runs past the end of the file")
            _read_command(image, command & ~LC_REQ_DYLD, data[position : position + length], names)
            position += length
    return Binary(
        path=path,
        format="macho",
        kind=kind,
        machine=_MACHINES.get(cpu, f"machine {cpu}"),
        contents=MachOContents(image),
        member=member,
        soname=names.get(LC_ID_DYLIB, [""])[0],
        needed=tuple(image.libraries),
        optional=frozenset(names.get(LC_LOAD_WEAK_DYLIB, ())),
        reexports=tuple(names.get(LC_REEXPORT_DYLIB, ())),
        rpath=tuple(names.get(LC_RPATH, ())),
        flat=not flags & MH_TWOLEVEL,
        binds_now=bool(flags & MH_BINDATLOAD or image.fixups),  # chained fixups are never lazy
    )


def _read_command(
    image: Image, command: int, data: memoryview, names: dict[int, list[str]]
) -> None:
    def fields(layout: str) -> tuple[int, ...]:
        return struct.unpack_from(image.order + layout, data, 8)

    if command in (*_LOADS, LC_ID_DYLIB, LC_RPATH):
        name = c_string(data[fields("I")[0] :])
        names.setdefault(command, []).append(name)
        if command in _LOADS:
            image.libraries.append(name)
            flags = fields("16xI")[0] if fields("II") == (28, DYLIB_USE_MARKER) else 0
            if flags & DYLIB_USE_WEAK_LINK:
                names.setdefault(LC_LOAD_WEAK_DYLIB, []).append(name)
            if flags & DYLIB_USE_REEXPORT:
                names.setdefault(LC_REEXPORT_DYLIB, []).append(name)
    elif command in (LC_SEGMENT, LC_SEGMENT_64):
        _read_segment(image, data, command == LC_SEGMENT_64)
    elif command == LC_SYMTAB:
        symbols, count, strings, size = fields("IIII")
        image.symbols = image.span(symbols, count * (16 if image.wide else 12))
        image.strings = image.span(strings, size)
    elif command == LC_DYLD_INFO:
        image.trie = image.span(*fields("32xII"))
    elif command == LC_DYLD_EXPORTS_TRIE:
        image.trie = image.span(*fields("II"))
    elif command == LC_DYLD_CHAINED_FIXUPS:
        image.fixups = image.span(*fields("II"))


def _read_segment(image: Image, data: memoryview, wide: bool) -> None:
    segment = struct.Struct(image.order + ("24xQ8xQQ8xI4x" if wide else "24xI4xII8xI4x"))
    section = struct.Struct(image.order + ("16s16xQQI12xI12x" if wide else "16s16xIII12xI8x"))
    address, offset, size, count = segment.unpack_from(data)
    image.span(offset, size)
    if size and not offset:
        image.base = address
    for index in range(count):
        name, *rest = section.unpack_from(data, segment.size + index * section.size)
        image.sections.append(SectionHeader(c_string(name), *rest))
