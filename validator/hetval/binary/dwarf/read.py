"""The types of a binary's symbols."""

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import cache
from operator import attrgetter
from pathlib import Path

from hetval.binary.dwarf import attribute as At
from hetval.binary.dwarf import tag as Tag
from hetval.binary.dwarf.abbreviations import Bytes
from hetval.binary.dwarf.entries import DebugInfo, Entry
from hetval.binary.dwarf.index import Index, describes_types
from hetval.binary.dwarf.sections import Sections, debug_file
from hetval.binary.dwarf.types import TypeReader
from hetval.model.binary import Binary, CorruptBinaryError, Symbol
from hetval.model.types import Language, Type, plain, unaliased

_DEFINED = (Tag.ENUMERATION, *Tag.RECORDS)
_PRIVATE = 3


class Dwarf:
    """A binary's debug information. Use it inside `open_dwarf`."""

    def __init__(self, binary: Binary, types: list[Type], index: Index):
        self.index = index
        self._reader = TypeReader(index, types, binary.machine)
        self._types = types
        self._linked = binary.kind != "object"
        self._describes_types = cache(describes_types)

    def type_of(self, symbol: Symbol, versioned: bool = False) -> int | None:
        """The row for a symbol's type. `versioned` says that its name alone is ambiguous."""
        named = None if versioned else self.index.by_name.get(symbol.name)
        placed = self.index.by_address.get(symbol.address) if self._linked else None
        if not (place := named or placed):
            return None
        entry = Entry(*place)
        # With link-time optimisation, the code is in a unit of its own.
        unit = (entry.place(At.ABSTRACT_ORIGIN) or place)[0]
        is_function = entry.tag == Tag.SUBPROGRAM
        if not self._describes_types(unit) or is_function != (symbol.kind == "function"):
            return None
        row = self._reader.read(entry)
        return None if not row or (not named and self._is_resolver(row)) else row

    def _is_resolver(self, row: int) -> bool:
        """An indirect function's address is that of the code that chooses its implementation."""
        function = self._types[row]
        result = plain(self._types, function.target)
        chooses = plain(self._types, result.target).kind in ("function", "void")
        takes_nothing = function.kind == "function" and not function.members
        return takes_nothing and result.kind == "pointer" and chooses

    def file_of(self, symbol: Symbol) -> str:
        """The file that holds a symbol's definition."""
        place = self.index.by_name.get(symbol.name)
        chain = Entry(*place).chain() if place else []
        return next(filter(None, map(self._reader.file_of, chain)), "")

    def address_of(self, function: str) -> int | None:
        """Where a global function's code starts."""
        place = self.index.by_name.get(function)
        return Entry(*place).address() if place else None

    def language_at(self, address: int) -> Language | None:
        """The language of the function that holds an address."""
        start = max((start for start in self.index.by_address if start <= address), default=None)
        if start is not None:
            entry = Entry(*self.index.by_address[start])
            length = entry.number(At.HIGH_PC)
            if address < (start + length if length else entry.address(At.HIGH_PC) or 0):
                return entry.chain()[-1].unit.language or entry.unit.language
        return None

    def enums(self, wanted: Callable[[str], bool]) -> list[int]:
        """The rows for the enums outside classes, in the files that are wanted."""
        entries = (Entry(*place) for place in self.index.enums)
        return [self._reader.read(e) for e in entries if wanted(self._reader.file_of(e))]

    def definitions(self, wanted: Callable[[str], bool]) -> Iterator[int]:
        """The rows for the records and enums that programs can name, templates aside."""
        scopes = [unit.root for unit in self.index.units]
        for scope in scopes:  # it grows by namespaces and classes
            for entry in scope.children((Tag.NAMESPACE, Tag.TYPEDEF, *_DEFINED)):
                if entry.tag == Tag.NAMESPACE:
                    scopes.append(entry)
                elif wanted(self._reader.file_of(entry)) and _is_offered(entry, scope):
                    scopes += [entry] * (entry.tag in Tag.RECORDS)
                    yield unaliased(self._types, self._reader.read(entry))


def _is_offered(entry: Entry, scope: Entry) -> bool:
    """A record without a name goes by its typedef's."""
    if (entry.number(At.ACCESSIBILITY) or (scope.tag == Tag.CLASS) * _PRIVATE) == _PRIVATE:
        return False
    if entry.tag == Tag.TYPEDEF:
        inner = entry.follow(At.TYPE)
        return bool(inner and inner.tag in Tag.RECORDS and not inner.text())
    named = entry.tag == Tag.ENUMERATION or (entry.text() and "<" not in entry.text())
    return bool(named) and At.DECLARATION not in entry.forms


@contextmanager
def open_dwarf(
    binary: Binary, types: list[Type], roots: Sequence[Path] = (), exported_only: bool = False
) -> Iterator[Dwarf | None]:
    """A reader that adds rows to `types`, or None if there is no debug information.

    Whatever does not parse raises `CorruptBinaryError`. A missing supplementary file raises
    `FileNotFoundError`. `roots` are prefixes that may hold separate debug files.
    """
    with _clear_errors(binary):
        holder = debug_file(binary, roots)
    with _clear_errors(holder or binary):
        if holder:
            wanted = set(map(attrgetter("address"), binary.exports)) if exported_only else None
            with closing(DebugInfo(holder, roots)) as debug:
                yield Dwarf(holder, types, Index(debug, wanted))
        else:
            yield None


def debug_strings(holder: Binary) -> Bytes:
    """The names in a file's debug information, its compilers' among them."""
    with _clear_errors(holder):
        return Sections(holder)["str"]


@contextmanager
def _clear_errors(binary: Binary) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError, struct.error) as e:
        reason = str(e) if type(e) is ValueError else "its entries contradict each other"
        if isinstance(e, RecursionError):
            reason = "its types form a cycle, or nest too deeply"
        raise CorruptBinaryError(binary.path, f"in its debug information, {reason}") from e
