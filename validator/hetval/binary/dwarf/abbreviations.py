"""Abbreviations, each compiled once into a plan for reading or skipping its entries."""

import functools
import re
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from hetval import patterns
from hetval.binary.dwarf import attribute as At
from hetval.binary.dwarf import form as Form
from hetval.binary.dwarf import tag as Tag

Bytes = bytes | bytearray | memoryview
Decoder = Callable[[Bytes, int], tuple[Any, int]]

_LEB = rb"[\x80-\xff]*+[\x00-\x7f]"
_NONZERO = rb"(?:[\x01-\x7f]|[\x80-\xff]++[\x00-\x7f])"
_ATTRIBUTE = rb"%b(?:\x21%b|%b)" % (_NONZERO, _LEB, _LEB)
# Only a constant can put a zero among the attributes, so most need not be told apart.
_ATTRIBUTES = rb"[^\0]{0,400}+\0\0(?!\0)|(?:%b){0,200}+\0\0" % _ATTRIBUTE
# The last alternative swallows all that follows a table.
_ABBREVIATION = patterns.lazy(rb"(%b)(%b[\0\1](?:%b))|(?s:.*)" % (_NONZERO, _LEB, _ATTRIBUTES))
_ended = re.compile(rb"([^\0]{0,1000000}+)\0").match
MOST_KEPT = 1 << 15


class Shape(NamedTuple):
    """What the sizes of a unit's values depend on, as `struct` spells them."""

    order: str
    address: str
    offset: str
    version: int


def uleb(data: Bytes, at: int) -> tuple[int, int]:
    """An unsigned LEB128 number, and where it ends."""
    value = data[at]
    if value < 0x80:
        return value, at + 1
    value &= 0x7F
    for length in range(1, 20):
        byte = data[at + length]
        value |= (byte & 0x7F) << 7 * length
        if byte < 0x80:
            return value, at + length + 1
    raise ValueError("a number has no end")


def sleb(data: Bytes, at: int) -> tuple[int, int]:
    """A signed LEB128 number, and where it ends."""
    value, end = uleb(data, at)
    return (value - (1 << 7 * (end - at)) if data[end - 1] & 0x40 else value), end


def string(data: Bytes, at: int) -> tuple[str, int]:
    """A string that a zero ends, and the place after it."""
    match = _ended(data, at)
    if not match:
        raise ValueError("a name has no end")
    return match[1].decode("utf-8", "surrogateescape"), match.end()


def _fixed(layout: str) -> Decoder:
    unpack, size = struct.Struct(layout).unpack_from, struct.calcsize(layout)
    return lambda data, at: (unpack(data, at)[0], at + size)


def _block(length: Decoder) -> Decoder:
    def read(data: Bytes, at: int) -> tuple[Bytes, int]:
        size, at = length(data, at)
        return data[at : at + size], at + size

    return read


def _expression(data: Bytes, at: int) -> tuple[Bytes, int]:
    size, at = (data[at], at + 1) if data[at] < 0x80 else uleb(data, at)
    return data[at : at + size], at + size


@functools.cache
def _forms(shape: Shape) -> dict[int, str | Decoder]:
    """For each form, its `struct` code, or a decoder if it has none."""
    order = shape.order

    def three_bytes(data: Bytes, at: int) -> tuple[int, int]:
        return int.from_bytes(data[at : at + 3], "little" if order == "<" else "big"), at + 3

    groups: list[tuple[str | Decoder, tuple[int, ...]]] = [
        ("B", (0x0B, 0x0C, 0x11, 0x25, 0x29)),
        ("H", (0x05, 0x12, 0x26, 0x2A)),
        (three_bytes, (0x27, 0x2B)),
        ("I", (0x06, 0x13, 0x1C, 0x28, 0x2C)),
        ("Q", (0x07, 0x14, 0x20, 0x24)),
        ("16s", (0x1E,)),
        (shape.address, (0x01,)),
        (shape.offset, (0x0E, 0x17, 0x1D, 0x1F, 0x1F20, 0x1F21)),
        (shape.offset if shape.version > 2 else shape.address, (Form.REF_ADDR,)),
        (uleb, (0x0F, 0x15, 0x1A, 0x1B, 0x22, 0x23, 0x1F01, 0x1F02)),
        (sleb, (0x0D,)),
        (string, (0x08,)),
        (_expression, (0x09, 0x18)),
        (_block(_fixed("B")), (0x0A,)),
        (_block(_fixed(order + "H")), (0x03,)),
        (_block(_fixed(order + "I")), (0x04,)),
    ]
    return {form: how for how, forms in groups for form in forms}


class Abbreviation:
    """The layout of the entries that share it. Runs of fixed-size values are read at once.

    An entry is read as a row: its constants, then its values in the order of the file.
    """

    def __init__(self, text: bytes, shape: Shape):
        self.tag, at = uleb(text, 0)
        self.has_children = text[at]
        self.is_scope = self.has_children and self.tag in Tag.SCOPES
        self.forms: dict[int, int] = {}
        constants, stored = {}, []
        at += 1
        while name := text[at]:
            form, at = text[at + 1], at + 2
            if (name | form) > 0x7F:
                name, at = uleb(text, at - 2)
                form, at = uleb(text, at)
            self.forms[name] = form
            if form == Form.IMPLICIT_CONST:
                constants[name], at = sleb(text, at)
            elif form == Form.FLAG_PRESENT:
                constants[name] = 1
            else:
                stored.append((name, form))
        self.constants: tuple[Any, ...] = tuple(constants.values())
        self._plan([form for _, form in stored], shape)
        names = [*constants, *(name for name, _ in stored)]
        self.columns = {name: column for column, name in enumerate(names)}
        self.numbers = self._columns_of(Form.CONSTANTS)
        self.references = self._columns_of(Form.LOCAL_REFERENCES)
        self.completes = At.ABSTRACT_ORIGIN in self.forms or At.SPECIFICATION in self.forms
        # GCC ends an entry with the place of the next, which spares us its children.
        self.sibling = None
        if stored[-1:] == [(At.SIBLING, Form.REF4)]:
            self.sibling = _struct(shape.order + "I").unpack_from

    def _plan(self, forms: list[int], shape: Shape) -> None:
        """Each step is a run of fixed-size values and one that is not. A last run follows."""
        steps, run, known = [], shape.order, _forms(shape)
        for form in forms:
            if (how := known.get(form)) is None:
                raise ValueError(f"it uses the unknown form {form:#x}")
            if isinstance(how, str):
                run += how
            else:
                steps.append((_struct(run).unpack_from, _struct(run).size, how))
                run = shape.order
        self.steps = tuple(steps)
        self.unpack, self.size = _struct(run).unpack_from, _struct(run).size

    def _columns_of(self, forms: frozenset[int]) -> dict[int, int]:
        return {name: self.columns[name] for name, form in self.forms.items() if form in forms}

    def read(self, data: Bytes, at: int) -> tuple[tuple[Any, ...], int]:
        """An entry's raw values, and where they end."""
        row = self.constants
        for unpack, size, decode in self.steps:
            if size:
                row += unpack(data, at)
                at += size
            if decode is string and (match := _ended(data, at)):
                row += (match[1].decode("utf-8", "surrogateescape"),)
                at = match.end()
            elif decode is _expression and (size := data[at]) < 0x80:
                at += size + 1
                row += (data[at - size : at],)
            else:
                value, at = decode(data, at)
                row += (value,)
        return row + self.unpack(data, at), at + self.size

    def skip(self, data: Bytes, at: int) -> int:
        """Where an entry's values end."""
        for _, size, decode in self.steps:
            at += size
            if decode is _expression and data[at] < 0x80:
                at += data[at] + 1
            elif decode is string and (match := _ended(data, at)):
                at = match.end()
            else:
                at = decode(data, at)[1]
        return at + self.size


_struct = functools.lru_cache(maxsize=1 << 12)(struct.Struct)


@functools.cache
def compiled(shape: Shape) -> Callable[[bytes], Abbreviation]:
    """By their text. Most units, and both releases, repeat each other's abbreviations."""
    return functools.lru_cache(MOST_KEPT)(lambda text: Abbreviation(text, shape))


def read_abbreviations(data: Bytes, at: int, shape: Shape) -> dict[int, Abbreviation]:
    """One table, by code."""
    known, found = compiled(shape), _ABBREVIATION.findall(data, at)
    return {
        code[0] if len(code) == 1 else uleb(code, 0)[0]: known(text) for code, text in found if code
    }
