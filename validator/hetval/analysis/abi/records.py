"""What changed inside one record or enum."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from hetval.analysis.abi.layout import Layouts
from hetval.model.types import (
    DESTRUCTOR_SLOT,
    RECORDS,
    Member,
    Type,
    plain,
    size_of,
)

_SPARE = re.compile(
    r"(^|_)(reserved?|resv|rsvd|res\d|unused|spare|pad|padding|filler|dummy|future)(\d|_|$)",
    re.IGNORECASE,
)
_SELF_SIZED = re.compile(r"(struct|cb)_?size|(struct|abi|api|i)_?version", re.IGNORECASE)
_SENTINEL = re.compile(
    r"k?(max|maximum|count|cnt|last\w*|num|number|end|total|size|sentinel|limit|n|nr)"
)

# Compares the types of two members, and says how they differ if they do.
CompareMembers = Callable[[Member, Member], str | None]


class Difference(NamedTuple):
    """One thing that changed. Unless it breaks programs, it is only a risk."""

    text: str
    breaks: bool = True


def enum_differences(old: Type, new: Type) -> Iterator[Difference]:
    """Programs hold the numbers, so names may change and new ones may come."""
    if old.size != new.size and old.size and new.size:
        yield Difference(f"its size went from {old.size} to {new.size} bytes")
    before, after = dict(old.enumerators), dict(new.enumerators)
    renamed = {value for name, value in after.items() if name not in before}
    kept = renamed | {value for name, value in after.items() if before.get(name) == value}
    for name, value in before.items() if new.size else ():
        if after.get(name) == value:
            continue
        counts = _counts_the_others(name, before)
        if name not in after:
            if value not in kept and not counts:
                yield Difference(f"{name} ({value}) was removed")
        elif not (counts and renamed and after[name] > value):
            yield Difference(f"{name} went from {value} to {after[name]}")


def _counts_the_others(name: str, values: dict[str, int]) -> bool:
    """Whether an enumerator is a final `COUNT` or `MAX`, which moves when the others grow."""
    first, *others = values
    if others and name != others[-1] and values[name] != max(values.values()):
        return False
    # `SIZE_LARGE` after `SIZE_SMALL` is a size, and `OP_MAX` after `OP_MIN` is an operation.
    own = set(_words(name)).difference(_words(first) if name != first else ())
    twin = ["min" if word == "max" else word for word in _words(name)]
    is_operation = any(_words(item) == twin for item in others if values[item] + 1 == values[name])
    return any(map(_SENTINEL.fullmatch, own)) and not is_operation


def _words(name: str) -> list[str]:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower().split("_")


class RecordPair:
    """A record in both releases."""

    def __init__(self, layouts: tuple[Layouts, Layouts], old: int, new: int):
        self._was, self._now = layouts
        self._indexes = old, new
        self._old, self._new = self._was.types[old], self._now.types[new]
        shared = _bases(self._old) & _bases(self._new)
        self._before, self._after = self._was.fields(old, shared), self._now.fields(new, shared)

    def differences(self, compare: CompareMembers, lent: bool, indirect: bool) -> list[Difference]:
        """A record may grow at the end if only the library makes it, which is what `lent` says,
        or if it states its own size and is reached by pointer, which is `indirect`.
        """
        found, inner_resized = [], False
        pairs, added = self._paired()
        moved = []
        for old, new in pairs:
            if new is None:
                found.append(Difference(f"{_label(old)} was removed"))
                continue
            if how := compare(old, new):
                found.append(Difference(f"{_label(old)} {how}"))
            elif old.bits != new.bits and self._was.width(old) != self._now.width(new):
                widths = f"{self._was.width(old)} to {self._now.width(new)}"
                found.append(Difference(f"{_label(old)} went from {widths} bits"))
            elif size_of(self._now.types, new.type) not in (
                size_of(self._was.types, old.type),
                None,
            ):
                inner_resized = inner_resized or self._holds_record(old)
            if (old.role == "virtual base") != (new.role == "virtual base"):
                found.append(Difference(f"{_label(old)} became a {new.role}"))
            elif old.offset != new.offset:
                moved.append(Difference(f"{_label(old)} moved from {_at(old)} to {_at(new)}"))
        # What a resized member pushes along has its cause, and its finding, in that member's type.
        if not inner_resized:
            moved = [] if self._only_empty_ones_moved(pairs) else moved
            first = self._before[0].name if self._before else ""
            may_grow = lent or (indirect and _SELF_SIZED.fullmatch(first) is not None)
            found += self._growth(added, may_grow, bool(found or moved))
            found += moved
        return found + list(self._vtable(compare))

    def _paired(self) -> tuple[list[tuple[Member, Member | None]], list[Member]]:
        """Old members with their successors, by name or else by place; and the new members."""
        by_name = {member.name: member for member in self._after}
        old_names = {member.name for member in self._before}
        fresh = [member for member in self._after if member.name not in old_names]
        repeated = len(by_name) < len(self._after)
        pairs: list[tuple[Member, Member | None]] = []
        for old in self._before:
            if _is_spare(old):
                continue
            new = by_name.get(old.name)
            if new and repeated:
                same = (item for item in self._after if item.name == old.name)
                new = min(same, key=lambda item: abs(item.offset - old.offset))
            if new is None:
                here = [item for item in fresh if item.offset == old.offset]
                fitting = [item for item in here if self._now.width(item) == self._was.width(old)]
                new = next(iter(fitting or here), None)
                if new:
                    fresh.remove(new)
            pairs.append((old, new))
        return pairs, [member for member in fresh if not _is_spare(member)]

    def _growth(self, added: list[Member], may_grow: bool, broken: bool) -> Iterator[Difference]:
        old, new = self._old, self._new
        resized = old.size != new.size
        if resized:
            grew = bool(added) and (new.size or 0) > (old.size or 0) and not old.virtuals
            sizes = f"its size went from {old.size} to {new.size} bytes"
            yield Difference(sizes, broken or not (may_grow and grew))
        was, now = self._was.alignment(self._indexes[0]), self._now.alignment(self._indexes[1])
        if now > was and (not added or new.alignment or old.kind == "union"):
            yield Difference(f"its alignment went from {was} to {now} bytes")
        spans = [(item.offset, item.offset + self._was.width(item)) for item in self._before]
        end = max((stop for _, stop in spans), default=0)
        for member in added:
            text = f"{_label(member)} was added at {_at(member)}"
            reuses = any(start <= member.offset < stop for start, stop in spans)
            if member.role == "virtual base":
                yield Difference(f"{_label(member)} was added")
            elif self._now.is_empty(member.type):
                continue
            elif resized or broken:
                yield Difference(text, breaks=False)
            elif member.offset >= -(-end // 8) * 8 and self._was.lends_tail(self._indexes[0]):
                yield Difference(f"{text}, where derived classes keep their own members")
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
        old_names = {method.name for method in before.values()}
        new_slots = {method.name: slot for slot, method in after.items()}
        for slot, method in before.items():
            now = after.get(slot)
            renamed = now and now.name not in old_names and method.name not in new_slots
            if now and (now.name == method.name or renamed):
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

    def _holds_record(self, member: Member) -> bool:
        row = plain(self._was.types, member.type)
        while row.kind == "array":
            row = plain(self._was.types, row.target)
        return (row.kind in RECORDS or row.kind == "enum") and row.size is not None

    def _only_empty_ones_moved(self, pairs: list[tuple[Member, Member | None]]) -> bool:
        moved = [old for old, new in pairs if new and old.offset != new.offset]
        return all(self._was.is_empty(member.type) for member in moved)


def _bases(record: Type) -> set[str]:
    return {member.name for member in record.members if member.role.endswith("base")}


def _is_spare(member: Member) -> bool:
    return member.role in ("plain", "private") and _SPARE.search(member.name) is not None


def _label(member: Member) -> str:
    if member.role == "hidden":
        return f"the {member.name}"
    return f"{member.role if member.role.endswith('base') else 'member'} {member.name}"


def _at(member: Member) -> str:
    return f"bit {member.offset}" if member.bits else f"offset {member.offset // 8}"
