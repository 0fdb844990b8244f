"""Read an ELF file as the loader does: from its segments, which no tool can strip."""

import os
from collections.abc import Iterator
from pathlib import Path

from hetval.binary.elf.layout import (
    ET_DYN,
    ET_EXEC,
    ET_REL,
    MACHINES,
    MAX_NAME,
    PT_GNU_STACK,
    PT_INTERP,
    PT_TLS,
    Layout,
)
from hetval.binary.elf.tables import DT_SYMTAB, ElfContents, Version
from hetval.binary.gpu.bundle import read_code_object
from hetval.binary.mapped import Stamp, c_string, mapped
from hetval.model.binary import Binary, Kind, ThreadData

DT_NEEDED, DT_SONAME, DT_RPATH, DT_DEBUG, DT_BIND_NOW = 1, 14, 15, 21, 24
DT_RUNPATH, DT_FLAGS, DT_FLAGS_1 = 29, 30, 0x6FFFFFFB
DT_VERDEF, DT_VERNEED, DT_AUXILIARY, DT_FILTER = 0x6FFFFFFC, 0x6FFFFFFE, 0x7FFFFFFD, 0x7FFFFFFF
DF_BIND_NOW, DF_1_NOW, DF_1_NOOPEN, DF_1_NODEFLIB, DF_1_PIE = 0x8, 0x1, 0x40, 0x800, 0x8000000
PF_X, EM_AMDGPU = 1, 224
VER_FLG_BASE, VER_FLG_WEAK = 1, 2
MAX_HEADER_NAMES = 20_000  # needed libraries and symbol versions together


def read_elf(
    path: Path,
    offset: int = 0,
    size: int | None = None,
    member: str = "",
    stamp: Stamp | None = None,
) -> Binary:
    """The ELF image in a file, or in `size` bytes from `offset` of an archive."""
    layout = Layout(path, offset, size, stamp)
    is_gpu_code = layout.machine == EM_AMDGPU and layout.wide
    if layout.type == ET_REL and not is_gpu_code:  # nothing loads it
        contents = ElfContents(layout, {}, False)
        return Binary(path, "elf", "object", layout.machine_name, contents, member)
    with layout.opened():
        if is_gpu_code:
            return read_code_object(path, mapped(path, offset, size), member)
        return _binary(layout, member)


def _kind(layout: Layout) -> Kind:
    if layout.is_debug_file:
        return "debug"
    if layout.type == ET_DYN:
        # Older linkers don't set the flag, but give only executables a slot for the debugger.
        if layout.tags.get(DT_FLAGS_1, 0) & DF_1_PIE or DT_DEBUG in layout.tags:
            return "executable"
        if DT_SYMTAB not in layout.tags and layout.machine_name in MACHINES.values():
            raise ValueError("it is a shared library without dynamic symbols")
        return "library"
    return "executable" if layout.type == ET_EXEC else "other"


def _binary(layout: Layout, member: str) -> Binary:
    kind, tags, names = _kind(layout), layout.tags, _HeaderNames(layout)
    versions = {index: Version(names.at(name)) for index, name in _defined_versions(layout)}
    defined = frozenset(version.name for version in versions.values())
    required: dict[str, list[str]] = {}
    for index, library, name, weak in _needed_versions(layout, names):
        versions[index] = version = Version(names.at(name), library)
        if not weak:
            required.setdefault(library, []).append(version.name)
    flags, flags_1 = tags.get(DT_FLAGS, 0), tags.get(DT_FLAGS_1, 0)
    tls = layout.segment(PT_TLS)
    return Binary(
        path=layout.path,
        format="elf",
        kind=kind,
        machine=layout.machine_name,
        contents=ElfContents(layout, versions, kind == "executable"),
        member=member,
        soname=names.at(tags[DT_SONAME]) if DT_SONAME in tags else "",
        needed=names.of(DT_NEEDED, DT_FILTER, DT_AUXILIARY),
        optional=frozenset(names.of(DT_AUXILIARY)),
        rpath=names.folders(DT_RPATH),
        runpath=names.folders(DT_RUNPATH),
        interpreter="" if kind == "debug" else _interpreter(layout),
        binds_now=bool(DT_BIND_NOW in tags or flags & DF_BIND_NOW or flags_1 & DF_1_NOW),
        default_paths=not flags_1 & DF_1_NODEFLIB,
        refuses_dlopen=bool(flags_1 & DF_1_NOOPEN),
        executable_stack=_wants_executable_stack(layout),
        tls=ThreadData(tls.memory, tls.alignment) if tls else ThreadData(),
        versions_defined=defined,
        versions_needed={library: tuple(wanted) for library, wanted in required.items()},
    )


def _wants_executable_stack(layout: Layout) -> bool:
    """On x86, glibc takes a file that doesn't say for one that does (sysdeps/*/stackinfo.h)."""
    stack = layout.segment(PT_GNU_STACK)
    return bool(stack.flags & PF_X) if stack else layout.machine_name in ("x86_64", "i386")


def _interpreter(layout: Layout) -> str:
    segment = layout.segment(PT_INTERP)
    return c_string(layout.bytes_at(segment.offset, segment.size)) if segment else ""


class _HeaderNames:
    """The few dynamic strings that the header needs, without decoding the whole table."""

    def __init__(self, layout: Layout):
        self._layout = layout
        self._count = self._length = 0
        self._table: memoryview | None = None

    def at(self, offset: int) -> str:
        if self._table is None:
            self._table = self._layout.dynamic_names()
        for window in (128, MAX_NAME):
            name, ended, _ = self._table[offset : offset + window].tobytes().partition(b"\0")
            if ended:
                self._count += 1
                self._length += len(name)
                if self._count > MAX_HEADER_NAMES or self._length > 2 * MAX_NAME:
                    raise ValueError("it names more libraries and versions than any real binary")
                return os.fsdecode(name)
        raise ValueError("a name has no end")

    def of(self, *tags: int) -> tuple[str, ...]:
        return tuple([self.at(value) for tag, value in self._layout.dynamic if tag in tags])

    def folders(self, tag: int) -> tuple[str, ...]:
        tags = self._layout.tags
        return tuple(self.at(tags[tag]).split(":")) if tag in tags else ()


def _chain(layout: Layout, fields: str, offset: int) -> Iterator[tuple[int, tuple[int, ...]]]:
    """Records whose last field is the distance to the next."""
    for _ in range(MAX_HEADER_NAMES):
        record = layout.record(fields, offset)
        yield offset, record
        if not record[-1]:
            return
        offset += record[-1]
    raise ValueError("its list of symbol versions has no end")


def _defined_versions(layout: Layout) -> Iterator[tuple[int, int]]:
    """Each version's index and name."""
    if DT_VERDEF in layout.tags:
        for offset, record in _chain(layout, "HHHHIII", layout.offset_of(DT_VERDEF)):
            _, flags, index, _, _, names, _ = record
            if not flags & VER_FLG_BASE:
                yield index, layout.record("I", offset + names)[0]


def _needed_versions(layout: Layout, names: _HeaderNames) -> Iterator[tuple[int, str, int, bool]]:
    """Each version's index, library and name, and whether it is optional."""
    if DT_VERNEED in layout.tags:
        for offset, record in _chain(layout, "HHIII", layout.offset_of(DT_VERNEED)):
            library, first = names.at(record[2]), record[3]
            for _, (_, flags, index, name, _) in _chain(layout, "IHHII", offset + first):
                yield index & 0x7FFF, library, name, bool(flags & VER_FLG_WEAK)
