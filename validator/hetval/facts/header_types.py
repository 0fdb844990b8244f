"""Give a package's libraries what its public headers and Fortran modules say of their symbols."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence, Set
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hetval.analysis.abi import names
from hetval.binary.gfortran_module import read_module
from hetval.facts.headers.catalog import Headers, is_header
from hetval.facts.headers.inline import inline_code
from hetval.facts.headers.reading import Reading
from hetval.files import sha256_file
from hetval.groups import distinct, group
from hetval.model.abi import Declared, Export, Library, Macro
from hetval.model.report import Unchecked
from hetval.model.target import Target
from hetval.model.types import Type

_RESERVED = re.compile("_[a-z]")
_FEW_SYMBOLS = 8  # headers that declare fewer may be strays, beside a package of the real ones


class Release(NamedTuple):
    """Where some libraries' interfaces are."""

    target: Target
    files: Sequence[Path]  # headers and modules
    root: Path
    given: bool  # the user says that these are the public headers
    used: Callable[[], Set[str]]  # the symbols that the libraries themselves refer to


def with_interfaces(
    libraries: list[Library], release: Release, types: list[Type]
) -> tuple[list[Library], list[Unchecked]]:
    """The libraries with what these headers and modules say, and what could not be read."""
    unchecked: list[Unchecked] = []
    if any(is_header(path, release.root) for path in release.files):
        source = _HeaderTypes(libraries, release, types)
        libraries = list(map(source.described, libraries))
        unchecked += source.unchecked(libraries)
    modules = [path for path in release.files if path.suffix == ".mod" and path.is_file()]
    libraries, damaged = _with_modules(libraries, modules, types)
    return libraries, unchecked + damaged


class _HeaderTypes:
    """Shares out what one package's headers say among its libraries."""

    def __init__(self, libraries: Sequence[Library], release: Release, types: list[Type]):
        root = release.root
        files = {path for path in release.files if is_header(path, root)}
        installed = {path for path in files if "include" in path.parts[len(root.parts) : -1]}
        self._headers = Headers(installed or files, root)
        self._elsewhere = Headers(files - (installed or files), root)
        self._shipped = tuple(sorted(self._headers.names))
        self._release, self._libraries, self._types = release, libraries, types
        self._symbols = symbols = {
            export.name for library in libraries for export in library.exports
        }
        self._reading = Reading(release.target, self._headers, symbols, types)
        known = self._reading.rows or self._headers.words
        self._shares = {
            (x.path, x.machine): sum(e.name in known for e in x.exports) for x in libraries
        }
        self._main = max(libraries, key=self._share)

    def described(self, library: Library) -> Library:
        """The library with header types, and with what the headers leave out marked."""
        reading = self._reading
        mangled = (e.name for e in library.exports if names.is_mangled(e.name))
        covered = self._share(library) or any(map(reading.may_be_cxx, mangled))
        if library is self._main:
            inline = inline_code(self._headers, self._symbols)
            library = library._replace(
                macros=reading.macros(), shipped=self._shipped, inline=inline
            )
        elif not self._share(library) and self._is_below_main(library):
            return library._replace(plugin=True)
        # A library that only its siblings use has nothing in the headers, and nothing public.
        if covered or (reading.rows and any(library.name in x.needed for x in self._libraries)):
            return self._with_types(library)
        return self._without_reserved(library)

    def unchecked(self, libraries: Sequence[Library]) -> Iterator[Unchecked]:
        """What went wrong with the headers, if it left a public symbol without a type."""
        for library in libraries if self._reading.problem else ():
            untyped = (e for e in library.exports if not (e.debug_type or e.header_type))
            public = not library.headers or any(e.name in self._headers.words for e in untyped)
            if public and not library.plugin:
                yield Unchecked(library.path, "headers", self._reading.problem)

    def _share(self, library: Library) -> int:
        """How many of its symbols the headers declare."""
        return self._shares[library.path, library.machine]

    def _is_below_main(self, library: Library) -> bool:
        above = posixpath.join(posixpath.dirname(self._main.path), "")
        inside = library.path.startswith(above) and "/" in library.path[len(above) :]
        return inside and self._share(self._main) > 0

    def _with_types(self, library: Library) -> Library:
        reading = self._reading
        for_fortran = self._for_fortran(library)
        said = [self._declared(item, for_fortran) for item in library.exports]
        absent = self._meaning_of_absence(library, said)
        exports = tuple(
            item._replace(
                header_type=reading.rows.get(item.name) if item.default else None,
                declared=absent if declared == "absent" else declared,
            )
            for item, declared in zip(library.exports, said, strict=True)
        )
        is_main = self._share(library) == self._share(self._main)
        enums = reading.enums if is_main else []
        passed = {row for row in enums if self._types[row].name in self._headers.parameter_types}
        return library._replace(
            exports=exports,
            headers=tuple(sorted(self._headers.visible)) if absent != "unknown" else (),
            enums=tuple(row for row in enums if row not in passed),
            parameter_enums=tuple(sorted(passed)),
            shipped=self._shipped,
            defined=tuple(sorted(reading.defined)),
            opaque=tuple(sorted(reading.opaque)),
            loose_types=self._loose_types(library) if is_main else (),
        )

    def _loose_types(self, library: Library) -> tuple[int, ...]:
        """Enums, C's records, and the classes that the library can throw."""
        tables = (item.name for item in library.exports if item.name.startswith("_ZTI"))
        thrown = {"::".join(names.parse(name).parts) for name in tables}
        rows = ((index, self._types[index]) for index in self._reading.others)
        return tuple(i for i, r in rows if r.enumerators or "::" not in r.name or r.name in thrown)

    def _for_fortran(self, library: Library) -> bool:
        """Whether more speaks for Fortran callers than a C name or two that end in `_`."""
        decorated = [export for export in library.exports if names.is_fortran(export.name)]
        return len(decorated) > 2 or any(
            "_MOD_" in item.name
            or item.name.rstrip("_") in self._headers.called
            or self._types[item.debug_type or 0].language == "fortran"
            or "fortran" in " ".join(library.needed)
            for item in decorated
        )

    def _declared(self, export: Export, for_fortran: bool) -> Declared:
        declared = self._reading.declared(export)
        if declared != "absent":
            return declared
        # A version script is a promise of its own, and Fortran needs no header.
        if export.version:
            return "unknown"
        if names.is_fortran(export.name):
            return "unknown" if for_fortran else "unmentioned"
        last = "".join(names.parse(export.name).parts[-1:])
        doubtful = last in self._elsewhere.words or self._reading.may_hide(export.name)
        return "unmentioned" if doubtful and not export.weak else "absent"

    def _meaning_of_absence(self, library: Library, said: list[Declared]) -> Declared:
        """What nothing declares and the release never uses may be there for another's header."""
        strong = [(e.name, s) for e, s in zip(library.exports, said, strict=True) if not e.weak]
        absent = [name for name, declared in strong if declared == "absent"]
        offered = sum(declared == "declared" for _, declared in strong)
        if self._release.given or len(absent) <= (offered or 2):
            return "absent"
        idle = sum(name not in self._used for name in absent)
        if idle <= (offered or max(len(absent) - idle, 2)):
            return "absent"
        serves_siblings = not offered and any(library.name in x.needed for x in self._libraries)
        is_stray = idle > 2 * offered and offered < _FEW_SYMBOLS and not serves_siblings
        return "unknown" if is_stray else "unmentioned"

    @cached_property
    def _used(self) -> Set[str]:
        return self._release.used()

    def _without_reserved(self, library: Library) -> Library:
        """Headers that seem to declare none of its symbols still speak against `_such` names."""
        return library._replace(
            exports=tuple(
                item._replace(declared="unmentioned")
                if _RESERVED.match(item.name) and not item.version and self._reading.problem
                else item
                for item in library.exports
            )
        )


def _with_modules(
    libraries: Sequence[Library], modules: Sequence[Path], types: list[Type]
) -> tuple[list[Library], list[Unchecked]]:
    """The libraries with the types that Fortran modules give, and the modules that are damaged."""
    rows: dict[str, int] = {}
    unchecked, constants = [], list[Macro]()
    for path, *_ in group(modules, sha256_file).values():  # some are shipped twice
        first = len(types)
        try:
            rows = read_module(path, types, constants) | rows
        except ValueError as error:
            del types[first:]
            unchecked.append(Unchecked(path.name, "types", str(error)))

    def described(export: Export) -> Export:
        if export.name in rows:
            row = export.header_type or rows[export.name] or None
            return export._replace(header_type=row, declared="declared")
        left_out = "_MOD_" in export.name and not unchecked
        return export._replace(declared="absent") if left_out else export

    shares = [sum(export.name in rows for export in item.exports) for item in libraries]
    found = [
        item._replace(exports=tuple(map(described, item.exports)), plugin=False) if share else item
        for item, share in zip(libraries, shares, strict=True)
    ]
    main = shares.index(max(shares))
    found[main] = found[main]._replace(macros=distinct(found[main].macros, constants))
    return found, unchecked
