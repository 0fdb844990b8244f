"""Find the symbols that are truly undefined, and have `rules.symbols` name their cause."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import filterfalse
from operator import attrgetter
from typing import TYPE_CHECKING

from hetval import patterns
from hetval.analysis.excuses import system_library
from hetval.analysis.excuses.lazy_call import lazy
from hetval.analysis.excuses.plugin_host import Lacks
from hetval.analysis.excuses.underlinked import from_callers_mpi
from hetval.analysis.loading.bindings import not_in, without
from hetval.analysis.loading.hosts import Hosts, Loan
from hetval.analysis.symbols.evidence import Definer, Definitions, Link
from hetval.analysis.symbols.names import demangle
from hetval.groups import distinct
from hetval.knowledge import mpi
from hetval.knowledge.providers import provider_of_symbol
from hetval.model.binary import Binary, Symbol, Symbols
from hetval.model.report import Finding, Severity, Unchecked
from hetval.model.rule import Fault, Result
from hetval.model.scene import Process, Scene
from hetval.rules.symbols.undefined import UNDEFINED_SYMBOL

if TYPE_CHECKING:
    from hetval.analysis.loading.borrowing import Borrowing


_DECORATED = patterns.lazy(rb"_(?:Z|\0(?<!_GLOBAL_OFFSET_TABLE_\0))")


def check(scene: Scene) -> Iterator[Result]:
    """Look at each binary's own imports, then at those of the libraries that it loads."""
    if scene.target.unsolved:
        return
    case = _Case(scene)
    whole = [process for process in scene.processes if not process.missing]
    for process in whole:
        yield from case.of_root(process)
    for process in whole:
        for library in process.loaded[1:]:
            if symbols := case.hosts.bindings.unresolved(library, process):
                yield from case.of_dependency(process, library, symbols)
    for process in scene.processes:
        if process.missing:
            why = "a library that it needs is not found, and might define any of them"
            yield Unchecked(scene.subject(process.root), "symbols", why)
    if not scene.target.packager.owns_files:
        yield from _misspelled_in_objects(scene, case.definers)


class _Case:
    def __init__(self, scene: Scene):
        self.scene, self.hosts = scene, Hosts(scene)
        loaded = (binary for process in scene.processes for binary in process.loaded)
        self._definer = functools.cache(functools.partial(_definer, scene))
        self.definitions = Definitions(
            lambda: self.definers(*scene.surroundings(), *scene.c_library(), *loaded)
        )
        self.alone: dict[Binary, Symbols] = {}  # what each of the target's own leaves undefined
        self.reported: dict[Binary, Symbols] = {}  # those of them that no host supplies

    def definers(self, *others: Binary) -> list[Definer]:
        """The target's own files that a link could use, and these."""
        every = distinct(self.scene.binaries, others)
        return [self._definer(binary) for binary in every if binary.kind != "executable"]

    def of_root(self, process: Process) -> Iterator[Result]:
        root, scene = process.root, self.scene
        self.alone[root] = self.reported[root] = ()
        if not (symbols := self.hosts.undefined_in(process)):
            return
        loans, symbols = self._undefined(root, process, symbols)
        self.alone[root] = symbols
        if symbols and root.kind == "library":
            borrowed, symbols, divided = self._borrow(root, symbols)
            mpi_calls = from_callers_mpi(scene, root, symbols)
            loans, symbols = [*loans, *borrowed, mpi_calls], without(symbols, mpi_calls.symbols)
            if divided:
                yield scene.load_fault(root, _no_single_host(scene, root, divided))
        self.reported[root] = symbols
        unsure = system_library.perhaps_of_macos(process, symbols, self.definitions)
        for loan in (*loans, unsure):
            yield from self._lent(process, loan) if loan.symbols else ()
        for finding in self._diagnose(process, without(symbols, unsure.symbols)):
            yield scene.load_fault(root, finding)

    def of_dependency(
        self, process: Process, library: Binary, symbols: Symbols
    ) -> Iterator[Result]:
        """A library that may borrow symbols still needs them from each program that loads it."""
        root, scene = process.root, self.scene
        _, symbols = self._undefined(library, process, symbols)
        if library in self.alone:
            known = self.reported if root.kind == "executable" else self.alone
            symbols = without(symbols, known[library])
        elif symbols and root.kind == "library":
            loans, symbols, _ = self._borrow(library, symbols)
            blamed = {True: scene.subject(library), False: scene.subject(root)}
            yield from (loan.granted(blamed[loan.proven]) for loan in loans)
        # One of the target's own that lacks a library has been reported for that.
        if not symbols or library.flat or (library in scene.own and library not in self.alone):
            return
        loan = lazy(self.hosts, library, symbols)
        excused = loan.granted(scene.subject(root)) if loan else None
        for item in self._diagnose(process, symbols):
            message = f"in {library.name}, which it loads, {item.message}"
            yield scene.load_fault(root, replace(item, message=message), excused)

    def _borrow(self, library: Binary, symbols: Symbols) -> "Borrowing":
        from hetval.analysis.loading.borrowing import borrow  # late: most libraries lack nothing

        return self.hosts.once(borrow, self.hosts, library, symbols)

    def _undefined(
        self, binary: Binary, process: Process, symbols: Symbols
    ) -> tuple[list[Loan], Symbols]:
        """What the user's system is taken to define, and the rest that no other rule explains."""
        if binary.format == "elf":
            symbols = _not_from_libc(self.scene, process, symbols)
        else:  # those that name their library say the most
            symbols = tuple(sorted(symbols, key=lambda symbol: not symbol.library))
        symbols = _not_another_rules(binary, process, symbols)
        loans = system_library.assumed(self.scene, binary, process, symbols)
        return loans, without(symbols, (symbol for loan in loans for symbol in loan.symbols))

    def _lent(self, process: Process, loan: Loan) -> Iterator[Result]:
        root, subject = process.root, self.scene.subject(process.root)
        if not loan.remark:
            yield loan.granted(subject)
            yield from [Unchecked(subject, "symbols", loan.line)] if loan.unread else ()
            return
        if loan.fix:
            names = [symbol.name for symbol in loan.symbols]
            shown = map(demangle, names[:3])
            found = [
                UNDEFINED_SYMBOL.finding(subject, "", evidence=shown, fix=loan.fix, names=names)
            ]
        else:
            found = self._diagnose(process, loan.symbols)
        for item in found:
            remarked = replace(item, message=item.message + loan.remark)
            yield self.scene.load_fault(root, remarked, loan.granted(subject))

    def _diagnose(self, process: Process, symbols: Symbols) -> list[Finding]:
        if not symbols:
            return []
        root, scene = process.root, self.scene
        loads = distinct(link.name for link in process.first_links)
        link = Link(scene.subject(root), scene.target.packager, loads, root.format == "macho")
        wanted = {symbol.name for symbol in symbols}
        there = set().union(*(wanted & binary.export_names for binary in process.loaded[1:]))
        present = [symbol for symbol in symbols if symbol.name in there]
        names = distinct(symbol.name for symbol in without(symbols, present))
        misplaced = [_misplaced(link.subject, present)] if present else []
        return misplaced + _causes(link, names, self.definitions)


def _causes(link: Link, names: Sequence[str], definitions: Definitions) -> list[Finding]:
    from hetval.rules.symbols.causes import diagnose_symbols  # late: most targets lack nothing

    return diagnose_symbols(link, names, definitions)


def _not_from_libc(scene: Scene, process: Process, symbols: Symbols) -> Symbols:
    """Every program has libc. This machine's stands in for another system's."""
    unread = {link.name for link in process.first_links if link.system}
    names = {"libc.so.6", *unread} - {binary.name for binary in process.loaded}
    absent = [binary for binary in scene.c_library() if binary.name in names]
    return not_in(absent, symbols) if absent else symbols


def _not_another_rules(binary: Binary, process: Process, symbols: Symbols) -> Symbols:
    """A version that is not there is `version-floor`, and another MPI's name is `mpi-mix`."""
    links = {link.name: link for link in process.links_of[binary]}
    loaded = {mpi.family_of_library(link.name) for link in process.first_links} - {None}

    def is_explained(symbol: Symbol) -> bool:
        if symbol.version and (link := links.get(symbol.library)):
            versions = link.found.versions_defined if link.found else ()
            return bool(versions) and symbol.version not in versions
        return bool(loaded) and mpi.family_of_symbol(symbol.name) not in (None, *loaded)

    if not loaded and not any(map(attrgetter("version"), symbols)):
        return symbols
    return tuple(filterfalse(is_explained, symbols))


def _misspelled_in_objects(scene: Scene, definers: Callable[[], list[Definer]]) -> Iterator[Fault]:
    """What is not linked yet may leave anything undefined, but not misspell its neighbours."""
    unlinked = [binary for binary in scene.binaries if binary.kind in ("object", "archive")]
    definitions = Definitions(definers)
    imports = {binary: _decorated_imports(binary) for binary in unlinked}
    nowhere = set().union(*imports.values())
    for binary in scene.binaries if nowhere else ():
        nowhere -= nowhere & binary.export_names
    for binary in unlinked:
        severity: Severity = "error" if binary.kind == "object" else "warning"
        wanted = sorted(
            _not_wrapped(binary, set(filterfalse(provider_of_symbol, imports[binary] & nowhere)))
        )
        for item in _causes(Link(scene.subject(binary)), wanted, definitions):
            if item.rule in ("fortran-mangling", "string-abi"):
                yield scene.fault(binary, replace(item, severity=severity))


def _decorated_imports(binary: Binary) -> set[str]:
    """Fortran's and C++'s."""
    parts = (part for part in binary.members or (binary,) if part.contents.may_name(_DECORATED))
    names = set().union(*(part.contents.required().names for part in parts))
    names.discard("_GLOBAL_OFFSET_TABLE_")  # the linker's
    return {name for name in names if name.endswith("_") or name.startswith("_Z")}


def _not_wrapped(binary: Binary, names: set[str]) -> set[str]:
    """A wrapper's own routine is no misspelling: `dgemm` calls `dgemm_`."""
    for member in (binary.members or (binary,)) if names else ():
        if member.contents.may_name(_DECORATED) and (called := names.intersection(member.imported)):
            stems = {name.lower().rstrip("_") for name in member.exported}
            names -= {name for name in called if name.lower().rstrip("_") in stems}
    return names


def _misplaced(subject: str, symbols: Sequence[Symbol]) -> Finding:
    """The name is there, but not where or as the loader must find it."""
    first = symbols[0]
    place = f"version {first.version}" if first.version else first.library or "a default version"
    return UNDEFINED_SYMBOL.finding(
        subject,
        f"{demangle(first.name)} is loaded, but not in {place}, where it was linked to",
        evidence=(f"{demangle(s.name)}{'@' * bool(s.version)}{s.version}" for s in symbols),
        fix="Use the release of the library that it was linked against, or link it again.",
        names=(symbol.name for symbol in symbols),
    )


def _no_single_host(scene: Scene, plugin: Binary, lacks: Lacks) -> Finding:
    return UNDEFINED_SYMBOL.finding(
        scene.subject(plugin),
        "it binds its symbols when it is loaded, and no single program defines them all, "
        "so it can never load",
        evidence=[
            f"{scene.subject(host.root)} lacks {demangle(symbol.name)}"
            for host in sorted(lacks, key=lambda host: len(lacks[host]))[:5]
            for symbol in lacks[host][:20]
        ],
        fix="Link it with -Wl,-z,lazy in place of -z now, so that each function is looked up "
        "when first called. Declare weak the variables that only some hosts have.",
        names=distinct(symbol.name for symbols in lacks.values() for symbol in symbols),
    )


def _definer(scene: Scene, binary: Binary) -> Definer:
    owner = scene.owner(binary)
    name = owner.name if owner and owner is not scene.target.package else ""
    return Definer(scene.subject(binary), binary.export_names, name, binary.exported)
