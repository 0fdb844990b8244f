"""Which of a binary's imports nothing in a process defines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import filterfalse
from typing import NamedTuple

from hetval.groups import group, reachable
from hetval.model.binary import Binary, Symbol, Symbols
from hetval.model.scene import Link, Process


class _Outcome(NamedTuple):
    definers: frozenset[Binary]
    left: Symbols


class Bindings:
    """Looks symbols up as the loader does, once for each binary rather than for each process."""

    def __init__(self) -> None:
        self._last: dict[Binary, _Outcome] = {}
        self._last_in: dict[Binary, Process] = {}
        self._at_load: dict[Binary, Mapping[str, bool]] = {}

    def unresolved(self, binary: Binary, process: Process) -> Symbols:
        """The imports that would stop it. Weak ones are optional, and unused ones never sought."""
        last = self._last.get(binary)
        if binary.format == "macho":
            return _unresolved_by_dyld(binary, process)
        if last and last.definers <= process.members:
            return (
                last.left if process is self._last_in[binary] else not_in(process.loaded, last.left)
            )
        scope = process.loaded[1:] if binary.kind == "executable" else process.loaded
        definers, left = _look_up_imports(scope, binary)
        sought = self._bindings(binary) if left else {}
        left = tuple([symbol for symbol in left if symbol.name in sought])
        self._last[binary], self._last_in[binary] = _Outcome(definers, left), process
        return left

    def at_load(self, binary: Binary, symbol: Symbol) -> bool:
        """Whether the symbol must be there to load it, rather than when it is first called."""
        return binary.binds_now or self._bindings(binary).get(symbol.name, True)

    def _bindings(self, binary: Binary) -> Mapping[str, bool]:
        if binary not in self._at_load:
            self._at_load[binary] = binary.contents.import_bindings()
        return self._at_load[binary]


def not_in(scope: Iterable[Binary], symbols: Sequence[Symbol]) -> Symbols:
    """The symbols that none of these binaries defines."""
    return _look_up(tuple(scope), symbols).left if symbols else ()


def defined_in(scope: Iterable[Binary], symbols: Symbols) -> Symbols:
    """The symbols that one of these binaries defines."""
    return without(symbols, not_in(scope, symbols))


def without(symbols: Symbols, others: Iterable[Symbol]) -> Symbols:
    """The symbols less these, in their order."""
    gone = set(others)
    return tuple(filterfalse(gone.__contains__, symbols) if gone else symbols)


def _undefined(
    scope: Sequence[Binary], names: list[str], versions: Mapping[str, str]
) -> tuple[set[Binary], list[str]]:
    """Who defines some of the names, and those that nobody does."""
    definers = set()
    for binary in scope:
        if not names:
            break
        # Most programs are asked once or never, and some export more than any library.
        is_program = binary.kind == "executable"
        own = binary.exported_among(frozenset(names)) if is_program else binary.export_names
        if not own or own.isdisjoint(names):
            continue
        has_all = own.issuperset(names)
        left = [] if has_all else list(filterfalse(own.__contains__, names))
        if binary.versions_defined:
            there = names if has_all else filter(own.__contains__, names)
            left += binary.contents.refused(there, versions)
        if len(left) < len(names):
            definers.add(binary)
        names = left
    return definers, names


def _look_up_imports(scope: Sequence[Binary], binary: Binary) -> _Outcome:
    """Only what is left is read as symbols."""
    names, each = binary.contents.required()
    versions = dict(zip(names, each, strict=False))
    if len(versions) < len(each):  # one name is wanted in several versions
        return _look_up(scope, [symbol for symbol in binary.imports if not symbol.weak])
    definers, left = _undefined(scope, names, versions)
    symbols = binary.contents.imports_named(set(left)) if left else ()
    return _Outcome(frozenset(definers), tuple(sorted([s for s in symbols if not s.weak])))


def _look_up(scope: Sequence[Binary], symbols: Sequence[Symbol]) -> _Outcome:
    by_name = {symbol.name: symbol for symbol in symbols}
    definers, left = _undefined(scope, list(by_name), {s.name: s.version for s in symbols})
    missing = [by_name[name] for name in left]
    if len(by_name) < len(symbols):  # one name is wanted in several versions
        for symbol in {symbol for symbol in symbols if symbol is not by_name[symbol.name]}:
            definer = next((binary for binary in scope if binary.defines(symbol)), None)
            definers.update([definer] if definer else [])
            missing += [] if definer else [symbol]
    return _Outcome(frozenset(definers), tuple(sorted(missing)))


def _unresolved_by_dyld(binary: Binary, process: Process) -> Symbols:
    """A two-level import must come from the library that it names; a flat one, from any."""
    by_library = group((s for s in binary.imports if not s.weak), lambda symbol: symbol.library)
    left = not_in(process.loaded, by_library.pop("", []))
    for link in process.links_of[binary]:
        providers = _with_reexports(link, process)
        if all(provider.found for provider in providers):
            scope = (provider.found for provider in providers if provider.found)
            left += not_in(scope, by_library.get(link.name, []))
    return left


def _with_reexports(start: Link, process: Process) -> list[Link]:
    def passed_on(link: Link) -> Iterator[Link]:
        for item in process.links_of[link.found] if link.found else ():
            if item.name in item.needer.reexports:
                yield item

    return reachable([start], passed_on)
