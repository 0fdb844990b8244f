"""What entries keep in other sections: file names, and where arguments and variables live."""

import struct
from typing import Literal

from hetval.binary.dwarf import attribute as At
from hetval.binary.dwarf import form as Form
from hetval.binary.dwarf.abbreviations import Shape, compiled, sleb, string, uleb
from hetval.binary.dwarf.entries import Entry, Unit

OP_ADDR, OP_DEREF, OP_REG0, OP_BREG0, OP_REGX, OP_FBREG, OP_ADDRX = 3, 6, 80, 112, 144, 145, 161
_AS_ON_WINDOWS = (bytes([OP_REG0 + 2]), bytes([OP_FBREG, 0]))
_PATH, _DIRECTORY = 1, 2
# The operands of each kind of DWARF 5 location list entry: addresses and LEB128 numbers.
_BOUNDED = {2: "LL", 3: "LL", 4: "LL", 5: "", 7: "AA", 8: "AL"}
_UNBOUNDED = {1: "L", 6: "A", 9: "LL"}


def file_names(unit: Unit) -> list[str]:
    """The paths that a unit's `decl_file` attributes index."""
    at = unit.root.value(At.STMT_LIST)
    data, shape = unit.debug.sections["line"], unit.shape
    if at is None or not data:
        return []
    wide = bytes(data[at : at + 4]) == b"\xff" * 4  # the assembler chooses this by itself
    at, shape = at + (12 if wide else 4), shape._replace(offset="Q" if wide else "I")
    (version,) = struct.unpack_from(shape.order + "H", data, at)
    at += 2 + (2 if version >= 5 else 0) + struct.calcsize(shape.offset) + (version >= 4) + 4
    at += data[at]  # the lengths of the standard opcodes
    if version >= 5:
        folders, at = _described_paths(unit, shape, at)
        files, _ = _described_paths(unit, shape, at)
    else:
        folders, files = [("", 0)], [("", 0)]
        while data[at]:
            name, at = string(data, at)
            folders.append((name, 0))
        at += 1
        while data[at]:
            name, at = string(data, at)
            folder, at = uleb(data, at)
            files.append((name, folder))
            at = uleb(data, uleb(data, at)[1])[1]
    return [_joined(folders[folder][0], name) for name, folder in files]


def _joined(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder and not name.startswith("/") else name


def _described_paths(unit: Unit, shape: Shape, at: int) -> tuple[list[tuple[str, int]], int]:
    """The table's fields are described as an abbreviation's attributes are."""
    data, start, at = unit.debug.sections["line"], at + 1, at + 1
    for _ in range(2 * data[start - 1]):
        at = uleb(data, at)[1]
    layout = compiled(shape)(b"\0\0%b\0\0" % bytes(data[start:at]))
    count, at = uleb(data, at)
    paths, folder = [], layout.columns.get(_DIRECTORY)
    for _ in range(count):
        row, at = layout.read(data, at)
        name = unit.text(layout.forms[_PATH], row[layout.columns[_PATH]])
        paths.append((name, 0 if folder is None else row[folder]))
    return paths, at


def static_address(variable: Entry) -> int | None:
    """Where a variable or a common block is, unless it is local or thread-local."""
    code, unit = variable.expression(At.LOCATION), variable.unit
    if len(code) == 1 + unit.word and code[0] == OP_ADDR:
        return int(struct.unpack_from(unit.shape.order + unit.shape.address, code, 1)[0])
    if code and code[0] == OP_ADDRX and uleb(code, 1)[1] == len(code):
        return unit.indexed("addr", At.ADDR_BASE, unit.shape.address, uleb(code, 1)[0])
    return None


def first_location(parameter: Entry) -> bytes:
    """The expression for where a parameter is when its function starts, if that is recorded."""
    at, unit = parameter.value(At.LOCATION), parameter.unit
    if not isinstance(at, int):
        return bytes(parameter.expression(At.LOCATION))
    shape, width = unit.shape, unit.word
    if shape.version < 5:
        data = unit.debug.sections["loc"]
        if bytes(data[at : at + width]) == b"\xff" * width:  # a new base address
            at += 2 * width
        if not any(data[at : at + 2 * width + 2]):
            return b""
        (size,) = struct.unpack_from(shape.order + "H", data, at + 2 * width)
        return bytes(data[at + 2 * width + 2 :][:size])
    if parameter.forms[At.LOCATION] == Form.LOCLISTX:
        at = unit.indexed("loclists", At.LOCLISTS_BASE, shape.offset, at)
        at += unit.root.value(At.LOCLISTS_BASE)
    data = unit.debug.sections["loclists"]
    while kind := data[at]:
        at += 1
        for operand in _BOUNDED[kind] if kind in _BOUNDED else _UNBOUNDED[kind]:
            at = at + width if operand == "A" else uleb(data, at)[1]
        if kind in _BOUNDED:
            size, at = uleb(data, at)
            return bytes(data[at : at + size])
    return b""


def fortran_passing(parameter: Entry) -> Literal["value", "reference"] | None:
    """How a dummy argument arrives. Its type does not say, but its location does."""
    code = first_location(parameter)
    if not code:
        return None
    if OP_REG0 <= code[0] < OP_BREG0 or code[0] == OP_REGX:
        return "value"
    if OP_BREG0 <= code[0] < OP_REGX and code[1:] == b"\0":
        return "reference"
    if code[0] == OP_FBREG:
        rest = code[sleb(code, 1)[1] :]
        return "value" if not rest else "reference" if rest[0] == OP_DEREF else None
    return None


def arrives_as_on_windows(first_parameter: Entry) -> bool:
    """Whether an x86-64 function's first integer is in rcx or in the space kept for rcx.

    GCC records `ms_abi` in no other way.
    """
    return first_location(first_parameter) in _AS_ON_WINDOWS
