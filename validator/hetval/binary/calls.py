"""Find the instructions that call a function, directly or through the GOT. x86-64 ELF only.

The linker's symbol table is read here too, for what the dynamic one leaves out.
"""

import re
import struct
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from hetval.binary.mapped import c_string
from hetval.model.binary import Binary
from hetval.model.types import Language

_DIRECT, _THROUGH_SLOT = re.compile(rb"[\xe8\xe9]"), re.compile(rb"\xff[\x15\x25]")
_STUBS = {".plt": 16, ".plt.sec": 16, ".plt.got": 8}  # and the size of each stub
_SYMBOL = struct.Struct("<IB3xQQ")  # name, type, value, size
_FUNCTION, _FILE = 2, 4
_FORTRAN = re.compile(r"(?i)\.(f|for|ftn|fpp|f77|f9[05]|f0[38]|f18)$")
_SOURCE = re.compile(rf"{_FORTRAN.pattern}|\.(c|cc|cpp|cxx|cu)$")
_START_FILE = re.compile(r"(crtstuff|init|elf-init|abi-note|static-reloc|crtfastmath)\.c")
_LEAD = 40  # bytes before a call in which its arguments are set up
# `lea REGISTER, [rip+X]`, or `mov REGISTER, X` in code that is not position-independent.
_ADDRESS = re.compile(
    rb"(?s)(?=(?:(?P<relative>[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d])|[\xb8-\xbf])(....))"
)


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


def call_sites(binary: Binary, address: int) -> list[int]:
    """The addresses of the calls and tail calls to `address`."""
    return _sites(binary, {address}, lambda _, value: value == address)


def calls_to_imports(binary: Binary, names: Collection[str]) -> list[int]:
    """The addresses of the calls and tail calls to functions of other libraries."""
    table = binary.section(".dynstr")
    if not table or not can_read(binary):
        return []
    return _sites(binary, set(), lambda name, _: c_string(table.data[name:][:256]) in names)


def lead_up(binary: Binary, site: int) -> bytes:
    """The code just before a call."""
    text = binary.section(".text")
    assert text  # it holds the call
    return bytes(text.data[: site - text.address][-_LEAD:])


def constants_before(binary: Binary, site: int) -> list[bytes]:
    """The read-only data whose addresses are loaded just before a call, the last one first."""
    code, data = lead_up(binary, site), binary.section(".rodata")
    found = []
    for match in _ADDRESS.finditer(code) if data else ():
        address = int.from_bytes(match[2], "little", signed=True)
        address += site - len(code) + match.end(2) if match["relative"] else 0
        if data and 0 <= address - data.address < len(data.data):
            found.append(bytes(data.data[address - data.address :][:256]))
    return found[::-1]


def _linker_symbols(binary: Binary, kind: int) -> Iterator[tuple[str, int, int]]:
    names = (
        binary.section(".strtab") if binary.machine in ("x86_64", "aarch64", "ppc64le") else None
    )
    for name, info, value, size in _rows(binary, ".symtab", _SYMBOL) if names else ():
        if names and info & 15 == kind:
            yield c_string(names.data[name:][:256]), value, size


def _sites(binary: Binary, entries: set[int], is_wanted: Callable[[int, int], bool]) -> list[int]:
    """`is_wanted` is given a dynamic symbol's place in the string table, and its value."""
    symbols = enumerate(_rows(binary, ".dynsym", _SYMBOL))
    wanted = {index for index, (name, _, value, _) in symbols if index and is_wanted(name, value)}
    slots = {
        slot
        for table in (".rela.plt", ".rela.dyn")
        for slot, symbol in (_rows(binary, table, struct.Struct("<Q4xI8x")) if wanted else ())
        if symbol in wanted
    }
    entries = entries | {
        site - site % size
        for section, size in _STUBS.items()
        for site in _branches(binary, section, _THROUGH_SLOT, slots)
    }
    direct = _branches(binary, ".text", _DIRECT, entries)
    return [*direct, *_branches(binary, ".text", _THROUGH_SLOT, slots)]


def _rows(binary: Binary, name: str, row: struct.Struct) -> Iterator[tuple[int, ...]]:
    if section := binary.section(name):
        yield from row.iter_unpack(section.data[: len(section.data) // row.size * row.size])


def _branches(binary: Binary, name: str, opcode: re.Pattern[bytes], to: set[int]) -> Iterator[int]:
    section = binary.section(name)
    if not section or not to:
        return
    for match in opcode.finditer(section.data):
        end = match.end() + 4
        distance = int.from_bytes(section.data[match.end() : end], "little", signed=True)
        if section.address + end + distance in to:
            yield section.address + match.start()
