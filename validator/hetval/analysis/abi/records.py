"""What changed inside one record or enum."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise

from hetval.analysis.abi.causes import Difference
from hetval.analysis.abi.layout import Layouts
from hetval.analysis.excuses.enum_count import ENUM_COUNT, counts
from hetval.analysis.excuses.growable_record import GROWABLE_RECORD, may_grow
from hetval.analysis.excuses.reserved_member import RESERVED_MEMBER, is_spare, may_be_a_value
from hetval.analysis.excuses.system_type import SYSTEM_TYPE
from hetval.analysis.symbols.names import demangle
from hetval.groups import group
from hetval.model.types import (
    DESTRUCTOR_SLOT,
    RECORDS,
    Member,
    Type,
    plain,
    size_of,
)

# Compares the types of two members, and says how they differ if they do.
CompareMembers = Callable[[Member, Member], str | None]


def enum_differences(old: Type, new: Type, foreign: bool) -> Iterator[Difference]:
    """Programs hold the numbers, so names may change and new ones may come."""
    if old.size != new.size and old.size and new.size:
        yield Difference(f"its size went from {old.size} to {new.size} bytes")
    before, after = dict(old.enumerators), dict(new.enumerators)
    renamed = {value for name, value in after.items() if name not in before}
    kept = renamed | {value for name, value in after.items() if before.get(name) == value}
    counting = set() if before.items() <= after.items() else counts(before)
    for name, value in before.items() if new.size else ():
        if after.get(name) == value:
            continue
        excuse = ENUM_COUNT if name in counting else None
        if name in after:
            excuse = excuse if renamed and after[name] > value else None
            yield Difference(f"{name} went from {value} to {after[name]}", not excuse, excuse)
        elif value not in kept:
            excuse = SYSTEM_TYPE if foreign else excuse
            yield Difference(f"{name} ({value}) was removed", not excuse, excuse)


class RecordPair:
    """A record in both releases."""

    def __init__(self, layouts: tuple[Layouts, Layouts], old: int, new: int):
        self._was, self._now = layouts
        self._indexes = old, new
        self._old, self._new = self._was.types[old], self._now.types[new]
        shared = _bases(self._old) & _bases(self._new)
        self._before, self._after = self._was.fields(old, shared), self._now.fields(new, shared)
        self._named = group(self._after, lambda member: member.name)
        self._spare = list(filter(self._gave_way, self._before))

    def differences(self, compare: CompareMembers, lent: bool, indirect: bool) -> list[Difference]:
        """`lent` and `indirect` tell how the walk came to it."""
        pairs, added = self._paired()
        found: list[Difference] = []
        moved, resized = [], []
        for old, new in pairs:
            if new is None:
                found.append(Difference(f"{_label(old)} was removed"))
                continue
            if how := compare(old, new) or self._widths(old, new):
                found.append(Difference(f"{_label(old)} {how}"))
            elif size_of(self._now.types, new.type) not in (
                size_of(self._was.types, old.type),
                None,
            ):
                resized += [old.offset] if self._holds_record(old) else []
            if (old.role == "virtual base") != (new.role == "virtual base"):
                found.append(Difference(f"{_label(old)} became a {new.role}"))
            elif old.offset != new.offset:
                moved.append(Difference(f"{_label(old)} moved from {_at(old)} to {_at(new)}"))
        # What a resized member pushes along has its cause, and its finding, in that member's type.
        if not resized or added or _rearranged(pairs, min(resized)):
            moved = [] if self._only_empty_ones_moved(pairs) else moved
            broken = bool(found or moved)
            found += self._size(added, not broken and may_grow(self._before, lent, indirect))
            found += [*self._additions(added, broken), *moved]
        return [*found, *self._vtable(compare), *self._spare_room()]

    def _widths(self, old: Member, new: Member) -> str:
        if old.bits == new.bits or self._was.width(old) == self._now.width(new):
            return ""
        return f"went from {self._was.width(old)} to {self._now.width(new)} bits"

    def _gave_way(self, old: Member) -> bool:
        """Whether it is spare room that changed. Otherwise it is a member like any other."""
        if not is_spare(old):
            return False
        if old.name not in self._named:
            return True
        new = self._named[old.name][0]
        if old.offset != new.offset and self._was.width(old) == self._now.width(new):
            return not may_be_a_value(old, plain(self._was.types, old.type))
        return self._was.outline_of(old) != self._now.outline_of(new)

    def _spare_room(self) -> Iterator[Difference]:
        for old in self._spare:
            fate = "moved or changed type" if old.name in self._named else "is gone"
            yield Difference(f"{_label(old)} {fate}", False, RESERVED_MEMBER)

    def _paired(self) -> tuple[list[tuple[Member, Member | None]], list[Member]]:
        """Old members with their successors, by name or else by place; and the new members."""
        old_names, spare = {member.name for member in self._before}, set(self._spare)
        fresh = {n: item for n, item in enumerate(self._after) if item.name not in old_names}
        by_offset = group(fresh, lambda number: fresh[number].offset)
        pairs: list[tuple[Member, Member | None]] = []
        for old in self._before:
            if old in spare:
                continue
            new = None
            if same := self._named.get(old.name):
                new = min(same, key=lambda item: abs(item.offset - old.offset))
            elif here := by_offset.get(old.offset):
                width = self._was.width(old)
                number = next((n for n in here if self._now.width(fresh[n]) == width), here[0])
                here.remove(number)
                new = fresh.pop(number)
            pairs.append((old, new))
        return pairs, list(fresh.values())

    def _size(self, added: list[Member], growable: bool) -> Iterator[Difference]:
        old, new = self._old, self._new
        if old.size != new.size:
            grew = bool(added) and (new.size or 0) > (old.size or 0) and not old.virtuals
            text = f"its size went from {old.size} to {new.size} bytes"
            yield (
                Difference(text, False, GROWABLE_RECORD) if growable and grew else Difference(text)
            )
        was, now = self._was.alignment(self._indexes[0]), self._now.alignment(self._indexes[1])
        if now > was and (not added or new.alignment or old.kind == "union"):
            yield Difference(f"its alignment went from {was} to {now} bytes")

    def _additions(self, added: list[Member], broken: bool) -> Iterator[Difference]:
        if not added:
            return
        resized = self._old.size != self._new.size
        spans = sorted((item.offset, item.offset + self._was.width(item)) for item in self._before)
        starts = [start for start, _ in spans]
        ends = [0, *accumulate((stop for _, stop in spans), max)]  # of all that start before
        end = ends[-1]
        lends_tail = self._was.lends_tail(self._indexes[0])
        for member in added:
            text = f"{_label(member)} was added at {_at(member)}"
            reuses = member.offset < ends[bisect_right(starts, member.offset)]
            if member.role == "virtual base":
                yield Difference(f"{_label(member)} was added")
            elif self._now.is_empty(member.type):
                continue
            elif resized or broken:
                yield Difference(text, breaks=False)
            elif member.offset >= -(-end // 8) * 8 and lends_tail:
                text += ", where derived classes keep their own members"
                excuse = RESERVED_MEMBER if is_spare(member) else None
                yield Difference(text, not excuse, excuse)
            elif not reuses and self._now.width(member):
                yield Difference(f"{text}, in padding that old programs don't set", breaks=False)

    def _vtable(self, compare: CompareMembers) -> Iterator[Difference]:
        old, new = self._indexes
        before, after = self._was.slots(old), self._now.slots(new)
        if not (self._was.knows_bases(old) and self._now.knows_bases(new)):
            return
        inherited = self._was.inherited_slots(old), self._now.inherited_slots(new)
        if _bases(self._old) == _bases(self._new):
            if inherited[0].keys() != inherited[1].keys():
                return  # the base has the finding
            before = {slot: item for slot, item in before.items() if slot not in inherited[0]}
            after = {slot: item for slot, item in after.items() if slot not in inherited[1]}
        yield from _slot_differences(before, after, compare)

    def _holds_record(self, member: Member) -> bool:
        row = plain(self._was.types, member.type)
        while row.kind == "array":
            row = plain(self._was.types, row.target)
        return (row.kind in RECORDS or row.kind == "enum") and row.size is not None

    def _only_empty_ones_moved(self, pairs: list[tuple[Member, Member | None]]) -> bool:
        moved = [old for old, new in pairs if new and old.offset != new.offset]
        return all(self._was.is_empty(member.type) for member in moved)


def _rearranged(pairs: list[tuple[Member, Member | None]], pushed_from: int) -> bool:
    """Whether members moved otherwise than in order, and after this offset."""
    places = sorted((old.offset, new.offset) for old, new in pairs if new)
    if any(old != new for old, new in places if old < pushed_from):
        return True
    return any(later < earlier for (_, earlier), (_, later) in pairwise(places))


def _slot_differences(
    before: dict[int, Member], after: dict[int, Member], compare: CompareMembers
) -> Iterator[Difference]:
    old_names = Counter(method.name for method in before.values())
    new_slots = {method.name: slot for slot, method in after.items()}
    by_symbol = {method.symbol: slot for slot, method in after.items() if method.symbol}
    for slot, method in before.items():
        now = after.get(slot)
        renamed = now and now.name not in old_names and method.name not in new_slots
        if (place := by_symbol.get(method.symbol, slot)) != slot:
            name = demangle(method.symbol) if old_names[method.name] > 1 else method.name
            yield Difference(f"virtual {name} moved from vtable slot {slot} to {place}")
        elif now and (now.name == method.name or renamed):
            if how := compare(method, now):
                yield Difference(f"virtual {method.name} {how}")
        elif method.name in new_slots:
            slots = f"from vtable slot {slot} to {new_slots[method.name]}"
            yield Difference(f"virtual {method.name} moved {slots}")
        elif slot == DESTRUCTOR_SLOT:
            yield Difference("the destructor is no longer virtual")
        else:
            yield Difference(f"virtual {method.name} left vtable slot {slot}")
    for slot, method in after.items():
        if slot == DESTRUCTOR_SLOT and slot not in before:
            yield Difference("the destructor became virtual")
        elif slot not in before and (method.name not in old_names or len(after) > len(before)):
            yield Difference(f"the vtable gained slot {slot}, which programs' own classes lack")


def _bases(record: Type) -> set[str]:
    return {member.name for member in record.members if member.role.endswith("base")}


def _label(member: Member) -> str:
    if member.role == "hidden":
        return f"the {member.name}"
    return f"{member.role if member.role.endswith('base') else 'member'} {member.name}"


def _at(member: Member) -> str:
    return f"bit {member.offset}" if member.bits else f"offset {member.offset // 8}"
