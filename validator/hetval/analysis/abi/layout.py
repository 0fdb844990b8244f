"""Facts about a type that follow from its parts."""

from hetval.model.types import (
    ALIASES,
    DESTRUCTOR_SLOT,
    RECORDS,
    Member,
    Types,
    plain,
    size_of,
    unaliased,
)

_BASES = ("base", "virtual base")
MOST_FIELDS = 100_000
LARGEST_IN_REGISTERS = 16


class Layouts:
    """Answers about one table, each worked out once."""

    def __init__(self, types: Types):
        self.types = types
        self._outlines: dict[int, int] = {}
        self._alignments: dict[int, int] = {}
        self._trivial: dict[int, bool] = {}
        self._slots: dict[int, dict[int, Member]] = {}
        self._integer_words: dict[int, frozenset[int]] = {}

    def outline(self, index: int) -> int:
        """A hash of all that it holds in place. Of a record that it points to, only the kind."""
        if index not in self._outlines:
            row = plain(self.types, index)
            target = plain(self.types, row.target)
            is_opaque = not row.target or (target.kind in RECORDS and row.kind != "array")
            inner = target.kind if is_opaque else self.outline(row.target)
            members = (*row.members, *row.virtuals) if row.kind in RECORDS else ()
            parts = tuple(map(self.outline_of, members))
            self._outlines[index] = hash(
                (row.kind, row.size, row.length, row.enumerators, inner, parts)
            )
        return self._outlines[index]

    def outline_of(self, member: Member) -> int:
        """The same for a member, with its name and place."""
        return hash((member.name, member.offset, member.bits, self.outline(member.type)))

    def width(self, member: Member) -> int:
        """A field's size in bits."""
        return member.bits or 8 * (size_of(self.types, member.type) or 0)

    def fields(self, index: int, keep: set[str]) -> list[Member]:
        """A record's members. Unnamed ones, and bases not in `keep`, give way to their own."""
        found: list[Member] = []
        pending = list(reversed(self.types[index].members))
        for _ in range(MOST_FIELDS):
            if not pending:
                return found
            member = pending.pop()
            inner = plain(self.types, member.type)
            dissolves = member.name not in keep if member.role == "base" else not member.name
            if dissolves and inner.kind in RECORDS and inner.size is not None:
                for part in reversed(inner.members):
                    role = "private" if member.role == "private" else part.role
                    pending.append(part._replace(offset=member.offset + part.offset, role=role))
            elif member.name:
                found.append(member)
        raise RecursionError

    def is_empty(self, index: int) -> bool:
        """Whether it is a class without data, which may share its address with anything."""
        row = plain(self.types, index)
        is_byte = row.kind in RECORDS and row.size == 1
        return is_byte and all(self.is_empty(member.type) for member in row.members)

    def alignment(self, index: int) -> int:
        """In bytes. Packing is not recorded, so it is inferred from the offsets."""
        if index not in self._alignments:
            row = self.types[index]
            if row.alignment:
                result = row.alignment
            elif row.kind in ALIASES or row.kind == "array":
                result = self.alignment(row.target)
            elif row.kind in RECORDS:
                parts = [(member, self.alignment(member.type)) for member in row.members]
                result = max((wanted for _, wanted in parts), default=1)
                askew = any(not part.bits and part.offset % (8 * wanted) for part, wanted in parts)
                result = 1 if askew or (row.size or 0) % result else result
            else:
                halved = row.kind == "complex" or (row.kind == "member-pointer" and row.size == 16)
                result = 1 if row.kind == "string" else (size_of(self.types, index) or 1) >> halved
            self._alignments[index] = max(result, 1)
        return self._alignments[index]

    def is_trivial(self, index: int) -> bool:
        """Whether C++ passes it as C would, rather than by the address of a temporary."""
        row = plain(self.types, index)
        if row.kind == "array":
            return self.is_trivial(row.target)
        if row.kind not in RECORDS:
            return True
        if index not in self._trivial:
            self._trivial[index] = row.trivial and all(
                member.role not in ("hidden", "virtual base") and self.is_trivial(member.type)
                for member in row.members
            )
        return self._trivial[index]

    def is_ignorable(self, index: int) -> bool:
        """Whether a caller may overlook such a result. Not one in memory, or on the x87 stack."""
        wide = any(kind == "float" and size > 8 for _, kind, size in self.scalars(index))
        small = (size_of(self.types, index) or 0) <= LARGEST_IN_REGISTERS
        return small and not wide and self.is_trivial(index)

    def lends_tail(self, index: int) -> bool:
        """Whether a derived class may put its members in the padding at this one's end."""
        row = self.types[index]
        not_plain = row.constructed or any(member.role != "plain" for member in row.members)
        return row.language == "c++" and row.kind != "union" and not_plain

    def integer_words(self, index: int) -> frozenset[int]:
        """The bytes of a small type that hold no floating-point number, which picks registers."""
        if index not in self._integer_words:
            row, size = plain(self.types, index), min(size_of(self.types, index) or 0, 16)
            if row.kind in RECORDS:
                parts = [(member.offset // 8, member.type) for member in row.members]
                found = {at + byte for at, part in parts for byte in self.integer_words(part)}
            elif row.kind == "array":
                found = set(range(size)) if self.integer_words(row.target) else set()
            else:
                found = set() if row.kind in ("float", "complex", "vector") else set(range(size))
            self._integer_words[index] = frozenset(byte for byte in found if byte < 16)
        return self._integer_words[index]

    def scalars(self, index: int) -> list[tuple[int, str, int]]:
        """The offset, kind and size of each number and pointer in a type; none if it has many."""
        found: list[tuple[int, str, int]] = []
        pending = [(0, index)]
        for _ in range(1000):
            if not pending:
                return sorted(found)
            at, index = pending.pop()
            row = plain(self.types, index)
            if row.kind == "array":
                step = 8 * (size_of(self.types, row.target) or 0)
                pending += [(at + n * step, row.target) for n in range(min(row.length or 0, 1000))]
            elif row.kind in RECORDS:
                pending += [(at + member.offset, member.type) for member in row.members]
            else:
                found.append((at, row.kind, row.size or 0))
        return []

    def slots(self, index: int) -> dict[int, Member]:
        """A class's virtual functions by slot, inherited ones included."""
        if index not in self._slots:
            own = {method.offset: method for method in self.types[index].virtuals}
            self._slots[index] = {**self.inherited_slots(index), **own}
        return self._slots[index]

    def inherited_slots(self, index: int) -> dict[int, Member]:
        """The slots of the base whose vtable a class extends."""
        members = self.types[index].members
        if any(member.role == "hidden" for member in members):
            return {}
        bases = sorted((m for m in members if m.role in _BASES), key=lambda m: (m.role, m.offset))
        tables = [self.slots(unaliased(self.types, base.type)) for base in bases]
        primary = next(filter(None, tables), {})
        destructors = {k: item for t in tables for k, item in t.items() if k == DESTRUCTOR_SLOT}
        return destructors | primary

    def knows_bases(self, index: int) -> bool:
        """Whether the debug information defines each of a class's direct bases."""
        bases = (member for member in self.types[index].members if member.role in _BASES)
        return all(plain(self.types, base.type).size is not None for base in bases)
