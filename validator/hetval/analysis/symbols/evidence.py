"""What the diagnosis is told: who misses something, and what the environment defines."""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import field, replace
from itertools import chain, compress, repeat
from operator import attrgetter, contains
from typing import NamedTuple

from hetval.analysis.symbols.names import bare, demangle, fortran_stem, global_function, is_cxx
from hetval.groups import distinct, group
from hetval.knowledge.providers import library_stem
from hetval.model.names import Names
from hetval.model.packager import LOOSE, Packager
from hetval.model.report import Finding, Part, capped
from hetval.records import entity, record

_ODD = ("_MOD_", "_mp_", "_Z", ")")  # in each name whose stem takes more than `rstrip` and `lower`
_FEW = 500  # searches of every file, which cost less than a set of all their names


@entity
class Definer:
    """A shared library, archive or object, with the global names that it defines."""

    file: str  # as a finding shows it
    names: Set[str]  # mangled, without Mach-O's leading underscore
    package: str = ""
    listed: Names | None = None  # the same names, if they are at hand in this form

    @property
    def basename(self) -> str:
        """The file's name alone, which is the same in every variant's build folder."""
        return self.file.rpartition("/")[2]

    @functools.cached_property
    def stems(self) -> Set[str]:
        """All the keys of `by_stem` and a few more, at a fraction of its cost."""
        names = self._respellable()
        stems = set(map(str.lower, map(str.rstrip, names, repeat("_"))))
        stems.update(filter(None, map(_stem, chain(*map(Names.of(names).holding, _ODD)))))
        return stems

    @functools.cached_property
    def by_stem(self) -> Mapping[str | None, list[str]]:
        """Its names, by what their other spellings share."""
        return group(self._respellable(), _stem)

    def _respellable(self) -> list[str]:
        """Most names are of C++ classes and namespaces, which have no other spelling."""
        return (self.listed or Names.of(self.names)).matching(r"(?!_Z\D)[^\0]+")

    @functools.cached_property
    def rank(self) -> tuple[bool, bool, bool, int, str]:
        """Sorts real shared libraries first, then archives, then objects."""
        file = self.file
        return "/stubs/" in file, file.endswith(".o"), file.endswith(".a"), len(file), file


@record
class Link:
    """The binary, or the logged link or load, that misses something."""

    subject: str
    packager: Packager = LOOSE
    loads: tuple[str, ...] = ()  # the libraries that it is known to load
    macos: bool = False
    log: str | None = None
    lines: Mapping[str, int] = field(default_factory=dict)  # where the log first shows each name

    def has_loaded(self, definer: Definer) -> bool:
        """Whether the subject loads this library."""
        return library_stem(definer.file) in map(library_stem, self.loads)

    def cite(self, finding: Finding, names: Collection[str]) -> Finding:
        """The finding for these names, pointing at the first line that shows one."""
        line = min((self.lines[name] for name in names if name in self.lines), default=None)
        evidence, parts = capped(finding.evidence), tuple(map(Part, names))
        return replace(finding, file=self.log, line=line, evidence=evidence, parts=parts)


class Definition(NamedTuple):
    """A name in the file that defines it."""

    name: str
    definer: Definer


class Definitions:
    """Every name that the environment defines, read only once something is missing."""

    def __init__(self, load: Callable[[], Iterable[Definer]] = tuple) -> None:
        self._load = load
        self._by_identifier: dict[str, list[Definition]] = {}
        self._files: dict[str, list[Definer]] = {}
        self._spellings: dict[str, list[Definition]] = {}

    @functools.cached_property
    def definers(self) -> tuple[Definer, ...]:
        """The files, likeliest first."""
        return tuple(sorted(self._load(), key=lambda definer: definer.rank))

    def exact(self, name: str) -> list[Definer]:
        """The files that define a name, which a log may give demangled."""
        if not self.definers or name.startswith("_Z") or not is_cxx(name):
            return list(self._defining(name))
        wanted = name.replace(" ", "")
        return [
            found.definer
            for found in self.overloads(name)
            if demangle(found.name).replace(" ", "") == wanted
        ]

    def overloads(self, name: str) -> list[Definition]:
        """The C++ definitions with this one's qualified name, whatever their parameters."""
        wanted = bare(demangle(name))
        parts = [part.lstrip("~") for part in wanted.rpartition(" for ")[2].split("::")]
        # Mangling writes each part once, after its length; operators have codes instead.
        pieces = [f"{len(part)}{part}" for part in parts if part.isidentifier() and part != "std"]
        identifier = pieces[-1] if pieces else "_Z"
        if identifier not in self._by_identifier:
            self._by_identifier[identifier] = [
                Definition(found, definer)
                for definer, text in self._mangled
                if identifier in text
                for found in text.split("\n")
                if identifier in found and (pieces or not found.startswith("_ZN"))
            ]
        return [
            found
            for found in self._by_identifier[identifier]
            if all(piece in found.name for piece in pieces) and bare(demangle(found.name)) == wanted
        ]

    def spellings(self, name: str) -> list[Definition]:
        """The definitions that differ from a name only in case, underscores or C++ linkage."""
        stem = fortran_stem(name)
        if stem not in self._spellings:
            others = distinct(*(one.by_stem.get(stem, ()) for one in self._with_stem(stem)))
            every = (Definition(one, definer) for one in others for definer in self._defining(one))
            self._spellings[stem] = sorted(every, key=lambda found: found.definer.rank)
        return [found for found in self._spellings[stem] if found.name != name]

    def _defining(self, name: str) -> list[Definer]:
        if name not in self._files:
            if len(self._files) > _FEW and name not in self._every_name:
                return []
            self._files[name] = self._having(name, "names")
        return self._files[name]

    def _with_stem(self, stem: str) -> Iterable[Definer]:
        if len(self._spellings) > _FEW and stem not in self._every_stem:
            return ()
        return self._having(stem, "stems")

    def _having(self, key: str, among: str) -> list[Definer]:
        sets = map(attrgetter(among), self.definers)
        return list(compress(self.definers, map(contains, sets, repeat(key))))

    @functools.cached_property
    def _every_stem(self) -> set[str]:
        return set().union(*(definer.stems for definer in self.definers))

    @functools.cached_property
    def _every_name(self) -> set[str]:
        return set().union(*(definer.names for definer in self.definers))

    @functools.cached_property
    def _mangled(self) -> list[tuple[Definer, str]]:
        return [
            (definer, "\n".join(sorted(name for name in definer.names if name.startswith("_Z"))))
            for definer in self.definers
        ]


def _stem(name: str) -> str | None:
    plain = global_function(name) if name[:2] == "_Z" or name[-1] == ")" else name
    return fortran_stem(plain) if plain else None


def pairs(found: Mapping[str, Definition]) -> list[str]:
    """Evidence lines: each missing name beside the spelling that is defined, and where."""
    return [
        f"{demangle(name)} is wanted; {other.definer.file} defines {demangle(other.name)}"
        for name, other in found.items()
    ]
