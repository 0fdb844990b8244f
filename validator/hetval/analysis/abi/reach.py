"""Which changed types each symbol leads to."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from hetval.analysis.abi.causes import Difference, Way
from hetval.analysis.abi.fits import is_address
from hetval.analysis.abi.spelling import title
from hetval.analysis.abi.types import TypeWalk
from hetval.analysis.excuses.private_symbol import PRIVATE_SYMBOL, Privacy
from hetval.analysis.excuses.private_type import SOURCE
from hetval.analysis.excuses.system_type import SYSTEM_TYPE
from hetval.groups import reachable
from hetval.model.abi import Export, Snapshot
from hetval.model.impact import Effect
from hetval.model.types import RECORDS, Type, Types, plain

# Not a change: a `void *`, a `...` or a base class, behind which any record may travel.
UNTYPED = Effect("")
_MOST_DIFFERENCES = 3


class Visit(NamedTuple):
    """A record or an enum, as the walk came to it."""

    old: int
    new: int
    indirect: bool
    rest: Hashable


class Imported(Privacy):
    """A symbol that someone imports is in use, whatever the headers say."""

    def why_doubted(self, export: Export) -> str:
        is_absent = export.declared == "absent"
        return "it is in no public header" if is_absent else super().why_doubted(export)


class Reach(TypeWalk):
    """The same walk, which also remembers what led to what. Give it the symbols, then `finish`."""

    def __init__(self, releases: tuple[Snapshot, Snapshot], privacy: Privacy):
        super().__init__(releases, privacy)
        self._at: Hashable = None
        self._links: dict[Hashable, set[Hashable]] = defaultdict(set)
        self._bits: dict[Effect, int] = {UNTYPED: 1}
        self._masks: dict[Hashable, int] = defaultdict(int)  # the effects behind each node
        self._visits: dict[str, list[Visit]] = defaultdict(list)
        self._stems: set[str] = set()
        self.held: dict[Effect, None] = {}  # in public records, which a program may be handed
        self.numbers: dict[Effect, None] = {}  # in public enums, whose values a program may hold

    def symbol(self, export: Export, old: int, new: int) -> None:
        self._at = export.name, export.version
        super().symbol(export, old, new)

    def unattached(self, old: int, new: int, is_promised: bool) -> None:
        self._at = None
        super().unattached(old, new, is_promised)

    def finish(self) -> None:
        """Hand each effect back to all that leads to it."""
        self.causes()
        for visit in (visit for name in self._stems for visit in self._visits.get(name, ())):
            self._masks[visit] |= self._bits[UNTYPED]
        before = defaultdict(list)
        for node, following in self._links.items():
            for other in following:
                before[other].append(node)
        waiting = list(self._masks)
        for node in waiting:
            for other in before[node]:
                if self._masks[node] & ~self._masks[other]:
                    self._masks[other] |= self._masks[node]
                    waiting.append(other)

    def of_symbol(self, export: Export) -> Iterator[tuple[Effect, Type | None]]:
        """Each effect, with the record behind whose pointer it lies, if it does."""
        start: Hashable = export.name, export.version
        near = reachable([start], lambda n: () if isinstance(n, Visit) else self._links.get(n, ()))
        behind = 0
        for visit in (node for node in near if isinstance(node, Visit)):
            mask, row = self._masks.get(visit, 0), self._old[visit.old]
            behind |= mask
            through = row if visit.indirect and row.kind in RECORDS else None
            yield from ((effect, through) for effect in self._effects(mask))
        yield from ((effect, None) for effect in self._effects(self._masks.get(start, 0) & ~behind))

    def of_record(self, name: str) -> list[Effect]:
        """The effects that the records of this name lead to."""
        visits = self._visits.get(name, ())
        return [effect for visit in visits for effect in self._effects(self._masks.get(visit, 0))]

    def knows(self, name: str) -> bool:
        """Whether a record of this name was compared."""
        return name in self._visits

    def carriers(self) -> dict[str, Effect]:
        """The public types that changed or lead to one that did, each with its worst effect."""
        public, found = self.held | self.numbers, {}
        for name in filter(None, self._visits):
            if effects := [effect for effect in self.of_record(name) if effect in public]:
                found[name] = max(effects, key=lambda effect: effect.certain)
        return {name: effect for effect in self.held for name in effect.names} | found

    def _effects(self, mask: int) -> list[Effect]:
        return [effect for effect, bit in self._bits.items() if mask & bit] if mask else []

    def _note(self, effect: Effect) -> None:
        self._masks[self._at] |= self._bits.setdefault(effect, 1 << len(self._bits))

    def _can_skip(self, old: int, new: int) -> bool:
        """An unchanged type may hold a `void *`, or be the base of one that changed."""
        return False

    def _compare(self, old: int, new: int, way: Way) -> str | None:
        outer, self._at = self._at, (old, new, way[3:])
        self._links[outer].add(self._at)
        row = plain(self._old, old)
        is_void = plain(self._old, row.target).kind == "void" or row.kind != "pointer"
        if row.variadic or (is_void and not way.internal and is_address(self._old, old)):
            self._note(UNTYPED)
        how = super()._compare(old, new, way)
        self._at = outer
        return how

    def _signature(self, was: Type, now: Type, way: Way, callback: bool) -> Iterator[Difference]:
        if was.variadic:
            self._note(UNTYPED)
        return super()._signature(was, now, way, callback)

    def _queue(self, old: int, new: int, way: Way) -> None:
        self._links[self._at].add(Visit(old, new, way.indirect, way[4:]))
        super()._queue(old, new, way)

    def _visit(self, old: int, new: int, way: Way) -> None:
        self._at = Visit(old, new, way.indirect, way[4:])
        self._visits[self._old[old].name].append(self._at)
        super()._visit(old, new, way)

    def _lacks(self, record: Type) -> None:
        self._note(Effect(f"{title(record)}, whose layout is not described"))

    def _record(self, what: str, way: Way, found: list[Difference], key: object = None) -> None:
        found = sorted(dict.fromkeys(found), key=lambda item: not item.breaks)
        breaking = [item.text for item in found if item.breaks]
        is_in_view = way.doubt is PRIVATE_SYMBOL and not (way.indirect and way.before)
        certain = bool(breaking) and (not way.doubt or is_in_view)
        more = len(found) - _MOST_DIFFERENCES
        details = "; ".join(item.text for item in found[:_MOST_DIFFERENCES])
        text = f"{what}: {details}" + f"; and {more} more" * (more > 0)
        if isinstance(self._at, Visit) and key is not None:
            if_made = all(
                line.startswith(("its size went", "the vtable gained")) for line in breaking
            )
            self._note_type(self._at, Effect(text, certain, (), if_made), way)
        elif what.startswith("typedef "):
            self._note(effect := Effect(text, certain, (what.removeprefix("typedef "),)))
            self.held |= {} if way.doubt else {effect: None}
        else:
            self._note(Effect(text, certain))

    def _note_type(self, visit: Visit, effect: Effect, way: Way) -> None:
        was, now = self._old[visit.old], self._new[visit.new]
        if was.kind == "enum":
            moved = tuple(name for name, _ in set(was.enumerators) - set(now.enumerators))
            # Whoever passes the enum uses some enumerator, but may well not use these few.
            is_likely = was.size != now.size or 2 * len(moved) >= len(was.enumerators)
            names = tuple(sorted(moved)) if was.size == now.size else ()
            effect = effect._replace(certain=effect.certain and is_likely, names=names)
        elif was.name:
            effect = effect._replace(names=(was.name,))
        self._note(effect)
        is_apart = way.doubt in (PRIVATE_SYMBOL, SYSTEM_TYPE) or self._privacy.types.is_foreign(was)
        if not is_apart and not (way.doubt and SOURCE.search(was.file)):
            (self.numbers if was.kind == "enum" else self.held)[effect] = None
            self._stems.update(row.name for row in stems_of(self._old, was)[1:] if row.name)


def stems_of(types: Types, record: Type) -> list[Type]:
    """A record, and those that a pointer to it can be cast to: its bases and its first member."""

    def inner(row: Type) -> list[Type]:
        starts = (m for m in row.members if m.role.endswith("base") or not m.offset)
        return [found for m in starts if (found := plain(types, m.type)).kind in RECORDS]

    return reachable([record], inner)
