"""Walk the types of two releases side by side, from the exported symbols inwards."""

import posixpath
from collections import deque
from collections.abc import Iterator

from hetval.analysis.abi import names
from hetval.analysis.abi.causes import Allowance, Cause, Difference, Way
from hetval.analysis.abi.fits import are_other_templates, is_address, same_shape, scalars_fit
from hetval.analysis.abi.layout import LARGEST_IN_REGISTERS, Layouts
from hetval.analysis.abi.records import RecordPair, enum_differences
from hetval.analysis.abi.spelling import explain, sized, title
from hetval.analysis.abi.unchanged import Unchanged
from hetval.analysis.excuses.private_symbol import PRIVATE_SYMBOL, Privacy
from hetval.analysis.excuses.private_type import PRIVATE_TYPE, internal_state
from hetval.analysis.excuses.system_type import SYSTEM_TYPE, is_reserved, is_systems
from hetval.analysis.symbols.names import demangle
from hetval.model.abi import Export, Snapshot
from hetval.model.rule import Excuse
from hetval.model.types import (
    POINTERS,
    RECORDS,
    Member,
    Type,
    is_const,
    plain,
    size_of,
    unaliased,
)

_INDIRECT = POINTERS | {"dummy"}


class TypeWalk:
    """Give it each pair of symbols, then ask for the causes."""

    def __init__(self, releases: tuple[Snapshot, Snapshot], privacy: Privacy):
        self._releases, (old, new) = releases, (release.types for release in releases)
        self._old, self._new, self._privacy = old, new, privacy
        self._layouts = Layouts(old), Layouts(new)
        self._unchanged = Unchanged(old, new, privacy.types.is_only_named)
        self._causes: dict[object, Cause] = {}
        self._doubted: dict[object, Cause] = {}
        self._pending: deque[tuple[int, int, Way]] = deque()
        self._seen: dict[object, str | None] = {}
        self.private: list[Allowance] = []  # changes that are proven not to reach programs
        self.extended = False  # something harmless was added
        self.undescribed: set[str] = set()  # public records that a release only declares

    def symbol(self, export: Export, old: int, new: int) -> None:
        """Compare a function or a variable."""
        if self._can_skip(old, new):
            return
        name, privacy = export.name, self._privacy
        # A template may have been instantiated for a private type.
        way = Way(name, indirect=privacy.copies.is_copy(export))
        if why := privacy.why_doubted(export):
            way = way.doubted(PRIVATE_SYMBOL, why)
        was, now = plain(self._old, old), plain(self._new, new)
        if was.kind == now.kind == "function":
            found = list(self._signature(was, now, way, callback=False))
        elif not export.size and was.kind == now.kind == "array":  # a string of any length
            how = self._compare(was.target, now.target, way)
            found = [Difference(f"its element {how}")] if how else []
        elif how := self._compare(old, new, way):
            found = [Difference(f"it {how}")]
        elif is_const(self._new, new) and not is_const(self._old, old):
            found = [Difference("it became const, and so may lie in read-only memory")]
        else:
            found = []
        if found:
            self._record(demangle(name), way, found)

    def unattached(self, old: int, new: int, is_promised: bool) -> None:
        """Compare a type of the headers that may be passed as a plain integer or `void *`."""
        way = Way("the public headers", indirect=self._old[old].kind != "enum")
        why = "no exported function takes it"
        self._compare(old, new, way if is_promised else way.doubted(PRIVATE_TYPE, why))

    def causes(self) -> list[Cause]:
        """Finish the walk. Breadth first, so that each way is the shortest."""
        while self._pending:
            self._visit(*self._pending.popleft())
        doubted = (cause for key, cause in self._doubted.items() if key not in self._causes)
        return [*self._causes.values(), *doubted]

    def _can_skip(self, old: int, new: int) -> bool:
        return self._unchanged.holds(old, new)

    def _queue(self, old: int, new: int, way: Way) -> None:
        self._pending.append((old, new, way))

    def _visit(self, old: int, new: int, way: Way) -> None:
        was, now = self._old[old], self._new[new]
        if was.kind == "enum":
            found = list(enum_differences(was, now, self._privacy.types.is_foreign(was)))
        else:
            found = self._record_differences(old, new, way)
        grew = len(now.members) + len(now.enumerators) > len(was.members) + len(was.enumerators)
        self.extended = self.extended or (grew and not way.doubt)
        if found:
            what = title(was) if was.name or was.enumerators else f"{title(was)} ({way.step})"
            renamed = was.name and now.name and was.name != now.name
            what += f" (now {title(now)})" if renamed else ""
            # DWARF and the C and C++ readings of a header may each have their own title for it.
            self._record(what, way, found, was.enumerators or was.name)

    def _lacks(self, record: Type) -> None:
        self.undescribed.add(title(record))

    def _record(self, what: str, way: Way, found: list[Difference], key: object = None) -> None:
        causes = self._doubted if way.doubt else self._causes
        causes.setdefault(key or what, Cause(what, way)).differences |= dict.fromkeys(found)

    def _pass_over(self, old: int, new: int, proof: str, excuse: Excuse = PRIVATE_TYPE) -> None:
        """Leave two types uncompared. If they differ in themselves, say so."""
        was, now = plain(self._old, old), plain(self._new, new)
        before, after = self._layouts
        if None not in (was.size, now.size) and before.outline(old) != after.outline(new):
            name = title(was) if was.kind in (*RECORDS, "enum") else explain(self._old, old)
            self.private.append(Allowance(excuse, name, f"{name} changed, but {proof}", True))

    def _compare_behind_member(self, old: int, new: int, way: Way) -> None:
        """What a private member leads to. Only a guess says that no inline code follows it."""
        doubted = way._replace(internal="", indirect=True)
        doubted = doubted.doubted(PRIVATE_TYPE, "only internal state leads to it")
        if how := self._compare(old, new, doubted):
            self._record(way.step, doubted, [Difference(f"what it leads to {how}")])

    def _record_differences(self, old: int, new: int, way: Way) -> list[Difference]:
        was, now = self._old[old], self._new[new]
        found = list(self._arguments(was, now, way))
        if None in (was.size, now.size):
            return found
        if not is_systems(was, now, self._privacy.copies.is_cxx_runtime):
            return found + self._members(old, new, way)
        why = f"it is the system's, from {posixpath.basename(was.file)}"
        if is_reserved(was):
            self._pass_over(old, new, why, SYSTEM_TYPE)
        elif not found:
            way = way.doubted(SYSTEM_TYPE, why)
            # The language keeps programs out of spare room with a name such as `__pad0`.
            inside = self._members(old, new, way)
            inside = [x for x in inside if not (x.excuse and x.text.startswith("member __"))]
            if inside:
                self._record(title(was), way, inside, was.name)
        return found

    def _arguments(self, was: Type, now: Type, way: Way) -> Iterator[Difference]:
        """A container keeps its elements behind private pointers, but hands them to programs."""
        if not was.arguments or was.name.partition("<")[0] != now.name.partition("<")[0]:
            return
        step = way.then(f"an element of {was.name}")._replace(indirect=True, lent=False)
        for old, new in filter(all, zip(was.arguments, now.arguments, strict=False)):
            if way.internal == "member":
                self._compare_behind_member(old, new, step)
            elif not way.internal and (how := self._compare(old, new, step)):
                yield Difference(f"a template argument {how}")

    def _members(self, old: int, new: int, way: Way) -> list[Difference]:
        was = self._old[old]
        owner, runtime = title(was), names.in_runtime_scope(was.name)

        def compare(before: Member, after: Member) -> str | None:
            internal = "runtime" if runtime else way.internal or internal_state(was, before)
            if self._old[before.type].kind == "function":
                internal = ""
            lent = way.lent and plain(self._old, before.type).kind == "pointer"
            step = Way(f"{owner}, {before.name}", way, way.why, False, internal, lent, way.doubt)
            return self._compare(before.type, after.type, step)

        return RecordPair(self._layouts, old, new).differences(compare, way.lent, way.indirect)

    def _compare(self, old: int, new: int, way: Way) -> str | None:
        """How two types differ, short of the records and enums in them, which are queued."""
        if self._can_skip(old, new):
            return None
        key = (old, new, way[3:])
        if key not in self._seen:
            self._seen[key] = None
            self._seen[key] = self._difference(old, new, way)
        return self._seen[key]

    def _difference(self, old: int, new: int, way: Way) -> str | None:
        was, now = self._old[old], self._new[new]
        if was.kind == now.kind == "typedef" and was.name == now.name:
            # Whatever uses the typedef changed with it, for this one cause.
            if how := self._compare(was.target, now.target, way):
                self._record(f"typedef {was.name}", way, [Difference(f"it {how}")])
            elif now.alignment > self._layouts[0].alignment(old):
                raised = Difference(f"its alignment rose to {now.alignment} bytes")
                self._record(f"typedef {was.name}", way, [raised])
            return None
        if was.kind == now.kind == "const":
            return self._compare(was.target, now.target, way)
        if is_address(self._old, old) and is_address(self._new, new):
            kinds = plain(self._old, old).kind, plain(self._new, new).kind
            if kinds.count("pointer") == 1:
                return None
        bare = unaliased(self._old, old), unaliased(self._new, new)
        if bare != (old, new):
            return self._compare(*bare, way) and self._changed(old, new)
        if was.kind == now.kind == "function":
            found = [item for item in self._signature(was, now, way, callback=True) if item.breaks]
            return f"changed: {found[0].text}" if found else None
        return None if self._fits(old, new, way) else self._changed(old, new)

    def _changed(self, old: int, new: int) -> str:
        same_size = size_of(self._old, old) == size_of(self._new, new)
        describe = explain if same_size else sized
        return f"was {describe(self._old, old)}; now {describe(self._new, new)}"

    def _fits(self, old: int, new: int, way: Way) -> bool:
        was, now = self._old[old], self._new[new]
        if was.kind in _INDIRECT and now.kind in _INDIRECT:
            return self._pointees_fit(was.target, now.target, way)
        if "dummy" in (was.kind, now.kind):
            old, new = (was.target, new) if was.kind == "dummy" else (old, now.target)
            return not self._compare(old, new, way)
        if (was.kind in RECORDS and now.kind in RECORDS) or was.kind == now.kind == "enum":
            return self._records_fit(old, new, way)
        if was.kind in RECORDS or now.kind in RECORDS:
            return self._wraps(old, new, way)
        if was.kind == now.kind and was.kind in ("array", "vector", "descriptor"):
            return same_shape(was, now) and not self._compare(
                was.target, now.target, way._replace(lent=False)
            )
        return scalars_fit(was, now)

    def _records_fit(self, old: int, new: int, way: Way) -> bool:
        """Whether one can stand for the other. What changed inside is queued."""
        was, now = self._old[old], self._new[new]
        if was.name != now.name:
            if inner := self._wrapped(was, now):
                return not self._compare(old, inner, way)
            if not way.internal and are_other_templates(was, now):
                return False
        private = self._privacy.types
        why = private.why_private(old) if way.indirect else ""
        if why and private.is_proven(old, way.doubt is PRIVATE_SYMBOL):
            self._pass_over(old, new, why)
            return not self._are_distinct(was, now)
        defined = None not in (was.size, now.size)
        if defined or (was.arguments and now.arguments):
            self._queue(old, new, way.doubted(PRIVATE_TYPE, why) if why else way)
        if not (defined or way.doubt is SYSTEM_TYPE or names.in_runtime_scope(was.name)):
            is_handle = way.indirect and was.size is None and private.is_only_named(was)
            if not is_handle:
                self._lacks(was)
        return (defined and not why) or not self._are_distinct(was, now)

    def _pointees_fit(self, old: int, new: int, way: Way) -> bool:
        was, now = plain(self._old, old), plain(self._new, new)
        if "void" in (was.kind, now.kind):
            return True
        if way.internal == "member":
            self._compare_behind_member(old, new, way)
        elif way.internal == "module":
            self._pass_over(old, new, f"only a private component leads to it ({way.step})")
        if way.internal:
            return True
        if (was.kind == "array") != (now.kind == "array"):  # either is the first element's address
            old, new = (was.target, new) if was.kind == "array" else (old, now.target)
        elif {was.kind, now.kind} == {"string", "character"}:
            return True
        elif was.kind == now.kind == "string":  # a routine may use less of its argument
            return not was.size or not now.size or now.size <= was.size
        return not self._compare(old, new, way._replace(indirect=True))

    def _wraps(self, old: int, new: int, way: Way) -> bool:
        """Whether one type is a record that holds the other and is no larger."""
        was, now = self._old[old], self._new[new]
        if size_of(self._old, old) != size_of(self._new, new):
            return False
        if "array" in (was.kind, now.kind) and (scalars := self._layouts[0].scalars(old)):
            return scalars == self._layouts[1].scalars(new)
        if was.kind in RECORDS:
            return len(was.members) == 1 and not self._compare(was.members[0].type, new, way)
        return any(not self._compare(old, member.type, way) for member in now.members)

    def _wrapped(self, was: Type, now: Type) -> int | None:
        """The old record's namesake, if the new one holds it and is no larger."""
        inside = (item.type for item in now.members if not item.offset and was.size == now.size)
        return next((row for row in inside if plain(self._new, row).name == was.name), None)

    def _are_distinct(self, was: Type, now: Type) -> bool:
        """Whether both releases have both types, so that this is no renaming."""
        if was.name == now.name or not was.name or not now.name or was.kind == "enum":
            return False
        before, after = self._releases
        return was.name in after.record_names and now.name in before.record_names

    def _signature(self, was: Type, now: Type, way: Way, callback: bool) -> Iterator[Difference]:
        if was.convention != now.convention:
            before, after = (item.convention or "the default" for item in (was, now))
            yield Difference(f"its calling convention went from {before} to {after}")
        if was.variadic != now.variadic:
            yield Difference("it became variadic" if now.variadic else "it is no longer variadic")
        counts = len(was.members), len(now.members)
        if counts[0] != counts[1]:
            if names.is_mangled(way.step):  # the name fixes every parameter but `this`
                yield Difference(
                    f"it {'became' if counts[0] > counts[1] else 'is no longer'} static"
                )
            else:
                yield Difference(f"its parameters went from {counts[0]} to {counts[1]}")
        else:
            yield from self._parameters(was, now, way._replace(lent=False))
        result = way.then("its result")
        was_void = plain(self._old, was.target).kind == "void"
        now_void = plain(self._new, now.target).kind == "void"
        if was_void and (now_void or (not callback and self._layouts[1].is_ignorable(now.target))):
            self.extended = self.extended or not now_void
            return
        if callback and now_void and self._layouts[0].is_ignorable(was.target):
            text = "it no longer returns a result, which breaks programs that call it"
            self._record(way.step, way, [Difference(text, breaks=False)])
            return
        lent = not callback and self._lends(was)
        if how := self._passed(was.target, now.target, result._replace(lent=lent), returned=True):
            yield Difference(f"its result {how}")

    def _lends(self, function: Type) -> bool:
        """Whether it returns a pointer, and no count that would make that an array."""
        rows = [plain(self._old, member.type) for member in function.members]
        pointees = {plain(self._old, row.target).kind for row in rows if row.kind in POINTERS}
        counts = pointees & {"signed", "unsigned"}
        return plain(self._old, function.target).kind == "pointer" and not counts

    def _parameters(self, was: Type, now: Type, way: Way) -> Iterator[Difference]:
        first = 0 if was.members and was.members[0].role == "hidden" else 1
        for number, (old, new) in enumerate(zip(was.members, now.members, strict=True), first):
            label = f"parameter {number}" + (f" ({old.name})" if old.name else "")
            label = label if number or was.language != "c++" else "this"
            kinds = plain(self._old, old.type).kind, plain(self._new, new.type).kind
            if how := self._passed(old.type, new.type, way.then(label), returned=False):
                if was.language == "fortran" and kinds.count("reference") == 1:
                    how = f"is now passed by {'value' if kinds[0] == 'reference' else 'reference'}"
                elif was.language == "fortran" and kinds == ("reference", "reference"):
                    how = self._changed(self._old[old.type].target, self._new[new.type].target)
                yield Difference(f"{label} {how}")
            elif (old.role, new.role) == ("optional", "required"):
                yield Difference(f"{label} is no longer optional, and callers may leave it out")
            elif (old.role, new.role) == ("required", "optional") and kinds[1] != "reference":
                yield Difference(f"{label} became optional, which adds a hidden flag to a VALUE")
        before, after = ([member.name for member in item.members] for item in (was, now))
        if before != after and sorted(before) == sorted(after):
            order = f"({', '.join(before)}) to ({', '.join(after)})"
            yield Difference(f"its parameters' names were reordered from {order}", breaks=False)

    def _passed(self, old: int, new: int, way: Way, returned: bool) -> str | None:
        """As `_compare`, for what travels in registers or on the stack."""
        if self._can_skip(old, new):
            return None
        if how := self._compare(old, new, way):
            return how
        was, size = plain(self._old, old), size_of(self._old, old) or 0
        now = plain(self._new, new)
        if RECORDS.isdisjoint((was.kind, now.kind)) or size != size_of(self._new, new):
            return None
        before, after = self._layouts
        small, text = size <= LARGEST_IN_REGISTERS, ""
        if before.is_trivial(old) != after.is_trivial(new) and (small or not returned):
            text = "it became non-trivial to copy or destroy, so it is now passed by address"
            if after.is_trivial(new):
                text = "it became trivial to copy and destroy, so it is no longer passed by address"
        elif small and before.is_trivial(old):
            words = {b // 8 for b in before.integer_words(old)}
            if words != {b // 8 for b in after.integer_words(new)}:
                text = "it is now passed in another kind of register"
        if text:
            self._record(title(was if was.kind in RECORDS else now), way, [Difference(text)])
        return None
