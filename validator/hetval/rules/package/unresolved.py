"""Find the symbols that are truly undefined, and have `rules.symbols` name their cause."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from hetval.analysis.loading.bindings import Bindings, not_in
from hetval.analysis.loading.hosts import Hosts
from hetval.analysis.loading.merging import merged
from hetval.analysis.loading.specs import spec_name
from hetval.analysis.symbols.evidence import Definer, Definitions, Link
from hetval.analysis.symbols.names import demangle
from hetval.knowledge import mpi, system
from hetval.knowledge.providers import (
    LIBCXX,
    LIBSTDCXX,
    MPI,
    provider_of_library,
    provider_of_symbol,
)
from hetval.model.binary import Binary, Symbol
from hetval.model.report import Finding, Severity, Unchecked
from hetval.model.scene import Process, Scene
from hetval.rules.symbols.diagnosis import diagnose_symbols
from hetval.rules.symbols.undefined import UNDEFINED_SYMBOL

Symbols = tuple[Symbol, ...]
Blamed = Iterator[tuple[Binary, Finding]]


def check(scene: Scene) -> Iterator[Finding | Unchecked]:
    """Look at each binary's own imports, then at those of the libraries that it loads."""
    if scene.target.unsolved:
        return
    case = _Case(scene)
    # A library that is not found explains the symbols too.
    processes = [process for process in scene.processes if not process.missing]
    found = [item for process in processes for item in case.of_root(process)]
    found += [item for process in processes for item in case.of_dependencies(process)]
    yield from merged(scene, [*found, *case.of_objects()])
    for process in scene.processes:
        if process.missing:
            why = "a library that it needs is not found, and might define any of them"
            yield Unchecked(scene.subject(process.root), "symbols", why)


class _Case:
    def __init__(self, scene: Scene):
        self.scene = scene
        self.bindings = Bindings()
        self.hosts = Hosts(scene, self.bindings)
        self.definitions = Definitions(
            lambda: self._definers([*scene.surroundings(), *scene.c_library()])
        )
        self.alone: dict[Binary, set[Symbol]] = {}  # what each of the target's own leaves undefined
        self.reported: dict[Binary, set[Symbol]] = {}

    def of_root(self, process: Process) -> Blamed:
        root = process.root
        symbols = self._unresolved(root, process)
        self.alone[root] = set(symbols)
        if symbols and root.kind == "library":
            if lent := self.hosts.lent_by_python(root, symbols):
                yield root, self._no_python(root, lent)
            symbols, by_luck, split, hostless, by_flags = self.hosts.settle(root, symbols)
            remark = "; everything here that needs it loads the provider, but others may not"
            for _, item in self._diagnose(process, by_luck, "warning"):
                yield root, replace(item, message=item.message + remark)
            remark = "; it works as pkg-config links it, but can't be opened by itself"
            for _, item in self._diagnose(process, by_flags, "warning"):
                yield root, replace(item, message=item.message + remark)
            if hostless:
                yield root, self._no_host(root, hostless)
            initialised = self._from_callers_mpi(root, symbols)
            symbols = tuple(symbol for symbol in symbols if symbol not in initialised)
            remark = "; it works in a program that links MPI, but can't be opened by itself"
            for _, item in self._diagnose(process, initialised, "warning"):
                yield root, replace(item, message=item.message + remark)
            if split:
                yield root, self._no_single_host(root, split)
        self.reported[root] = set(symbols)
        if root.flat:
            unsure = tuple(
                symbol for symbol in symbols if self._may_be_the_systems(symbol, process)
            )
            symbols = tuple(symbol for symbol in symbols if symbol not in unsure)
            remark = ", unless one of macOS's own libraries does, which can't be read"
            for _, item in self._diagnose(process, unsure, "warning"):
                yield root, replace(item, message=item.message + remark)
        yield from self._diagnose(process, symbols, "error")

    def of_dependencies(self, process: Process) -> Blamed:
        """A library that may borrow symbols still needs them from each program that loads it."""
        root = process.root
        for library in process.loaded[1:]:
            is_own = library in self.alone
            symbols = self._unresolved(library, process)
            if symbols and is_own:
                known = (self.reported if root.kind == "executable" else self.alone)[library]
                symbols = tuple(symbol for symbol in symbols if symbol not in known)
            elif symbols and root.kind == "library":
                symbols = self.hosts.settle(library, symbols).missing
            if not symbols or library.flat or (library in self.scene.own and not is_own):
                continue
            # A function that a dependency lacks stops only those who make it call that function.
            fatal = any(self.bindings.at_load(library, symbol) for symbol in symbols)
            fatal |= self.hosts.choices.not_in_default(library, symbols) != symbols
            fatal |= not is_own and self.scene.target.packager == "none"
            for _, item in self._diagnose(process, symbols, "error" if fatal else "warning"):
                message = f"in {library.name}, which it loads, {item.message}"
                yield root, replace(item, message=message)

    def of_objects(self) -> Blamed:
        """What is not linked yet may leave anything undefined, but not misspell its neighbours."""
        scene = self.scene
        unlinked = [binary for binary in scene.binaries if binary.kind in ("object", "archive")]
        if scene.target.packager != "none" or not unlinked:
            return
        definitions = Definitions(lambda: self._definers(()))
        defined = set().union(*(binary.export_names for binary in scene.binaries))
        for binary in unlinked:
            names = {symbol.name for symbol in binary.imports if not symbol.weak} - defined
            # A wrapper calls the routine that it is named after: `dgemm` calls `dgemm_`.
            for member in binary.members or (binary,):
                stems = {name.lower().rstrip("_") for name in member.export_names}
                names -= {s.name for s in member.imports if s.name.lower().rstrip("_") in stems}
            wanted = sorted(name for name in names if name.endswith("_") or name.startswith("_Z"))
            wanted = [name for name in wanted if not provider_of_symbol(name)]
            for item in diagnose_symbols(Link(scene.subject(binary)), wanted, definitions):
                if item.rule in ("fortran-mangling", "string-abi"):
                    severity: Severity = "error" if binary.kind == "object" else "warning"
                    yield binary, replace(item, severity=severity)

    def _from_callers_mpi(self, library: Binary, symbols: Symbols) -> Symbols:
        """Whoever uses a library that never starts MPI must link MPI, to start it."""
        owner = self.scene.owner(library)
        if not owner or not any(mpi.family_of_package(spec_name(spec)) for spec in owner.depends):
            return ()
        if any(symbol.name.startswith("MPI_Init") for symbol in symbols):
            return ()
        return tuple(symbol for symbol in symbols if provider_of_symbol(symbol.name) is MPI)

    def _unresolved(self, binary: Binary, process: Process) -> Symbols:
        symbols = self.bindings.unresolved(binary, process)
        if not symbols:
            return ()
        links = {link.name: link for link in process.links_of[binary]}
        unread = {link.name for link in process.links if link.system and binary.format == "elf"}
        symbols = self._not_from_libc(symbols, process)
        loaded = {mpi.family_of_library(link.name) for link in process.links} - {None}

        def is_explained(symbol: Symbol) -> bool:
            link = links.get(symbol.library)
            if link and symbol.version:  # a version that is not there is `version-floor`
                return not link.found or _lacks_version(link.found, symbol.version)
            family = mpi.family_of_symbol(symbol.name) if loaded else None
            if family and family not in loaded:  # this is `mpi-mix`
                return True
            return any(_may_define(name, symbol) for name in unread)

        return tuple(symbol for symbol in symbols if not is_explained(symbol))

    def _not_from_libc(self, symbols: Symbols, process: Process) -> Symbols:
        """Every program has libc. This machine's stands in for another system's."""
        unread = {link.name for link in process.links if link.system}
        if process.root.format == "elf":
            names = {"libc.so.6", *unread} - {binary.name for binary in process.loaded}
            return not_in((b for b in self.scene.c_library() if b.name in names), symbols)
        owners = set(map(provider_of_library, unread)) - {None}
        if LIBCXX in owners:  # the names that both C++ runtimes have count as libstdc++'s
            owners.add(LIBSTDCXX)
        flat = not_in(self.scene.c_library(), [s for s in symbols if not s.library])
        return tuple(symbol for symbol in symbols if symbol.library) + tuple(
            symbol
            for symbol in flat
            if not system.may_be_of_macos(symbol.name)
            and provider_of_symbol(symbol.name) not in owners
        )

    def _may_be_the_systems(self, symbol: Symbol, process: Process) -> bool:
        is_known = provider_of_symbol(symbol.name) or self.definitions.exact(symbol.name)
        return not is_known and any(link.system for link in process.links)

    def _diagnose(self, process: Process, symbols: Symbols, severity: Severity) -> Blamed:
        if not symbols:
            return
        root, scene = process.root, self.scene
        loads = tuple(dict.fromkeys(link.name for link in process.links))
        link = Link(scene.subject(root), scene.target.packager, loads, root.format == "macho")
        # The name is there, but not where or as the loader must find it.
        present = [s for s in symbols if any(s.name in b.export_names for b in process.loaded[1:])]
        if present:
            yield root, replace(self._misplaced(root, present), severity=severity)
        names = dict.fromkeys(symbol.name for symbol in symbols if symbol not in present)
        for item in diagnose_symbols(link, names, self.definitions):
            yield root, replace(item, severity=severity)

    def _misplaced(self, binary: Binary, symbols: list[Symbol]) -> Finding:
        first = symbols[0]
        place = (
            f"version {first.version}" if first.version else first.library or "a default version"
        )
        return UNDEFINED_SYMBOL.finding(
            self.scene.subject(binary),
            f"{demangle(first.name)} is loaded, but not in {place}, where it was linked to",
            evidence=(f"{demangle(s.name)}{'@' * bool(s.version)}{s.version}" for s in symbols),
            fix="Use the release of the library that it was linked against, or link it again.",
        )

    def _no_python(self, library: Binary, symbols: Symbols) -> Finding:
        return UNDEFINED_SYMBOL.finding(
            self.scene.subject(library),
            "it leaves Python's symbols undefined, but is no extension and none here loads it; "
            "it works only in the interpreter, or in a program that links libpython",
            evidence=[symbol.name for symbol in symbols[:3]],
            fix="If it embeds Python, link it with `python3-config --embed --ldflags`.",
            severity="warning",
        )

    def _no_host(self, plugin: Binary, symbols: Symbols) -> Finding:
        return UNDEFINED_SYMBOL.finding(
            self.scene.subject(plugin),
            "it is one of several plugins for a program that is not here, so the symbols that it "
            "borrows could not be checked",
            evidence=[demangle(symbol.name) for symbol in symbols[:3]],
            fix="Ship the plugins with that program, or depend on it.",
            severity="warning",
        )

    def _no_single_host(self, plugin: Binary, split: Iterable[tuple[Process, Symbols]]) -> Finding:
        return UNDEFINED_SYMBOL.finding(
            self.scene.subject(plugin),
            "it binds its symbols when it is loaded, and no single program defines them all, "
            "so it can never load",
            evidence=[
                f"{self.scene.subject(host.root)} lacks {demangle(symbol.name)}"
                for host, lacks in list(split)[:5]
                for symbol in lacks[:20]
            ],
            fix="Link it with -Wl,-z,lazy in place of -z now, so that each function is looked up "
            "when first called. Declare weak the variables that only some hosts have.",
        )

    def _definers(self, others: Iterable[Binary]) -> Iterator[Definer]:
        for binary in (*self.scene.binaries, *others):
            if binary.kind != "executable":
                owner = self.scene.owner(binary)
                name = owner.name if owner and owner is not self.scene.target.package else ""
                yield Definer(self.scene.subject(binary), binary.export_names, name)


def _lacks_version(library: Binary, version: str) -> bool:
    return bool(library.versions_defined) and version not in library.versions_defined


def _may_define(unread: str, symbol: Symbol) -> bool:
    """Whether a library that the user's system supplies could be the one with this symbol."""
    provider = provider_of_symbol(symbol.name)
    if system.is_driver(unread):
        known = provider_of_library(unread)
        # The driver's names outnumber those that we can be sure of.
        is_cuda = bool(known) and symbol.name.startswith("cu") and symbol.name[2:3].isupper()
        return provider is known or (provider is None and is_cuda)
    if system.is_glibc(unread):  # the linker would have given its names a version
        return False
    return provider is None or provider.spack == "mpi"
