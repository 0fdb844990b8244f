"""Who in an environment could lend a library the symbols that it leaves undefined."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import filterfalse
from typing import Any, NamedTuple, TypeVar

from hetval.analysis.loading import roles
from hetval.analysis.loading.bindings import Bindings, not_in
from hetval.analysis.loading.plugins import Plugins
from hetval.analysis.symbols.names import listed
from hetval.knowledge.providers import provider_of_symbol
from hetval.model.binary import Binary, Symbol, Symbols
from hetval.model.report import Excused
from hetval.model.rule import Excuse
from hetval.model.scene import Process, Scene

Answer = TypeVar("Answer")


class Loan(NamedTuple):
    """Symbols that a library may leave undefined, and why."""

    excuse: Excuse
    symbols: Symbols
    why: str  # a clause that their names complete, such as "bin/app defines"
    proven: bool = False
    remark: str = ""  # they remain a warning, which ends with this
    fix: str = ""  # they need no diagnosis: `remark` is the whole message, and this its fix
    unread: bool = False  # the lender is certain, but can't be read, so they are unchecked

    @property
    def line(self) -> str:
        """The loan in words."""
        return f"{self.why} {listed([symbol.name for symbol in self.symbols])}"

    def granted(self, subject: str) -> Excused:
        """The loan as a report lists it."""
        return self.excuse.grant(subject, "undefined-symbol", self.line, proven=self.proven)


class Hosts:
    """An index of one scene and its neighbours. It answers questions, and excuses nothing."""

    def __init__(self, scene: Scene):
        self.scene, self.bindings, self.plugins = scene, Bindings(), Plugins(scene)
        self._definers: dict[str, list[Binary]] = {}
        self._answers: dict[object, Any] = {}

    def once(self, question: Callable[..., Answer], *arguments: Hashable) -> Answer:
        """The answer to a costly question, which is asked only the first time."""
        if (key := (question, arguments)) not in self._answers:
            self._answers[key] = question(*arguments)
        answer: Answer = self._answers[key]
        return answer

    def undefined_in(self, process: Process) -> Symbols:
        """What its root leaves undefined."""
        return self.bindings.unresolved(process.root, process)

    def users(self, library: Binary) -> list[Process]:
        """The processes of other binaries that need it, directly or not."""
        return [user for user in self.holders.get(library, ()) if user.root is not library]

    def lenders(self, symbols: Iterable[Symbol]) -> dict[Binary, None]:
        """The binaries that define any of these."""
        names = {symbol.name for symbol in symbols}
        new = names.difference(self._definers)
        if new and not self._definers:  # one pass over the environment then serves most callers
            new.update(
                s.name for process in self.scene.processes for s in self.undefined_in(process)
            )
        self._definers.update((name, []) for name in new)
        sought = frozenset(new)
        for binary in self.holders if new else ():
            for name in binary.exported_among(sought):
                self._definers[name].append(binary)
        return {binary: None for name in sorted(names) for binary in self._definers[name]}

    def definers(self, symbols: Symbols) -> set[Binary]:
        """`lenders`, and those that are loaded from outside the environment."""
        names = {symbol.name for symbol in symbols}
        outside = (one for one in self._outside if not one.export_names.isdisjoint(names))
        return {*self.lenders(symbols), *outside}

    def openers(self, plugin: Binary, symbols: Symbols, idle: bool = False) -> Iterator[Process]:
        """The processes that could open a plugin: they ship with it, or lend it their own names.

        Unless `idle`, only those that have one of its symbols' names.
        """
        if roles.is_python_extension(plugin):
            return
        lenders = self.lenders(unknown(symbols))
        for lender in lenders:
            if lender.kind == "executable":  # a program exports names for no other reason
                yield from self.holders[lender]
        if idle:
            calls = self._every_call
        else:
            holders = (
                self.holders.get(one) or self._outside[one] for one in self.definers(symbols)
            )
            calls = self._calls_in(set().union(*holders))
        yield from (host for caller, host in calls if self._opens(caller, host, plugin, lenders))

    def defines(self, host: Process, symbols: Symbols) -> str:
        """The start of a sentence that names who in a process has these symbols."""
        name = self.scene.subject(host.root)
        return f"{name} defines" if not not_in([host.root], symbols) else f"{name} loads"

    @cached_property
    def everyone(self) -> Sequence[Process]:
        """The scene's processes, and its neighbours'."""
        return (*self.scene.processes, *self.scene.neighbours())

    @cached_property
    def holders(self) -> dict[Binary, list[Process]]:
        """The processes that hold each binary of the environment, its own among them."""
        holders: dict[Binary, list[Process]] = {process.root: [] for process in self.everyone}
        for process in self.everyone:
            for binary in process.loaded:
                if binary in holders:
                    holders[binary].append(process)
        return holders

    @cached_property
    def _outside(self) -> dict[Binary, list[Process]]:
        """Likewise, of the binaries that have no process of their own."""
        holders = defaultdict(list)
        for process in self.everyone:
            for binary in filterfalse(self.holders.__contains__, process.loaded):
                holders[binary].append(process)
        return holders

    def _calls_in(self, hosts: Iterable[Process]) -> list[tuple[Binary, Process]]:
        """Each caller of dlopen with each of these that holds it, in the environment's order."""
        places, callers = self._places, self._dlopen_callers
        calls = ((caller, host) for host in hosts for caller in callers & host.members)
        return sorted(calls, key=lambda call: (places[call[0]], places[call[1].root]))

    def _opens(
        self, caller: Binary, host: Process, plugin: Binary, lenders: Collection[Binary]
    ) -> bool:
        """Whether this caller of dlopen, in this process, would open the plugin."""
        together = roles.related(self.scene, caller, plugin)
        is_near = together or caller is host.root
        lends = caller in lenders or (is_near and not host.members.isdisjoint(lenders))
        may = caller is not plugin and (lends or together)
        return may and self._is_meant_for(caller, plugin, lends)

    def _is_meant_for(self, caller: Binary, plugin: Binary, lends: bool) -> bool:
        """A public library with a version is there to be linked, unless the caller names it."""
        if self.once(self.plugins.is_private, plugin) or (lends and not roles.is_versioned(plugin)):
            return True
        return self.once(roles.names, caller, plugin)

    @cached_property
    def _dlopen_callers(self) -> frozenset[Binary]:
        return frozenset(filter(roles.opens_plugins, self.holders))

    @cached_property
    def _places(self) -> dict[Binary, int]:
        return {binary: place for place, binary in enumerate(self.holders)}

    @cached_property
    def _every_call(self) -> list[tuple[Binary, Process]]:
        return self._calls_in(self.everyone)


def unknown(symbols: Iterable[Symbol]) -> Symbols:
    """Those that belong to no runtime or well-known library, which anybody might happen to load."""
    return tuple(symbol for symbol in symbols if not provider_of_symbol(symbol.name))
