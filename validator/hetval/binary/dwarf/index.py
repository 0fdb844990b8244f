"""One pass over the top level of each unit, to find what defines each symbol and class."""

from collections import defaultdict
from collections.abc import Container, Iterator
from functools import cached_property, partial

from hetval.binary.dwarf import attribute as At
from hetval.binary.dwarf import tag as Tag
from hetval.binary.dwarf.abbreviations import Abbreviation
from hetval.binary.dwarf.entries import DECODE, NOTE, SKIP, DebugInfo, Entry, Place, Selection, Unit
from hetval.binary.dwarf.tables import static_address

_DEFINITIONS = (Tag.SUBPROGRAM, Tag.VARIABLE, Tag.COMMON_BLOCK)
_SCOPES = (Tag.NAMESPACE, Tag.MODULE)
_SIGNS_OF_A_SYMBOL = frozenset({At.EXTERNAL, At.LOW_PC, At.LOCATION})
_NAMES = (At.LINKAGE_NAME, At.MIPS_LINKAGE_NAME, At.NAME)


def _action(layout: Abbreviation, is_fortran: bool = False) -> int:
    if layout.tag in _SCOPES:
        return DECODE
    if At.DECLARATION in layout.forms:
        return SKIP
    if layout.tag in _DEFINITIONS:
        # A header's `static inline` function has no code and no symbol, and every unit repeats it.
        return is_fortran or layout.completes or not _SIGNS_OF_A_SYMBOL.isdisjoint(layout.forms)
    return NOTE if layout.tag in Tag.RECORD_OR_ENUM else layout.tag == Tag.IMPORTED_UNIT


_IN_OTHERS, _IN_FORTRAN = Selection(_action), Selection(partial(_action, is_fortran=True))


class Index:
    """Where the functions, variables, records and enums of a file are defined."""

    def __init__(self, debug: DebugInfo, addresses: Container[int] | None = None):
        """With `addresses`, what is defined anywhere else is left out."""
        self._addresses = addresses
        self._abstract: set[str] = set()
        self.by_name: dict[str, Place] = {}
        self.by_address: dict[int, Place] = {}
        self.units = [unit for unit in debug.units if unit.language]
        self._known = set(self.units)
        for unit in self.units:  # it grows by the partial units that these import
            self._scan(unit.root)

    def definition(self, name: str) -> Entry | None:
        """A class's definition. C++ compilers give it in one unit and declare it in the others."""
        for place in self._records_by_name.get(split_outside_templates(name, "::")[-1], ()):
            if (entry := Entry(*place)).qualified_name() == name:
                return entry
        return None

    @cached_property
    def enums(self) -> list[Place]:
        """Those outside classes."""
        return [
            (unit, at) for unit, at in self._types() if unit.layout_at(at).tag == Tag.ENUMERATION
        ]

    @cached_property
    def _records_by_name(self) -> dict[str, list[Place]]:
        found = defaultdict(list)
        for place in self._types():
            if (entry := Entry(*place)).tag != Tag.ENUMERATION:
                found[entry.text() or entry.chain()[-1].text()].append(place)
        return found

    def _types(self) -> Iterator[Place]:
        return ((unit, at) for unit in self.units for at in sorted(unit.noted))

    def _scan(self, scope: Entry) -> None:
        unit = scope.unit
        for entry in unit.walk(scope, _IN_FORTRAN if unit.language == "fortran" else _IN_OTHERS):
            if entry.tag in _DEFINITIONS:
                self._define(entry)
            elif entry.tag in _SCOPES:
                self._scan(entry)
            elif (place := entry.place(At.IMPORT)) and place[0] not in self._known:
                place[0].language = unit.language
                self._known.add(place[0])
                self.units.append(place[0])

    def _define(self, entry: Entry) -> None:
        is_function = entry.tag == Tag.SUBPROGRAM
        if is_function and entry.unit.language == "fortran":
            for block in entry.children((Tag.COMMON_BLOCK,)):
                self._define(block)
        address = entry.address() if is_function else static_address(entry)
        if address and self._addresses is not None and address not in self._addresses:
            return
        place, chain = (entry.unit, entry.offset), entry.chain()
        if address:
            self.by_address.setdefault(address, place)
        if first_with(chain, At.EXTERNAL) or entry.tag == Tag.COMMON_BLOCK:
            # An instance with code says where its arguments arrive; an abstract one does not.
            name = linkage_name(chain)
            if name not in self.by_name or (address and name in self._abstract):
                self.by_name[name] = place
                has_code = address or At.RANGES in entry.forms
                (self._abstract.discard if has_code else self._abstract.add)(name)


def first_with(chain: list[Entry], attribute: int) -> Entry | None:
    """The first of these entries that has an attribute."""
    for entry in chain:
        if attribute in entry.forms:
            return entry
    return None


def split_outside_templates(text: str, separator: str) -> list[str]:
    """The parts of a C++ name, or of a list of them."""
    parts: list[str] = []
    depth = 0
    for piece in text.split(separator):
        if depth:
            parts[-1] += separator + piece
        else:
            parts.append(piece)
        depth += piece.count("<") - piece.count(">")
    return parts


def linkage_name(chain: list[Entry]) -> str:
    """The symbol for what an entry and those that it completes describe."""
    for attribute in _NAMES:
        for entry in chain:
            if attribute in entry.forms:
                return entry.text(attribute)
    return ""


def describes_types(unit: Unit) -> bool:
    """False for `-g1`, which lists functions as if they all took and returned nothing."""
    layouts = unit.abbreviations.values()
    if any(At.TYPE in layout.forms or At.PROTOTYPED in layout.forms for layout in layouts):
        return True
    options = unit.producer.split()
    return "-g" in options and "-g1" not in options
