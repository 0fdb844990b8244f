"""Give a package's libraries what its public headers and Fortran modules say of their symbols."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from hetval.analysis.abi import names
from hetval.analysis.symbols.names import bare, demangle
from hetval.binary.gfortran_module import read_module
from hetval.errors import UnavailableError
from hetval.facts.headers.catalog import WORD, Headers, is_header
from hetval.facts.headers.probe import Probe, Probed, ProbeError, find_compiler
from hetval.model.abi import Declared, Export, Library
from hetval.model.report import Unchecked
from hetval.model.target import Target
from hetval.model.types import RECORDS, Type

_RESERVED = re.compile("_[a-z]")
_DEFINITION = re.compile(r"\b(\w++)(?=\s*+(?:<[^;{}()]{0,200}>\s*)?\([^;{}]{0,2000}+\{)")


def with_interfaces(
    libraries: list[Library], files: Sequence[Path], root: Path, target: Target, types: list[Type]
) -> tuple[list[Library], list[Unchecked]]:
    """The libraries with what these headers and modules say, and what could not be read."""
    unchecked: list[Unchecked] = []
    if headers := list(filter(is_header, files)):
        installed = [path for path in headers if "include" in path.parts[len(root.parts) : -1]]
        source = _HeaderTypes(target, Headers(installed or headers, root), types)
        libraries = source.apply(libraries)
        unchecked += source.unchecked(libraries)
    modules = [path for path in files if path.suffix == ".mod" and path.is_file()]
    libraries, damaged = _with_modules(libraries, modules, types)
    return libraries, unchecked + damaged


class _HeaderTypes:
    """One package's headers, compiled once for all its libraries."""

    def __init__(self, target: Target, headers: Headers, types: list[Type]):
        self._target, self._headers, self._types = target, headers, types
        self._probed = Probed()
        self._opaque: set[str] = set()
        self.problems: list[str] = []

    def probe(self, symbols: set[str]) -> dict[str, int]:
        """The rows for those symbols that the headers declare."""
        first = len(self._types)
        plain = sorted(name for name in symbols if not names.is_mangled(name))
        if plain:
            self._run("c", plain)
        # What C could not read may be C++, even with C linkage.
        all_c = all(path.suffix == ".h" for path in self._headers.entry_points)
        unread = symbols.difference(
            plain if all_c and not self._probed.failed else self._probed.rows
        )
        if wanted := sorted(name for name in unread if self._may_be_cxx(name)):
            self._run("c++", wanted)
        records = [row for row in self._types[first:] if row.kind in RECORDS]
        complete = {row.name for row in records if row.size is not None}
        self._opaque = {row.name for row in records} - complete
        return self._probed.rows

    def apply(self, libraries: Sequence[Library]) -> list[Library]:
        """The libraries with header types, and with what the headers leave out marked."""
        rows = self.probe({export.name for library in libraries for export in library.exports})
        known = rows or self._headers.words
        shares = [sum(export.name in known for export in item.exports) for item in libraries]
        loaded = {name for library in libraries for name in library.needed}
        # An enum that has a parameter of its own is reached through that, if it matters.
        by_type = self._headers.parameter_types
        enums = tuple(row for row in self._probed.enums if self._types[row].name not in by_type)
        found = []
        for library, share in zip(libraries, shares, strict=True):
            # A library that only its siblings use has nothing in the headers, and nothing public.
            if share or self._declares_cxx(library) or (rows and library.name in loaded):
                found.append(self._described(library, enums if share == max(shares) else ()))
            else:
                found.append(self._without_reserved(library))
        return found

    def _described(self, library: Library, enums: tuple[int, ...]) -> Library:
        rows = self._probed.rows
        exports = tuple(
            item._replace(
                header_type=rows.get(item.name) if item.default else None,
                declared=self._declared(item),
            )
            for item in library.exports
        )
        headers = tuple(sorted(self._headers.visible))
        return library._replace(exports=exports, headers=headers, enums=enums)

    def unchecked(self, libraries: Sequence[Library]) -> Iterator[Unchecked]:
        """What went wrong with the headers, if it left a public symbol without a type."""
        failed = [f"{path.name} ({why})" for path, why in self._probed.failed.items()]
        problems = [
            *self.problems,
            *([f"they don't compile: {'; '.join(failed[:3])}"] * bool(failed)),
        ]
        for library in libraries:
            untyped = (e for e in library.exports if not (e.debug_type or e.header_type))
            public = not library.headers or any(e.name in self._headers.words for e in untyped)
            if problems and public:
                yield Unchecked(library.path, "headers", problems[0])

    def _without_reserved(self, library: Library) -> Library:
        """Headers that seem to declare none of its symbols still speak against `_such` names."""
        return library._replace(
            exports=tuple(
                item._replace(declared="absent")
                if _RESERVED.match(item.name) and not item.version and self._probed.failed
                else item
                for item in library.exports
            )
        )

    def _declares_cxx(self, library: Library) -> bool:
        return any(names.is_mangled(e.name) and self._may_be_cxx(e.name) for e in library.exports)

    def _may_be_cxx(self, symbol: str) -> bool:
        parts = names.parse(symbol).parts
        return bool(parts) and self._headers.words.issuperset(parts) and parts[0] != "std"

    def _declared(self, export: Export) -> Declared:
        name = names.parse(export.name)
        if name.template and self._is_instantiated(export.name):
            return "instantiated"
        hidden = names.is_mangled(export.name) and not self._opaque.isdisjoint(name.scopes)
        mentioned = all(p in self._headers.words or p in self._probed.words for p in name.parts)
        if mentioned and not hidden:
            return "declared"
        # A version script is a promise of its own, and Fortran needs no header.
        deliberate = export.version or names.is_fortran(export.name)
        return "unknown" if deliberate or not self._probed.words else "absent"

    def _is_instantiated(self, symbol: str) -> bool:
        """Whether programs can't make their own copy of this instance of a public template."""
        if not self._may_be_cxx(symbol):
            return False
        text = demangle(symbol).rpartition(" for ")[2]
        if not self._probed.words.issuperset(WORD.findall(text)):
            return False
        of_member_template = ">(" in text and ">::" in text.partition("(")[0]
        if names.parse(symbol).parts[-1] in self._headers.instantiated and not of_member_template:
            return True
        *scopes, last = bare(text).split("::")
        ordinary = "(" in text and WORD.fullmatch(last) and last not in scopes
        return bool(ordinary) and last not in self._defined_inline

    @cached_property
    def _defined_inline(self) -> set[str]:
        return set(_DEFINITION.findall(self._probed.source))

    def _run(self, language: str, symbols: list[str]) -> None:
        roots = dict.fromkeys(package.root for package in self._target.packages)
        others = [up / "include" for root in roots for up in (root, *root.glob("targets/*"))]
        try:
            command = [*self._compiler(language), *(f"-I{path}" for path in others)]
            probed = Probe(self._headers, language, command).run(symbols, self._types)
        except (ProbeError, UnavailableError) as error:
            self.problems.append(f"they could not be compiled as {language.upper()}: {error}")
            probed = Probed(failed=dict.fromkeys(self._headers.entry_points, str(error)))
        self._probed.rows.update(probed.rows)
        self._probed.enums += probed.enums
        self._probed.words |= probed.words
        self._probed.failed, self._probed.source = probed.failed, probed.source

    def _compiler(self, language: str) -> list[str]:
        if command := find_compiler(language) or self._target.packager.compiler():
            return command
        raise ProbeError("there is no compiler on the PATH, nor one that CC or CXX names")


def _with_modules(
    libraries: Sequence[Library], modules: Sequence[Path], types: list[Type]
) -> tuple[list[Library], list[Unchecked]]:
    """The libraries with the types that Fortran modules give, and the modules that are damaged."""
    rows: dict[str, int] = {}
    unchecked = []
    for path in modules:
        first = len(types)
        try:
            rows = read_module(path, types) | rows
        except ValueError as error:
            del types[first:]
            unchecked.append(Unchecked(path.name, "types", str(error)))

    def described(export: Export) -> Export:
        if export.name in rows:
            row = export.header_type or rows[export.name] or None
            return export._replace(header_type=row, declared="declared")
        left_out = "_MOD_" in export.name and not unchecked
        return export._replace(declared="absent") if left_out else export

    return [
        library._replace(exports=tuple(map(described, library.exports)))
        if any(export.name in rows for export in library.exports)
        else library
        for library in libraries
    ], unchecked
