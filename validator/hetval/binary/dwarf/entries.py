"""Units and their entries, decoded on demand."""

import struct
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hetval.binary.dwarf import attribute as At
from hetval.binary.dwarf import form as Form
from hetval.binary.dwarf import tag as Tag
from hetval.binary.dwarf.abbreviations import (
    MOST_KEPT,
    Abbreviation,
    Bytes,
    Shape,
    read_abbreviations,
    string,
    uleb,
)
from hetval.binary.dwarf.sections import Sections, alternate_file
from hetval.model.binary import Binary
from hetval.model.types import Language

_TYPE_UNITS, _SPLIT_UNITS = (2, 6), (4, 5)
_LANGUAGES: dict[int, Language] = {
    **dict.fromkeys((0x01, 0x02, 0x0C, 0x1D, 0x2C), "c"),
    **dict.fromkeys((0x04, 0x19, 0x1A, 0x21, 0x2A, 0x2B), "c++"),
    **dict.fromkeys((0x07, 0x08, 0x0E, 0x22, 0x23, 0x2D), "fortran"),
}
_MAX_CHAIN, _MAX_DEPTH = 16, 200
SKIP, DECODE, NOTE = 0, 1, 2  # a test may answer False or True for the first two

Place = tuple["Unit", int]
_Scopes = tuple[list[int], list[int]]  # where each starts, and ends


class Selection:
    """What a walk does with an entry: SKIP, DECODE or NOTE. Each abbreviation is tested once."""

    def __init__(self, test: Callable[[Abbreviation], int]):
        self._test, self.known = test, dict[Abbreviation, int]()

    def learn(self, layout: Abbreviation) -> int:
        """For one that is not `known`."""
        if len(self.known) > MOST_KEPT:
            self.known.clear()
        self.known[layout] = action = int(self._test(layout))
        return action


@cache
def _tagged(tags: tuple[int, ...]) -> Selection:
    return Selection(lambda layout: layout.tag in tags)


_NONE = _tagged(())
_NO_SCOPES: _Scopes = ([], [])


class DebugInfo:
    """The units of one file."""

    def __init__(self, binary: Binary, roots: Sequence[Path] = ()):
        self.sections = Sections(binary)
        self._roots = roots
        self.string_at, self.path_at = self._strings("str"), self._strings("line_str")
        self.abbreviations = cache(self._read_abbreviations)  # units may share a table
        self.signatures: dict[int, Place] = {}
        self.units = self._read_units("info")
        self._starts = [unit.start for unit in self.units]
        self.units += self._read_units("types")

    def close(self) -> None:
        """Undo its cycles, so that its memory and its file are given up without a search."""
        if "alternate" in vars(self):
            self.alternate.close()
        for part in (*self.units, self):
            vars(part).clear()

    def _strings(self, section: str) -> Callable[[int], str]:
        """Units repeat the same names, so each is decoded once."""
        data = cache(lambda: self.sections[section])
        return cache(lambda offset: string(data(), offset)[0])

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
            kind, width, table = self._take("BB" + offset)
        else:
            kind, (table, width) = (2 if section == "types" else 1), self._take(offset + "B")
        if kind in _TYPE_UNITS:
            signature, at = self._take("Q" + offset)
            debug.signatures[signature] = (self, start + at)
        elif kind in _SPLIT_UNITS:
            self._take("Q")
        self.shape = Shape(debug.sections.order, {4: "I", 8: "Q"}[width], offset, version)
        self.word = width  # the size of an address
        self._scopes: dict[int, _Scopes] = {}
        self._scope_names: dict[int, str] = {}
        self.noted: list[int] = []
        self.abbreviations = debug.abbreviations(table, self.shape)  # by code
        self.root = Entry(self, self._at)
        # None for any other language. A partial unit gets it from the unit that imports it.
        self.language = _LANGUAGES.get(self.root.number(At.LANGUAGE) or 0)

    def _take(self, fields: str) -> tuple[int, ...]:
        layout, start = self.debug.sections.order + fields, self._at
        self._at += struct.calcsize(layout)
        return struct.unpack_from(layout, self.data, start)

    @property
    def producer(self) -> str:
        """The compiler, with its options."""
        return self.root.text(At.PRODUCER)

    def layout_at(self, offset: int) -> Abbreviation:
        """The abbreviation of an entry, without decoding that."""
        code = self.data[offset]
        return self.abbreviations[code if code < 0x80 else uleb(self.data, offset)[0]]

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
            return self.debug.path_at(value)
        if form in Form.INDEXED_STRINGS:
            value = self.indexed("str_offsets", At.STR_OFFSETS_BASE, self.shape.offset, value)
        return (self.debug.alternate if form in Form.ALT_STRINGS else self.debug).string_at(value)

    def walk(self, parent: "Entry", wanted: Selection) -> "list[Entry]":
        """The children that are to be decoded. Those to be noted join `noted`."""
        found: list[Entry] = []
        scopes: _Scopes = ([], [])
        if parent.abbreviation.has_children:
            self._pass_over(parent.end, wanted, found, scopes)
        if parent.tag in Tag.SCOPES or parent.offset == self._at:
            self._scopes[parent.offset] = scopes if scopes[0] else _NO_SCOPES
        return found

    def _pass_over(self, at: int, wanted: Selection, found: "list[Entry]", scopes: _Scopes) -> int:
        """Where a list of siblings ends. This is the reader's hot loop."""
        data, table, end, known = self.data, self.abbreviations, self.end, wanted.known
        while at < end and (code := data[at]):
            start = at
            at += 1
            if code > 0x7F:
                code, at = uleb(data, start)
            layout = table[code]
            if (action := known.get(layout)) is None:
                action = wanted.learn(layout)
            if action == DECODE:
                found.append(entry := Entry(self, start))
                at = entry.end
            else:
                if action:
                    self.noted.append(start)
                at = layout.skip(data, at) if layout.steps else at + layout.size
            if layout.sibling:
                at = self.start + layout.sibling(data, at - 4)[0]
                if at <= start:
                    raise ValueError("its entries form a cycle")
            elif layout.has_children:
                at = self._pass_over(at, _NONE, found, ([], []))
            if layout.is_scope:
                scopes[0].append(start)
                scopes[1].append(at)
        return at + 1

    def scope_of(self, offset: int) -> str:
        """The namespaces and classes around an entry, such as `std::ios_base::`."""
        scope, prefix, depth = self._at, "", 0
        while depth < _MAX_DEPTH:
            if scope not in self._scopes:
                self.walk(Entry(self, scope), _NONE)
            starts, ends = self._scopes[scope]
            index = bisect_left(starts, offset) - 1
            if index < 0 or ends[index] <= offset:
                return prefix
            scope, depth = starts[index], depth + 1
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
            self._row = layout.constants + layout.unpack(data, at)
            self.end = at + layout.size

    def value(self, attribute: int) -> Any:
        """An attribute as it is stored, or None."""
        column = self.abbreviation.columns.get(attribute)
        return None if column is None else self._row[column]

    def text(self, attribute: int = At.NAME) -> str:
        """A string attribute, or nothing."""
        if attribute not in self.forms:
            return ""
        form, value = self.forms[attribute], self._row[self.abbreviation.columns[attribute]]
        if form == Form.STRP:
            return self.unit.debug.string_at(value)
        text: str = value if form == Form.STRING else self.unit.text(form, value)
        return text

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

    def children(self, tags: tuple[int, ...]) -> "list[Entry]":
        """The children that have one of these tags."""
        return self.unit.walk(self, _tagged(tags))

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
