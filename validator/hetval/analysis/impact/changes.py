"""Two releases, compared once, in a form that can be asked about any import."""

import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from hetval.analysis.abi import names
from hetval.analysis.abi.binding import Offer, type_pairs
from hetval.analysis.abi.macros import changed_constants, changed_inline_code
from hetval.analysis.abi.pairing import library_pairs, stem
from hetval.analysis.abi.reach import UNTYPED, Imported, Reach, stems_of
from hetval.analysis.abi.unattached import unattached_pairs
from hetval.analysis.symbols.names import bare, demangle
from hetval.groups import distinct, group
from hetval.model.abi import Export, Library, Snapshot
from hetval.model.impact import Effect
from hetval.model.types import INTEGERS, POINTERS, RECORDS, Type, plain

NO_TYPES = Effect("neither debug information nor a header gives the type in both releases")
UNSEEN = Effect("no header tells whether the record behind a void * changed")
# Whether a function's machine code, and all that it calls, is the same in two libraries.
Proof = Callable[[tuple[Library, Library], Export, Export], bool]
_TABLE = re.compile(r"_Z[TG]")  # vtables, typeinfo, thunks and guards, which have no type
_CONSTRUCTOR = re.compile(r"_ZN.*?C[12][EIB]")


class Fate(NamedTuple):
    """What became of one symbol."""

    successor: Export | None
    effects: tuple[tuple[Effect, Type | None], ...] = ()  # see `Reach.of_symbol`
    gives: frozenset[str] = frozenset()  # the records that it hands out by pointer
    takes: frozenset[str] = frozenset()  # those that it takes so
    of_class: str = ""
    constructs: bool = False
    takes_bytes: bool = False  # it takes or gives a byte pointer, or an integer as wide as one


class Compiled(NamedTuple):
    """What changed in one package's headers, which a user may hold without importing anything."""

    held: tuple[Effect, ...]  # records
    values: tuple[tuple[Effect, tuple[str, ...]], ...]  # each with symbols that its users import
    carriers: dict[str, Effect]  # see `Reach.carriers`
    headers: tuple[str, ...]
    loose: frozenset[Effect]  # those of `held` that no symbol's type leads to


class Pair:
    """One library of the old release, and what takes its place."""

    def __init__(
        self,
        old: Library,
        new: Library | None,
        releases: tuple[Snapshot, Snapshot],
        proof: Proof | None,
    ):
        self.old, self._releases, self._proof = old, releases, proof
        self.new = new if new and new.machine == old.machine else None
        self.privacy = Imported(old, releases[0].types)
        self.loads = [item.name for item in Offer(old, releases[0]).libraries]
        self._offer = self.new and Offer(self.new, releases[1])
        unseen = self._offer.unseen if self._offer else set()
        self.unseen = sorted(unseen.difference(old.reexports or ()))  # Mach-O's new re-exports
        self._fates: dict[Export, Fate] = {}
        self._proven: dict[Export, bool] = {}

    def successor(self, export: Export) -> Export | None:
        """The definition that the loader now finds through this library."""
        return self._offer.successor(export) if self._offer else None

    @cached_property
    def reach(self) -> Reach:
        """Its types, compared."""
        reach = Reach(self._releases, self.privacy)
        for export in self.old.exports:
            if (new := self.successor(export)) and new.kind == export.kind:
                for before, after in type_pairs(export, new):
                    reach.symbol(export, before, after)
        for rows in unattached_pairs(self.old, self.new, self._releases) if self.new else ():
            reach.unattached(*rows, rows[0] in self.old.enums)
        reach.finish()
        return reach

    def fate(self, export: Export) -> Fate:
        """Worked out once for each symbol that is asked about."""
        if export not in self._fates:
            new = self.successor(export)
            self._fates[export] = self._kept(export, new) if new else Fate(None)
        return self._fates[export]

    def has_same_code(self, export: Export) -> bool:
        """Whether a function does just what it did, so that its types don't matter."""
        if export not in self._proven and self._proof and self.new:
            new = self.successor(export)
            self._proven[export] = bool(new and self._proof((self.old, self.new), export, new))
        return self._proven.get(export, False)

    @cached_property
    def differs(self) -> bool:
        """Whether anything in it may have changed for the worse."""
        fates = ((export, self.fate(export)) for export in self.old.exports)
        return any(
            not fate.successor
            or (fate.successor.kind, fate.successor.size) != (export.kind, export.size)
            or any(effect is not UNTYPED for effect, _ in fate.effects)
            for export, fate in fates
        )

    def _kept(self, export: Export, new: Export) -> Fate:
        effects, scope = list(self.reach.of_symbol(export)), _class_of(export.name)
        if not type_pairs(export, new):
            effects += [(effect, None) for effect in self.reach.of_record(scope) if scope]
            if not (self._is_same_file or self._needs_no_type(export, scope)):
                effects.append((NO_TYPES, None))
        types = self._releases[0].types
        row = plain(types, export.debug_type or export.header_type or 0)
        passed = [self._behind(m.type) for m in row.members] if row.kind == "function" else []
        takes = {record.name for record, depth in passed if record and depth == 1}
        given = [record for record, depth in passed if record and depth > 1]
        result, depth = self._behind(row.target) if row.kind == "function" else (None, 0)
        given += [result] if result and depth else []
        gives = {item.name for record in given for item in stems_of(types, record)} - takes
        constructs = bool(_CONSTRUCTOR.match(export.name))
        values = [plain(types, i) for i in (row.target, *(m.type for m in row.members))]
        values = values if row.kind == "function" else []
        pointed = {plain(types, item.target).kind for item in values if item.kind == "pointer"}
        if "void" in pointed and not (self.old.shipped or self._is_same_file):
            effects.append((UNSEEN, None))
        takes_bytes = any(map(self._may_be_an_address, values))
        return Fate(
            new,
            distinct(effects),
            frozenset(gives),
            frozenset(takes),
            scope,
            constructs,
            takes_bytes,
        )

    @property
    def _is_same_file(self) -> bool:
        return bool(self.new and self.old.checksum and self.old.checksum == self.new.checksum)

    def _may_be_an_address(self, row: Type) -> bool:
        if row.kind != "pointer":
            return row.kind in INTEGERS and row.size == 8
        target = plain(self._releases[0].types, row.target)
        return target.kind in INTEGERS and target.size == 1

    def _needs_no_type(self, export: Export, scope: str) -> bool:
        """Its name tells all, or it is the standard library's."""
        is_destructor = re.search(r"D[012]Ev$", export.name) and self.reach.knows(scope)
        is_table = _TABLE.match(export.name) or names.is_type_helper(export.name)
        return bool(is_table or is_destructor) or self.privacy.copies.is_borrowed(export)

    def _behind(self, index: int) -> tuple[Type | None, int]:
        """The record that a type is or points to, and through how many pointers."""
        types, depth = self._releases[0].types, 0
        while (row := plain(types, index)).kind in POINTERS:
            index, depth = row.target, depth + 1
        return row if row.kind in RECORDS else None, depth


class Changes:
    """All that is kept of the two releases while their users pass by."""

    def __init__(self, old: Snapshot, new: Snapshot, proof: Proof | None = None):
        self.old, self.new = old, new
        pairs = library_pairs(old, new)
        self.pairs = [Pair(before, after, (old, new), proof) for before, after in pairs if before]
        self.stems = {stem(library.name) for library in old.libraries}
        self.new_names = {(n, x.machine) for x in new.libraries for n in _names_of(x)}
        # A lone library without a SONAME goes by whatever name it is put under.
        unnamed = (p for p in self.pairs if p.new and not p.new.soname and not new.libraries[1:])
        self.new_names |= {(pair.old.name, pair.old.machine) for pair in unnamed}
        self._by_name = {(n, p.old.machine): p for p in self.pairs for n in _names_of(p.old)}
        self._by_name |= {(pair.old.name, pair.old.machine): pair for pair in self.pairs}
        offers = ((pair, export) for pair in self.pairs for export in pair.old.exports)
        self.exports = group(offers, lambda offer: offer[1].name)
        self.removed = {e.name for p in self.pairs for e in p.old.exports if not p.successor(e)}
        self._compiled: dict[object, Compiled] = {}

    def named(self, name: str, machine: str) -> Pair | None:
        """The old library that a binary gets by this name."""
        return self._by_name.get((name, machine))

    def compiled(self, pair: Pair) -> Compiled:
        """The libraries of one package share its headers."""
        key = pair.old.shipped or pair
        if key not in self._compiled:
            kin = [p for p in self.pairs if (p.old.shipped or p) == key]
            held = distinct(*(p.reach.held for p in kin))
            carriers = {name: e for p in kin for name, e in p.reach.carriers().items()}
            values = distinct(self._values(kin))
            led_to = (p.reach.of_symbol(export) for p in kin for export in p.old.exports if held)
            loose = frozenset(held) - {effect for found in led_to for effect, _ in found}
            self._compiled[key] = Compiled(held, values, carriers, pair.old.shipped, loose)
        return self._compiled[key]

    @cached_property
    def differ(self) -> bool:
        """Whether any user at all could be affected."""
        is_lost = any((p.old.name, p.old.machine) not in self.new_names for p in self.pairs)
        return is_lost or any(p.differs or any(self.compiled(p)[:2]) for p in self.pairs)

    def _values(self, kin: Sequence[Pair]) -> Iterator[tuple[Effect, tuple[str, ...]]]:
        for pair in kin:
            yield from ((effect, ()) for effect in pair.reach.numbers)
            if pair.old.shipped and self._lacks_inline_code:
                yield Effect("inline code, which a snapshot lacks; save it again"), ()
            if pair.new:
                constants = changed_constants(pair.old, pair.new, self.new)
                yield from ((Effect(f"constant {text}"), ()) for text in constants.values())
                for name, fate, calls in changed_inline_code(pair.old, pair.new, self.new):
                    traces = (name.removesuffix("()"),) * name.endswith("()")
                    if name not in constants:
                        yield Effect(f"the headers' code for {name} {fate}", names=traces), calls

    @cached_property
    def _lacks_inline_code(self) -> bool:
        """The first snapshots did not hold it."""
        sides = [[x for x in side.libraries if x.shipped] for side in (self.old, self.new)]
        return any(side and all(x.inline is None for x in side) for side in sides)


def _names_of(library: Library) -> tuple[str, ...]:
    return library.name, library.path.rpartition("/")[2], *library.aliases


def _class_of(symbol: str) -> str:
    """The class of a method or a table, as types are named."""
    if not names.is_mangled(symbol):
        return ""
    text = demangle(symbol)
    if symbol.startswith(("_ZTV", "_ZTI", "_ZTT")):
        return text.partition(" for ")[2]
    return bare(text).rpartition(" to ")[2].rpartition("::")[0]
