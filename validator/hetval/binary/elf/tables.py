"""An ELF file's symbols and sections, read on demand."""

from collections.abc import Collection, Iterator, Mapping, Set
from functools import cache, cached_property
from itertools import pairwise
from typing import Any, NamedTuple

from hetval.binary.elf.layout import (
    DT_STRTAB,
    ET_REL,
    MAX_ENTRIES,
    PT_LOAD,
    SHF_COMPRESSED,
    SHT_DYNSYM,
    SHT_NOBITS,
    SHT_SYMTAB,
    Layout,
    SectionHeader,
    Segment,
    strings,
)
from hetval.model.binary import LARGEST_PAGE, Contents, Section, Symbol, SymbolKind

DT_PLTRELSZ, DT_HASH, DT_SYMTAB, DT_RELA, DT_RELASZ = 2, 4, 6, 7, 8
DT_REL, DT_RELSZ, DT_PLTREL, DT_JMPREL = 17, 18, 20, 23
DT_GNU_HASH, DT_VERSYM, DT_RELACOUNT = 0x6FFFFEF5, 0x6FFFFFF0, 0x6FFFFFF9
SHN_ABS, VERSION_HIDDEN = 0xFFF1, 0x8000
WEAK = (2, 10)  # STB_WEAK, and STB_GNU_UNIQUE for the variables of templates
KINDS: dict[int, SymbolKind] = {1: "object", 2: "function", 5: "object", 6: "tls", 10: "function"}
COPY_RELOCATION = {3: 5, 21: 19, 40: 20, 62: 5, 183: 1024}  # by e_machine
# The relocations that give a thread's variable a fixed offset, likewise.
STATIC_TLS_RELOCATIONS = {3: (14, 37), 21: (73,), 22: (56,), 40: (19,), 62: (18,), 183: (1030,)}
VISIBLE = (0, 3)  # STV_DEFAULT and STV_PROTECTED

Row = tuple[Any, ...]  # name, info, other, section, value, size


class Version(NamedTuple):
    """What an index in the version table stands for."""

    name: str = ""
    library: str = ""  # set for a version that is needed


UNVERSIONED = Version()


class ElfContents(Contents):
    """The dynamic symbols of what is loaded, or the linker's symbols of an object file."""

    def __init__(self, layout: Layout, versions: Mapping[int, Version], executable: bool):
        self._layout = layout
        self._versions = versions
        self._executable = executable

    @property
    def layout(self) -> Layout:
        """For the readers of its code."""
        return self._layout

    def imports(self) -> tuple[Symbol, ...]:
        with self._layout.opened():
            rows = self._rows()
            wanted = [index for index, row in enumerate(rows) if not row[3] and row[1] >> 4]
            if self._executable:  # it holds room for a library's variable, and so "defines" it
                copy = COPY_RELOCATION.get(self._layout.machine)
                wanted += sorted({index for index, kind, _ in self._relocations() if kind == copy})
            return self._symbols(rows, wanted)

    def exports(self) -> tuple[Symbol, ...]:
        with self._layout.opened():
            rows = self._rows()
            return self._symbols(rows, self._exported(rows))

    def export_names(self) -> Set[str]:
        return self._definitions.keys()

    def accepts(self, wanted: Symbol) -> bool:
        # These are the cases of check_match in glibc's elf/dl-lookup.c.
        for entry in self._definitions[wanted.name]:
            index, hidden = entry & ~VERSION_HIDDEN, entry & VERSION_HIDDEN
            if not wanted.version:
                if index <= 2 or not hidden:
                    return True
            elif index <= 1 or self._versions.get(index, UNVERSIONED).name == wanted.version:
                return True
        return False

    def bindings(self) -> Mapping[str, bool]:
        with self._layout.opened():
            rows = self._rows()
            at_load: dict[int, bool] = {}
            for index, _, lazy in self._relocations():
                at_load[index] = at_load.get(index) or not lazy
            names = strings(self._names(), [rows[index][0] for index in at_load])
            return dict(zip(names, at_load.values(), strict=True))

    def static_tls(self) -> Set[str]:
        kinds = STATIC_TLS_RELOCATIONS.get(self._layout.machine, ())
        with self._layout.opened():
            indexes = {index for index, kind, _ in self._relocations(kinds) if kind in kinds}
            rows = self._rows() if indexes else []
            return set(strings(self._names(), [rows[index][0] for index in indexes]))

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
        header = self._sections.get(name)
        if header is None:
            return None
        with self._layout.opened():
            data = self._layout.section_bytes(header)
        return Section(data, bool(header.flags & SHF_COMPRESSED), header.address)

    @cached_property
    def _sections(self) -> dict[str, SectionHeader]:
        layout = self._layout
        if not layout.sections or not layout.names_index:
            return {}
        stored = [header for header in layout.sections if header.type not in (0, SHT_NOBITS)]
        with layout.opened():
            table = layout.section_bytes(layout.sections[layout.names_index])
            names = strings(table, [header.name for header in stored])
        found: dict[str, SectionHeader] = {}
        for name, header in zip(names, stored, strict=True):
            found.setdefault(name, header)
        return found

    @cached_property
    def _definitions(self) -> dict[str, tuple[int, ...]]:
        """Each exported name, with its entries in the version table."""
        with self._layout.opened():
            rows = self._rows()
            exported = self._exported(rows)
            names = strings(self._names(), [rows[index][0] for index in exported])
            if all(version.library for version in self._versions.values()):
                return dict.fromkeys(names, (1,))
            entries = self._version_entries(len(rows))
            found: dict[str, tuple[int, ...]] = {}
            for name, index in zip(names, exported, strict=True):
                known = found.get(name, ())
                if entries[index] not in known:
                    found[name] = (*known, entries[index])
            return found

    def _exported(self, rows: list[Row]) -> list[int]:
        hidden_counts = self._layout.type == ET_REL
        return [
            index
            for index, (_, info, other, section, value, _) in enumerate(rows)
            if section
            and info >> 4
            and (hidden_counts or other & 3 in VISIBLE)
            and (value or section != SHN_ABS)  # the linker adds one such for each version
        ]

    def _symbols(self, rows: list[Row], indexes: list[int]) -> tuple[Symbol, ...]:
        if not indexes:
            return ()
        names = strings(self._names(), [rows[index][0] for index in indexes])
        entries = self._version_entries(len(rows))
        traits, make = cache(self._traits), Symbol._make
        symbols = []
        for name, index in zip(names, indexes, strict=True):
            _, info, _, _, address, size = rows[index]
            version, kind, weak, default, library = traits(info, entries[index])
            symbols.append(make((name, version, kind, size, weak, default, library, address)))
        return tuple(symbols)

    def _traits(self, info: int, entry: int) -> tuple[str, SymbolKind, bool, bool, str]:
        version, library = self._versions.get(entry & ~VERSION_HIDDEN, UNVERSIONED)
        kind = KINDS.get(info & 15, "other")
        return version, kind, info >> 4 in WEAK, not entry & VERSION_HIDDEN, library

    def _version_entries(self, count: int) -> tuple[int, ...]:
        if DT_VERSYM not in self._layout.tags:
            return (1,) * count
        return self._layout.record(f"{count}H", self._layout.offset_of(DT_VERSYM))

    def _symbol_section(self) -> SectionHeader | None:
        kind = SHT_SYMTAB if self._layout.type == ET_REL else SHT_DYNSYM
        return next((header for header in self._layout.sections if header.type == kind), None)

    def _names(self) -> memoryview:
        layout = self._layout
        if DT_STRTAB in layout.tags:
            return layout.dynamic_names()
        section = self._symbol_section()
        return layout.section_bytes(layout.sections[section.link]) if section else memoryview(b"")

    def _rows(self) -> list[Row]:
        layout, section = self._layout, self._symbol_section()
        size = 24 if layout.wide else 16
        if DT_SYMTAB in layout.tags:
            offset = layout.offset_of(DT_SYMTAB)
            count = section.size // size if section else self._count_without_sections()
        elif section and layout.type == ET_REL:
            offset, count = section.offset, section.size // size
        else:
            return []
        if layout.wide:
            return list(layout.table("IBBHQQ", offset, count))
        return [(row[0], *row[3:], *row[1:3]) for row in layout.table("IIIBBH", offset, count)]

    def _count_without_sections(self) -> int:
        """The loader needs no count, so none is stored: take the last symbol that it can reach."""
        layout = self._layout
        if DT_HASH in layout.tags:
            return int(layout.record("II", layout.offset_of(DT_HASH))[1])
        start = layout.offset_of(DT_GNU_HASH)
        bucket_count, first_hashed, bloom_words, _ = layout.record("IIII", start)
        buckets = start + 16 + bloom_words * (8 if layout.wide else 4)
        last = max((index for (index,) in layout.table("I", buckets, bucket_count)), default=0)
        chains = buckets + 4 * (bucket_count - first_hashed)
        while last >= max(first_hashed, 1) and not layout.record("I", chains + 4 * last)[0] & 1:
            last += 1
            if last > MAX_ENTRIES:
                raise ValueError("its hash table has no end")
        return 1 + max([last, *(index for index, _, _ in self._relocations())])

    def _relocations(self, nameless: Collection[int] = ()) -> Iterator[tuple[int, int, bool]]:
        """The symbol's index, the type, and whether it may wait for the first call.

        Of those without a symbol, only the `nameless` types are given.
        """
        layout, tags = self._layout, self._layout.tags
        word, shift = (8, 32) if layout.wide else (4, 8)
        for table, length, addends in (
            (DT_RELA, DT_RELASZ, True),
            (DT_REL, DT_RELSZ, False),
            (DT_JMPREL, DT_PLTRELSZ, tags.get(DT_PLTREL) == DT_RELA),
        ):
            if not tags.get(length):
                continue
            fields = "WWW" if addends else "WW"
            size = word * len(fields)
            count = tags[length] // size
            relative = min(count, tags.get(DT_RELACOUNT, 0)) if table == DT_RELA else 0
            start = layout.offset_of(table) + relative * size
            for row in layout.table(fields, start, count - relative):
                if (index := row[1] >> shift) or row[1] in nameless:
                    yield index, row[1] - (index << shift), table == DT_JMPREL


def _fit(loads: list[Segment], page: int, may_share: bool) -> bool:
    """A file is mapped by whole pages, and each page has one segment's rights."""
    apart = ((a.address + a.memory - 1) // page < b.address // page for a, b in pairwise(loads))
    return (may_share or all(apart)) and not any((x.address - x.offset) % page for x in loads)
