"""An ELF file's symbols and sections, read on demand."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import suppress
from functools import cached_property
from itertools import compress, pairwise, repeat
from typing import NamedTuple

from hetval.binary.elf.gnu_hash import DT_GNU_HASH, GnuHash
from hetval.binary.elf.layout import (
    DT_STRTAB,
    ET_REL,
    PT_LOAD,
    SHF_COMPRESSED,
    SHT_NOBITS,
    Layout,
    SectionHeader,
    Segment,
)
from hetval.binary.elf.strings import all_end, strings, strings_apart
from hetval.binary.elf.symbols import IS_STRONG, SymbolTable, picked, rows_in
from hetval.model.binary import (
    LARGEST_PAGE,
    Contents,
    CorruptBinaryError,
    Required,
    Section,
    Symbol,
    SymbolKind,
    Symbols,
)
from hetval.model.names import Names

DT_PLTRELSZ, DT_HASH, DT_SYMTAB, DT_RELA, DT_RELASZ = 2, 4, 6, 7, 8
DT_REL, DT_RELSZ, DT_PLTREL, DT_JMPREL = 17, 18, 20, 23
DT_VERSYM, DT_RELACOUNT = 0x6FFFFFF0, 0x6FFFFFF9
VERSION_HIDDEN = 0x8000
_MANY = 1000  # symbols, of which few may ever be asked for
KINDS: dict[int, SymbolKind] = {1: "object", 2: "function", 5: "object", 6: "tls", 10: "function"}
_KIND_OF = [KINDS.get(kind, "other") for kind in range(16)] * 16  # by a symbol's info
_IS_WEAK = [not strong for strong in IS_STRONG]
COPY_RELOCATION = {3: 5, 21: 19, 40: 20, 62: 5, 183: 1024}  # by e_machine
# The relocations that give a thread's variable a fixed offset, likewise.
STATIC_TLS_RELOCATIONS = {3: (14, 37), 21: (73,), 22: (56,), 40: (19,), 62: (18,), 183: (1030,)}


class Version(NamedTuple):
    """What an index in the version table stands for."""

    name: str = ""
    library: str = ""  # set for a version that is needed


UNVERSIONED = Version()


class _Listing(NamedTuple):
    """Some rows of the symbol table: what is kept of them until a `Symbol` is asked for."""

    indexes: Sequence[int]
    names: Names
    entries: Sequence[int]  # in the version table
    infos: bytes


class ElfContents(Contents):
    """The dynamic symbols of what is loaded, or the linker's symbols of an object file."""

    def __init__(self, layout: Layout, versions: Mapping[int, Version], executable: bool):
        self._layout = layout
        self._versions = versions
        self._executable, self._is_verified = executable, False
        self._shift = 32 if layout.wide else 8  # of the symbol's index in a relocation's info

    @property
    def layout(self) -> Layout:
        """For the readers of its code."""
        return self._layout

    def imports(self) -> Symbols:
        return self._symbols(self._imports)

    def exports(self) -> Symbols:
        return self._symbols(self._exports)

    def imports_named(self, names: Set[str]) -> Symbols:
        return self._symbols(self._imports, names)

    def exports_named(self, names: Set[str]) -> Symbols:
        return self._symbols(self._exports, names)

    def imported(self) -> Names:
        return self._imports.names

    def exported(self) -> Names:
        return self._exports.names

    def verify_exports(self) -> None:
        if self._is_verified:
            return
        with self._layout.opened():
            table = self._table()
            if table.count > _MANY and DT_GNU_HASH in self._layout.tags:
                self._version_entries(table.count)
                self._is_verified = all_end(self._names(), table.name_offsets())
            if not self._is_verified:
                self.exported()
                self._is_verified = True

    def exported_among(self, names: frozenset[str]) -> frozenset[str] | None:
        if "_exports" in vars(self) or DT_GNU_HASH not in self._layout.tags:
            return None
        with suppress(CorruptBinaryError), self._layout.opened():
            offset, count = self._extent()
            rows = GnuHash(self._layout).candidates(names, count)
            table = SymbolTable(self._layout, offset, count, rows)
            offsets = compress(table.name_offsets(), table.exported())
            return names.intersection(strings_apart(self._names(), offsets))
        return None

    def may_name(self, pattern: re.Pattern[bytes]) -> bool:
        with self._layout.opened():
            names = self._names()  # damage is for the reader of its names to report
            return bool(pattern.search(names)) or not all_end(names, self._table().name_offsets())

    def required(self) -> Required:
        _, names, entries, infos = self._imports
        strong = infos.translate(IS_STRONG)
        wanted = list(compress(names, strong)) if 0 in strong else names.split()
        if not self._versions:
            return Required(wanted)
        named = {e: self._versions.get(e & ~VERSION_HIDDEN, UNVERSIONED).name for e in set(entries)}
        return Required(wanted, list(map(named.__getitem__, compress(entries, strong))))

    def refused(self, names: Iterable[str], versions: Mapping[str, str]) -> list[str]:
        if not self._definitions:
            return []
        names = list(names)
        cases = list(zip(map(self._definitions.get, names), map(versions.get, names), strict=True))
        bad = {case for case in set(cases) if not self._accepts(*case)}
        return list(compress(names, map(bad.__contains__, cases))) if bad else []

    def _accepts(self, entries: Sequence[int] | None, version: str | None) -> bool:
        # These are the cases of check_match in glibc's elf/dl-lookup.c.
        for entry in entries or ():
            index, hidden = entry & ~VERSION_HIDDEN, entry & VERSION_HIDDEN
            if not version:
                if index <= 2 or not hidden:
                    return True
            elif index <= 1 or self._versions.get(index, UNVERSIONED).name == version:
                return True
        return False

    def bindings(self) -> Mapping[str, bool]:
        with self._layout.opened():
            at_load = self._bound()
            names = self._names_at(self._table(), list(at_load))
            return dict(zip(names, at_load.values(), strict=True))

    def import_bindings(self) -> Mapping[str, bool]:
        with self._layout.opened():
            at_load = self._bound()
        named = dict(zip(self._imports.indexes, self._imports.names, strict=True))
        return {named[index]: now for index, now in at_load.items() if index in named}

    def _bound(self) -> dict[int, bool]:
        """The symbols that relocations name, and whether one of those is done at load time."""
        at_load: dict[int, bool] = {}
        for infos, lazy in self._relocations():
            used = dict.fromkeys(filter(None, map(self._shift.__rrshift__, infos)), not lazy)
            at_load |= used | at_load if lazy else used
        return at_load

    def static_tls(self) -> Set[str]:
        with self._layout.opened():
            indexes = self._relocated(STATIC_TLS_RELOCATIONS.get(self._layout.machine, ()))
            return set(self._names_at(self._table(), indexes)) if indexes else set()

    def page_sizes(self) -> tuple[int, int]:
        loads = [segment for segment in self._layout.segments if segment.type == PT_LOAD]
        stated = min((segment.alignment for segment in loads), default=LARGEST_PAGE)
        page = LARGEST_PAGE
        while page > 1 and not _fit(loads, page, may_share=page <= stated):
            page //= 2
        return stated, page

    def section_names(self) -> tuple[str, ...]:
        return tuple(self._sections)

    def section(self, name: str) -> Section | None:
        if name not in self._sections:
            return None
        header = SectionHeader(*self._sections[name])
        with self._layout.opened():
            data = self._layout.section_bytes(header)
        return Section(data, bool(header.flags & SHF_COMPRESSED), header.address)

    @cached_property
    def _sections(self) -> dict[str, tuple[int, ...]]:
        layout = self._layout
        if not layout.sections or not layout.names_index:
            return {}
        stored = [row for row in layout.sections.rows() if row[1] not in (0, SHT_NOBITS)]
        with layout.opened():
            table = layout.section_bytes(layout.sections[layout.names_index])
            names = strings(table, [row[0] for row in stored])
        found: dict[str, tuple[int, ...]] = {}
        for name, row in zip(names, stored, strict=True):
            found.setdefault(name, row)
        return found

    @cached_property
    def _imports(self) -> _Listing:
        with self._layout.opened():
            table = self._table()
            indexes = rows_in(table.undefined())
            if self._executable:  # it holds room for a library's variable, and so "defines" it
                copies = self._relocated([COPY_RELOCATION.get(self._layout.machine, -1)])
                indexes = [*indexes, *filter(None, copies)]
            return self._listing(table, indexes)

    @cached_property
    def _exports(self) -> _Listing:
        with self._layout.opened():
            table = self._table()
            return self._listing(table, rows_in(table.exported()))

    def _listing(self, table: SymbolTable, indexes: Sequence[int]) -> _Listing:
        if not indexes:
            return _Listing((), Names(), (), b"")
        names, entries = self._names_at(table, indexes), self._version_entries(table.count)
        infos = bytes(picked(table.infos, indexes))
        return _Listing(indexes, names, picked(entries, indexes), infos)

    @cached_property
    def _definitions(self) -> dict[str, tuple[int, ...]]:
        """Each exported name with its entries in the version table, if it defines versions."""
        if all(version.library for version in self._versions.values()):
            return {}
        _, names, entries, _ = self._exports
        alone = {entry: (entry,) for entry in set(entries)}
        found: dict[str, tuple[int, ...]]
        found = dict(zip(names, map(alone.__getitem__, entries), strict=True))
        for name, entry in zip(names, entries, strict=True) if len(found) < len(entries) else ():
            if entry not in found[name]:
                found[name] += (entry,)
        return found

    def _symbols(self, listing: _Listing, among: Set[str] | None = None) -> Symbols:
        indexes, names, entries = listing.indexes, listing.names.split(), listing.entries
        if among is not None:
            kept = list(map(among.__contains__, names))
            names = list(compress(names, kept))
            indexes, entries = list(compress(indexes, kept)), list(compress(entries, kept))
        if not indexes:
            return ()
        with self._layout.opened():
            table = self._table()
        infos, addresses, sizes = (picked(x, indexes) for x in (table.infos, *table.extents()))
        known = {e: self._versions.get(e & ~VERSION_HIDDEN, UNVERSIONED) for e in set(entries)}
        versions = map({entry: version.name for entry, version in known.items()}.get, entries)
        libraries = map({entry: version.library for entry, version in known.items()}.get, entries)
        defaults = map(VERSION_HIDDEN.__gt__, entries)
        kinds, weak = map(_KIND_OF.__getitem__, infos), map(_IS_WEAK.__getitem__, infos)
        rows = zip(names, versions, kinds, sizes, weak, defaults, libraries, addresses, strict=True)
        return tuple(map(tuple.__new__, repeat(Symbol), rows))

    def _version_entries(self, count: int) -> Sequence[int]:
        layout = self._layout
        if DT_VERSYM not in layout.tags:
            return b"\1" * count
        return layout.numbers("H", layout.records(2, layout.offset_of(DT_VERSYM), count))

    def _names_at(self, table: SymbolTable, indexes: Sequence[int]) -> Names:
        return strings(self._names(), picked(table.name_offsets(), indexes) if indexes else ())

    def _names(self) -> memoryview:
        layout = self._layout
        if DT_STRTAB in layout.tags:
            return layout.dynamic_names()
        section = layout.symbol_section
        return layout.section_bytes(layout.sections[section.link]) if section else memoryview(b"")

    def _table(self) -> SymbolTable:
        return SymbolTable(self._layout, *self._extent())

    def _extent(self) -> tuple[int, int]:
        """Where the symbols are, and how many."""
        layout, section = self._layout, self._layout.symbol_section
        size = 24 if layout.wide else 16
        if DT_SYMTAB in layout.tags:
            offset = layout.offset_of(DT_SYMTAB)
            count = section.size // size if section else self._count_without_sections()
        elif section and layout.type == ET_REL:
            offset, count = section.offset, section.size // size
        else:
            offset = count = 0
        return offset, count

    def _count_without_sections(self) -> int:
        """The loader needs no count, so none is stored: take the last symbol that it can reach."""
        layout = self._layout
        if DT_HASH in layout.tags:
            return int(layout.record("II", layout.offset_of(DT_HASH))[1])
        used = (info >> self._shift for infos, _ in self._relocations() for info in infos)
        return 1 + max([GnuHash(layout).last(), *used])

    def _relocated(self, kinds: Collection[int]) -> list[int]:
        """The symbols that relocations of these types name; 0 stands for none."""
        shift, low = self._shift, (1 << self._shift) - 1
        every = (infos for infos, _ in self._relocations())
        return sorted({info >> shift for infos in every for info in infos if info & low in kinds})

    def _relocations(self) -> Iterator[tuple[Sequence[int], bool]]:
        """Each table's infos, and whether they may wait for the first call."""
        layout, tags = self._layout, self._layout.tags
        word, code = (8, "Q") if layout.wide else (4, "I")
        for table, length, addends in (
            (DT_RELA, DT_RELASZ, True),
            (DT_REL, DT_RELSZ, False),
            (DT_JMPREL, DT_PLTRELSZ, tags.get(DT_PLTREL) == DT_RELA),
        ):
            if not tags.get(length):
                continue
            fields = 3 if addends else 2
            size = word * fields
            count = tags[length] // size
            relative = min(count, tags.get(DT_RELACOUNT, 0)) if table == DT_RELA else 0
            start = layout.offset_of(table) + relative * size
            words = layout.numbers(code, layout.records(size, start, count - relative))
            yield words[1::fields], table == DT_JMPREL


def _fit(loads: list[Segment], page: int, may_share: bool) -> bool:
    """A file is mapped by whole pages, and each page has one segment's rights."""
    apart = ((a.address + a.memory - 1) // page < b.address // page for a, b in pairwise(loads))
    return (may_share or all(apart)) and not any((x.address - x.offset) % page for x in loads)
