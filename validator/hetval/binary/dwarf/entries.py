"""Units and their entries, decoded on demand."""

import struct
from bisect import bisect_right
from collections.abc import Container, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hetval.binary.dwarf.abbreviations import (
    Abbreviation,
    Bytes,
    Shape,
    read_abbreviations,
    string,
    uleb,
)
from hetval.binary.dwarf.codes import SCOPE_TAGS, At, Form, Tag
from hetval.binary.dwarf.sections import Sections, alternate_file
from hetval.model.binary import Binary
from hetval.model.types import Language

_TYPE_UNITS, _SPLIT_UNITS = (2, 6), (4, 5)
_LANGUAGES: dict[int, Language] = {
    **dict.fromkeys((0x01, 0x02, 0x0C, 0x1D, 0x2C), "c"),
    **dict.fromkeys((0x04, 0x19, 0x1A, 0x21, 0x2A, 0x2B), "c++"),
    **dict.fromkeys((0x07, 0x08, 0x0E, 0x22, 0x23, 0x2D), "fortran"),
}
_MAX_CHAIN = 16
_STRP = Form.STRP

Place = tuple["Unit", int]
_Found = list[tuple[int, Abbreviation]]


class _Strings(dict[int, str]):
    """A section of strings, by offset. Units repeat the same names, so each is decoded once."""

    def __init__(self, sections: Sections, name: str):
        self._sections, self._name = sections, name

    def __missing__(self, offset: int) -> str:
        self[offset] = text = string(self._sections[self._name], offset)[0]
        return text


class DebugInfo:
    """The units of one file."""

    def __init__(self, binary: Binary, roots: Sequence[Path] = ()):
        self.sections = Sections(binary)
        self._roots = roots
        self.strings = _Strings(self.sections, "str")
        self.paths = _Strings(self.sections, "line_str")
        self.abbreviations = cache(self._read_abbreviations)  # units may share a table
        self.signatures: dict[int, Place] = {}
        self.units = self._read_units("info")
        self._starts = [unit.start for unit in self.units]
        self.units += self._read_units("types")

    def _read_units(self, section: str) -> "list[Unit]":
        units, at = [], 0
        while at < len(self.sections[section]):
            units.append(Unit(self, section, at))
            at = units[-1].end
        return units

    @cached_property
    def alternate(self) -> "DebugInfo":
        """The supplementary file."""
        return DebugInfo(alternate_file(self.sections.binary, self._roots))

    def place(self, offset: int) -> Place:
        """The unit that holds an offset of the section."""
        return self.units[bisect_right(self._starts, offset) - 1], offset

    def _read_abbreviations(self, offset: int, shape: Shape) -> dict[int, Abbreviation]:
        return read_abbreviations(self.sections["abbrev"], offset, shape)


class Unit:
    """A compilation, type or partial unit. Offsets count from the start of its section."""

    def __init__(self, debug: DebugInfo, section: str, start: int):
        self.debug, self.data, self.start = debug, debug.sections[section], start
        self._at = start
        offset, (length,) = "I", self._take("I")
        if length == 0xFFFFFFFF:
            offset, (length,) = "Q", self._take("Q")
        self.end = self._at + length
        if self.end > len(self.data):
            raise ValueError("a unit runs past the end of its section")
        (version,) = self._take("H")
        if not 2 <= version <= 5:
            raise ValueError(f"a unit has version {version}; versions 2 to 5 exist")
        if version == 5:
            kind, width, self._table = self._take("BB" + offset)
        else:
            kind, (self._table, width) = (2 if section == "types" else 1), self._take(offset + "B")
        if kind in _TYPE_UNITS:
            signature, at = self._take("Q" + offset)
            debug.signatures[signature] = (self, start + at)
        elif kind in _SPLIT_UNITS:
            self._take("Q")
        self.shape = Shape(debug.sections.order, {4: "I", 8: "Q"}[width], offset, version)
        self.word = width  # the size of an address
        self._scopes: dict[int, list[tuple[int, int]]] = {}
        self._scope_names: dict[int, str] = {}

    def _take(self, fields: str) -> tuple[int, ...]:
        layout = self.debug.sections.order + fields
        self._at += struct.calcsize(layout)
        return struct.unpack_from(layout, self.data, self._at - struct.calcsize(layout))

    @cached_property
    def abbreviations(self) -> dict[int, Abbreviation]:
        """Its abbreviations by code."""
        return self.debug.abbreviations(self._table, self.shape)

    @cached_property
    def root(self) -> "Entry":
        """The entry that describes the unit."""
        return Entry(self, self._at)

    @cached_property
    def language(self) -> Language | None:
        """None for any other language. A partial unit gets it from the unit that imports it."""
        return _LANGUAGES.get(self.root.number(At.LANGUAGE) or 0)

    @cached_property
    def producer(self) -> str:
        """The compiler, with its options."""
        return self.root.text(At.PRODUCER)

    def layout_at(self, offset: int) -> Abbreviation:
        """The abbreviation of an entry, without decoding that."""
        return self.abbreviations[uleb(self.data, offset)[0]]

    def indexed(self, section: str, base: int, field: str, index: int) -> int:
        """A value from one of the tables that DWARF 5 refers to by index."""
        at = self.root.value(base) + index * struct.calcsize(field)
        return int(
            struct.unpack_from(self.shape.order + field, self.debug.sections[section], at)[0]
        )

    def text(self, form: int, value: Any) -> str:
        """The string that a raw value stands for."""
        if isinstance(value, str):
            return value
        if form == Form.LINE_STRP:
            return self.debug.paths[value]
        if form in Form.INDEXED_STRINGS:
            value = self.indexed("str_offsets", At.STR_OFFSETS_BASE, self.shape.offset, value)
        return (self.debug.alternate if form in Form.ALT_STRINGS else self.debug).strings[value]

    def walk(self, parent: "Entry", tags: Container[int]) -> _Found:
        """Where each child with one of these tags is, without decoding any."""
        found: _Found = []
        scopes: list[tuple[int, int]] = []
        if parent.abbreviation.has_children:
            self._pass_over(parent.end, tags, found, scopes)
        if parent.tag in SCOPE_TAGS or parent.offset == self._at:
            self._scopes[parent.offset] = scopes
        return found

    def _pass_over(
        self, at: int, tags: Container[int], found: _Found, scopes: list[tuple[int, int]]
    ) -> int:
        """Where a list of siblings ends. This is the reader's hot loop."""
        data, table, end = self.data, self.abbreviations, self.end
        while at < end and (code := data[at]):
            start = at
            at += 1
            if code > 0x7F:
                code, at = uleb(data, start)
            layout = table[code]
            if layout.tag in tags:
                found.append((start, layout))
            at = layout.skip(data, at) if layout.steps else at + layout.size
            if layout.sibling:
                at = self.start + layout.sibling(data, at - 4)[0]
                if at <= start:
                    raise ValueError("its entries form a cycle")
            elif layout.has_children:
                at = self._pass_over(at, (), found, [])
            if layout.has_children and layout.tag in SCOPE_TAGS:
                scopes.append((start, at))
        return at + 1

    def scope_of(self, offset: int) -> str:
        """The namespaces and classes around an entry, such as `std::ios_base::`."""
        scope, prefix = self._at, ""
        for _ in range(200):
            if scope not in self._scopes:
                self.walk(Entry(self, scope), ())
            inner = self._scopes[scope]
            index = bisect_right(inner, (offset, 0)) - 1
            if index < 0 or inner[index][1] <= offset:
                return prefix
            scope = inner[index][0]
            if scope not in self._scope_names:
                self._scope_names[scope] = Entry(self, scope).qualified_name() or "(anonymous)"
            prefix = self._scope_names[scope] + "::"
        raise ValueError("its scopes nest too deeply")


class Entry:
    """A debugging information entry."""

    __slots__ = ("_row", "abbreviation", "end", "forms", "offset", "tag", "unit")

    def __init__(self, unit: Unit, offset: int):
        data = unit.data
        code, at = data[offset], offset + 1
        if code > 0x7F:
            code, at = uleb(data, offset)
        self.unit, self.offset = unit, offset
        self.abbreviation = layout = unit.abbreviations[code]
        self.tag, self.forms = layout.tag, layout.forms
        if layout.steps:
            self._row, self.end = layout.read(data, at)
        else:
            self._row, self.end = layout.constants + layout.unpack(data, at), at + layout.size

    def value(self, attribute: int) -> Any:
        """An attribute as it is stored, or None."""
        column = self.abbreviation.columns.get(attribute)
        return None if column is None else self._row[column]

    def text(self, attribute: int = At.NAME) -> str:
        """A string attribute, or nothing."""
        if attribute not in self.forms:
            return ""
        form, value = self.forms[attribute], self._row[self.abbreviation.columns[attribute]]
        return self.unit.debug.strings[value] if form == _STRP else self.unit.text(form, value)

    def number(self, attribute: int) -> int | None:
        """A constant attribute. One that is computed at run time has no value."""
        numbers = self.abbreviation.numbers
        return self._row[numbers[attribute]] if attribute in numbers else None

    def expression(self, attribute: int) -> Bytes:
        """An attribute that holds a single expression, or nothing."""
        value = self.value(attribute)
        return value if isinstance(value, Bytes) else b""

    def address(self, attribute: int = At.LOW_PC) -> int | None:
        """An address attribute."""
        value: int | None = self.value(attribute)
        if value is not None and self.forms[attribute] in Form.INDEXED_ADDRESSES:
            return self.unit.indexed("addr", At.ADDR_BASE, self.unit.shape.address, value)
        return value

    def place(self, attribute: int) -> Place | None:
        """Where a reference attribute points."""
        unit, local = self.unit, self.abbreviation.references
        if attribute in local:
            return unit, unit.start + self._row[local[attribute]]
        if attribute not in self.forms:
            return None
        form, value = self.forms[attribute], self.value(attribute)
        if form == Form.REF_ADDR:
            return unit.debug.place(value)
        if form in Form.ALT_REFERENCES:
            return unit.debug.alternate.place(value)
        return unit.debug.signatures[value] if form == Form.REF_SIG8 else None

    def follow(self, attribute: int) -> "Entry | None":
        """The entry that a reference attribute points to."""
        place = self.place(attribute)
        return Entry(*place) if place else None

    def children(self, tags: Container[int]) -> "list[Entry]":
        """The children that have one of these tags."""
        unit = self.unit
        return [Entry(unit, at) for at, _ in unit.walk(self, tags)]

    def chain(self) -> "list[Entry]":
        """This entry, then those that it completes: its abstract instance, its declaration."""
        chain, last = [self], self
        while last.abbreviation.completes:
            if not (place := last.place(At.ABSTRACT_ORIGIN) or last.place(At.SPECIFICATION)):
                break
            chain.append(last := Entry(*place))
            if len(chain) > _MAX_CHAIN:
                raise ValueError("its entries form a cycle")
        return chain

    def qualified_name(self) -> str:
        """The name with its scopes, or nothing if it is anonymous."""
        declared = self
        if At.SIGNATURE in self.forms or self.abbreviation.completes:
            declared = (self.follow(At.SIGNATURE) or self).chain()[-1]
        name = declared.text()
        if not name and self.tag != Tag.NAMESPACE:
            return ""
        return declared.unit.scope_of(declared.offset) + (name or "(anonymous)")
