"""Find the instructions that call a function, directly or through the GOT. x86-64 ELF only.

The linker's symbol table is read here too, for what the dynamic one leaves out.
"""

import re
import struct
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from hetval import patterns
from hetval.binary.mapped import c_string
from hetval.model.binary import Binary
from hetval.model.types import Language

_DIRECT, _THROUGH_SLOT = patterns.lazy(rb"[\xe8\xe9]"), patterns.lazy(rb"\xff[\x15\x25]")
_LOADS_ADDRESS = patterns.lazy(rb"[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]")  # lea
_SORTED_TABLE = b"\x01\x1b\x03\x3b"  # the version and encodings that linkers give .eh_frame_hdr
_STUBS = {".plt": 16, ".plt.sec": 16, ".plt.got": 8}  # and the size of each stub
_SYMBOL = struct.Struct("<IB3xQQ")  # name, type, value, size
_FUNCTION, _FILE = 2, 4
_FORTRAN = patterns.lazy(r"(?i)\.(f|for|ftn|fpp|f77|f9[05]|f0[38]|f18)$")
_SOURCE = patterns.lazy(rf"{_FORTRAN.pattern}|\.(c|cc|cpp|cxx|cu)$")
_START_FILE = patterns.lazy(r"(crtstuff|init|elf-init|abi-note|static-reloc|crtfastmath)\.c")


class Function(NamedTuple):
    """A function in the linker's symbol table, exported or not."""

    name: str
    address: int
    size: int


def can_read(binary: Binary) -> bool:
    """Whether its calls can be found."""
    is_linked = binary.kind in ("library", "executable")
    return is_linked and (binary.format, binary.machine) == ("elf", "x86_64")


def functions(binary: Binary) -> list[Function]:
    """What the linker's symbol table says that it defines. A stripped binary has none."""
    return [Function(*row) for row in _linker_symbols(binary, _FUNCTION) if row[1]]


def source_languages(binary: Binary) -> set[Language]:
    """Those of the source files that the same table lists. C stands for C++ and CUDA too."""
    names = (name for name, _, _ in _linker_symbols(binary, _FILE) if not _START_FILE.match(name))
    return {"fortran" if _FORTRAN.search(name) else "c" for name in names if _SOURCE.search(name)}


def functions_naming(binary: Binary, addresses: Collection[int]) -> set[int]:
    """Where the functions start that load these addresses. Even a stripped binary lists them."""
    table = binary.section(".eh_frame_hdr")
    if not table or table.data[:4] != _SORTED_TABLE:
        return set()
    rows = struct.iter_unpack("<i4x", table.data[12:][: (len(table.data) - 12) // 8 * 8])
    starts = [table.address + offset for (offset,) in rows]
    sites = _branches(binary, ".text", _LOADS_ADDRESS, dict.fromkeys(addresses, 0))
    return {starts[at - 1] for site, _ in sites if (at := bisect_right(starts, site))}


def call_sites(binary: Binary, *addresses: int) -> list[int]:
    """The addresses of the calls and tail calls to any of these."""
    return list(_sites(binary, dict.fromkeys(addresses, 0), lambda _, value: value in addresses))


def calls_to_imports(binary: Binary, names: Collection[str]) -> dict[int, str]:
    """The same for functions of other libraries, with the one that each calls."""
    table = binary.section(".dynstr")
    if not table or not can_read(binary):
        return {}
    sites = _sites(binary, {}, lambda name, _: c_string(table.data[name:][:256]) in names)
    return {site: c_string(table.data[name:][:256]) for site, name in sites.items()}


def _linker_symbols(binary: Binary, kind: int) -> Iterator[tuple[str, int, int]]:
    names = (
        binary.section(".strtab") if binary.machine in ("x86_64", "aarch64", "ppc64le") else None
    )
    for name, info, value, size in _rows(binary, ".symtab", _SYMBOL) if names else ():
        if names and info & 15 == kind:
            yield c_string(names.data[name:][:256]), value, size


def _sites(
    binary: Binary, entries: dict[int, int], is_wanted: Callable[[int, int], bool]
) -> dict[int, int]:
    """A dynamic symbol is known by its name's offset. `is_wanted` also gets its value."""
    symbols = enumerate(_rows(binary, ".dynsym", _SYMBOL))
    wanted = {at: name for at, (name, _, value, _) in symbols if at and is_wanted(name, value)}
    slots = {
        slot: wanted[symbol]
        for table in (".rela.plt", ".rela.dyn")
        for slot, symbol in (_rows(binary, table, struct.Struct("<Q4xI8x")) if wanted else ())
        if symbol in wanted
    }
    entries = entries | {
        site - site % size: name
        for section, size in _STUBS.items()
        for site, name in _branches(binary, section, _THROUGH_SLOT, slots)
    }
    direct = _branches(binary, ".text", _DIRECT, entries)
    return dict([*direct, *_branches(binary, ".text", _THROUGH_SLOT, slots)])


def _rows(binary: Binary, name: str, row: struct.Struct) -> Iterator[tuple[int, ...]]:
    if section := binary.section(name):
        yield from row.iter_unpack(section.data[: len(section.data) // row.size * row.size])


def _branches(
    binary: Binary, name: str, opcode: re.Pattern[bytes], to: dict[int, int]
) -> Iterator[tuple[int, int]]:
    section = binary.section(name)
    if not section or not to:
        return
    for match in opcode.finditer(section.data):
        end = match.end() + 4
        distance = int.from_bytes(section.data[match.end() : end], "little", signed=True)
        if (goal := section.address + end + distance) in to:
            yield section.address + match.start(), to[goal]
