"""Who is meant to define the symbols that a library leaves undefined.

A library may leave them to its interpreter, to its consumer, to the program that needs it, or to
the program that opens it. Each of these is looked for; none is taken for granted.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from hetval.analysis.loading import roles
from hetval.analysis.loading.bindings import Bindings, not_in
from hetval.analysis.loading.choices import Choices
from hetval.analysis.loading.pkg_config import companions
from hetval.analysis.loading.plugins import Plugins
from hetval.knowledge.providers import provider_of_symbol
from hetval.model.binary import Binary, Symbol
from hetval.model.scene import Process, Scene

Symbols = tuple[Symbol, ...]

# How an entry point begins, and the names that every interpreter which calls it defines.
_INTERPRETERS = {
    "luaopen_": r"luaL?_\w+",
    "boot_": r"(Perl|PL)_\w+|PerlIO\w*",
    "Init_": r"(rb|ruby)_\w+",
    "napi_register_module": r"(napi|node_api|uv)_\w+",
    r"[A-Z][a-z0-9_]*_Init$": r"(Tcl|Tk)_\w+",
}
_PYTHON_API = re.compile(r"_?Py[A-Z_]\w*")
_PYTHON_FOLDER = re.compile(r"(.*)/lib/(python\d\.\d+t?)/")


class Borrowing(NamedTuple):
    """What is left of a library's undefined symbols, once its hosts have been found."""

    missing: Symbols = ()
    by_luck: Symbols = ()  # defined by another library of each process that needs it
    split: tuple[tuple[Process, Symbols], ...] = ()  # no host will do: what each one lacks
    hostless: Symbols = ()  # those of a program that is not installed
    by_flags: Symbols = ()  # defined by a library that pkg-config has its consumers link


class Hosts:
    """Finds the hosts of one scene's libraries."""

    def __init__(self, scene: Scene, bindings: Bindings):
        self._scene = scene
        self._bindings = bindings
        self._is_named = cache(roles.names)
        self._plugins = Plugins(scene)
        self._definers: dict[str, list[Binary]] = {}
        self.settle = cache(self._settle)
        self.choices = Choices(scene, bindings)

    def _settle(self, library: Binary, symbols: Symbols) -> Borrowing:
        """Take away the symbols that the library is entitled to borrow."""
        symbols = self._not_from_interpreter(library, symbols)
        symbols = symbols and self.choices.not_chosen_later(library, symbols)
        if not symbols:
            return Borrowing()
        users = [user for user in self._users.get(library, ()) if user.root is not library]
        symbols = self._not_from_users(library, symbols, users)
        result = self._from_openers(library, symbols) if symbols else Borrowing()
        programs = [user for user in users if user.root.kind == "executable"]
        programs = programs or [u for u in users if roles.related(self._scene, u.root, library)]
        lacking = {s for user in programs for s in not_in(user.loaded, result.missing)}
        lucky = tuple(s for s in _unknown(result.missing) if programs and s not in lacking)
        missing = tuple(symbol for symbol in result.missing if symbol not in lucky)
        unknown = _unknown(missing)
        if unknown and library in self._hostless:
            known = tuple(symbol for symbol in missing if symbol not in unknown)
            return Borrowing(known, hostless=unknown)
        left = not_in(companions(self._scene, library), unknown) if unknown else ()
        flagged = tuple(symbol for symbol in unknown if symbol not in left)
        missing = tuple(symbol for symbol in missing if symbol not in flagged)
        return Borrowing(missing, lucky, result.split, by_flags=flagged)

    def _has_host(self, plugin: Binary, symbols: Symbols) -> bool:
        """Whether a program that could open it exports any of these, or ships with it."""
        lenders = self._lenders({symbol.name for symbol in symbols})
        return any(lender.kind == "executable" for lender in lenders) or any(
            host.root.kind == "executable" and roles.related(self._scene, host.root, plugin)
            for host in self._openers(plugin, symbols)
        )

    @cached_property
    def _hostless(self) -> list[Binary]:
        """The plugins of a program that is not here: nothing here has most of what they borrow."""
        orphans = []
        for process in self._scene.processes:
            root = process.root
            if root.kind == "library" and not process.missing:
                symbols = _unknown(self._bindings.unresolved(root, process))
                names = {symbol.name for symbol in symbols}
                lent = sum(bool(self._lenders({name})) for name in names)
                if 2 * lent < len(names) and not self._has_host(root, symbols):
                    orphans.append(root)
        return self._plugins.await_host(orphans)

    def _not_from_interpreter(self, library: Binary, symbols: Symbols) -> Symbols:
        """Without an interpreter's own names. An environment's Python must really have them."""
        api = tuple(symbol for symbol in symbols if _PYTHON_API.fullmatch(symbol.name))
        python = self._python_of(library) if api else None
        supplied = set(api) - set(not_in(python.loaded, api) if python else ())
        if api:  # it also brings the libraries that it loads itself
            symbols = not_in(python.loaded if python else self._scene.c_library(), symbols)
        for entry, pattern in _INTERPRETERS.items():
            names = {symbol for symbol in symbols if re.fullmatch(pattern, symbol.name)}
            if names and any(re.match(entry, name) for name in library.export_names):
                supplied |= names
        return tuple(symbol for symbol in symbols if symbol not in supplied)

    def lent_by_python(self, library: Binary, symbols: Symbols) -> Symbols:
        """Python's names in a public library for which no interpreter is in sight."""
        api = tuple(symbol for symbol in symbols if _PYTHON_API.fullmatch(symbol.name))
        if not api or self._plugins.is_private(library):
            return ()
        users = (library, *(user.root for user in self._users.get(library, ())))
        return () if any(map(roles.is_python_extension, users)) else api

    def _python_of(self, library: Binary) -> Process | None:
        match = _PYTHON_FOLDER.match(str(library.path))
        if not match or self._scene.target.packager == "none":
            return None
        return self._programs.get(f"{match[1]}/bin/{match[2].removesuffix('t')}")

    def _not_from_users(self, library: Binary, symbols: Symbols, users: list[Process]) -> Symbols:
        """A library may call back into what needs it. Only a private one may borrow more."""
        if self._plugins.is_private(library):
            return min((not_in(user.loaded, symbols) for user in users), key=len, default=symbols)
        unknown = _unknown(symbols)
        called_back = set(unknown) - set(not_in((user.root for user in users), unknown))
        return tuple(symbol for symbol in symbols if symbol not in called_back)

    def _from_openers(self, plugin: Binary, symbols: Symbols) -> Borrowing:
        lacks: dict[Process, Symbols] = {}
        for host in self._openers(plugin, symbols):
            if host not in lacks:
                lacks[host] = not_in(host.loaded, symbols)
                if not lacks[host]:
                    return Borrowing()
        if not lacks:
            return Borrowing(symbols)
        nowhere = set(symbols).intersection(*lacks.values())
        # One plugin may use another, which the host opens first with RTLD_GLOBAL.
        unknown = _unknown(nowhere)
        beside = (
            other
            for other in self._lenders({symbol.name for symbol in unknown})
            if other.kind == "library" and other.path.parent == plugin.path.parent
            if not other.path.name.startswith("lib")
        )
        lent = set(unknown) - set(not_in(beside, unknown))
        missing = tuple(symbol for symbol in symbols if symbol in nowhere and symbol not in lent)
        # A function that is bound at its first call need only be there in the host that calls it.
        at_load = {s for s in symbols if s not in nowhere and self._bindings.at_load(plugin, s)}
        split = [(host, tuple(s for s in left if s in at_load)) for host, left in lacks.items()]
        if missing or not all(left for _, left in split):
            return Borrowing(missing)
        return Borrowing(split=tuple(sorted(split, key=lambda pair: len(pair[1]))))

    def _openers(self, plugin: Binary, symbols: Symbols) -> Iterator[Process]:
        """The processes that could open a plugin: they ship with it, or lend it their own names."""
        scene = self._scene
        if roles.is_python_extension(plugin):
            return
        private = self._plugins.is_private(plugin)
        lenders = self._lenders({symbol.name for symbol in _unknown(symbols)})
        for lender in lenders:
            if lender.kind == "executable":  # a program exports names for no other reason
                yield from self._users[lender]
        versioned = bool(re.search(r"\.so\.\d|\.\d+\.dylib", plugin.soname))
        for opener in self._dlopen_callers:
            lends = opener in lenders
            together = roles.related(scene, opener, plugin)
            for host in self._users[opener] if opener is not plugin else ():
                borrows = lends or (
                    (together or opener is host.root) and not host.members.isdisjoint(lenders)
                )
                meant = private or (borrows and not versioned)
                if (borrows or together) and (meant or self._is_named(opener, plugin)):
                    yield host

    def _lenders(self, names: set[str]) -> dict[Binary, None]:
        """The binaries that define any of these names."""
        new = {name for name in names if name not in self._definers}
        if new and not self._definers:  # one pass over the environment then serves most callers
            for process in self._scene.processes:
                new.update(s.name for s in self._bindings.unresolved(process.root, process))
        self._definers.update((name, []) for name in new)
        for binary in self._users if new else ():
            for name in binary.export_names & new:
                self._definers[name].append(binary)
        return {binary: None for name in sorted(names) for binary in self._definers[name]}

    @cached_property
    def _everyone(self) -> Sequence[Process]:
        return (*self._scene.processes, *self._scene.neighbours())

    @cached_property
    def _programs(self) -> dict[str, Process]:
        return {str(p.root.path): p for p in self._everyone if p.root.kind == "executable"}

    @cached_property
    def _users(self) -> dict[Binary, list[Process]]:
        """The processes that hold each binary of the environment, its own among them."""
        users: dict[Binary, list[Process]] = {process.root: [] for process in self._everyone}
        for process in self._everyone:
            for binary in process.loaded:
                if binary in users:
                    users[binary].append(process)
        return users

    @cached_property
    def _dlopen_callers(self) -> list[Binary]:
        return [binary for binary in self._users if roles.opens_plugins(binary)]


def _unknown(symbols: Iterable[Symbol]) -> Symbols:
    """Those that belong to no runtime or well-known library, which anybody might happen to load."""
    return tuple(symbol for symbol in symbols if not provider_of_symbol(symbol.name))
