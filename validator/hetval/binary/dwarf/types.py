"""Turn DWARF's type entries into rows of a type table."""

from functools import cache, lru_cache
from typing import Literal

from hetval.binary.dwarf import attribute as At
from hetval.binary.dwarf import tables
from hetval.binary.dwarf import tag as Tag
from hetval.binary.dwarf.abbreviations import Abbreviation
from hetval.binary.dwarf.entries import Entry, Place, Selection
from hetval.binary.dwarf.index import Index, linkage_name, split_outside_templates
from hetval.binary.dwarf.traits import (
    constant,
    is_anonymous,
    parameter_list,
    stated_convention,
    user_provided,
)
from hetval.model.types import (
    DESTRUCTOR_SLOT,
    INTEGERS,
    POINTERS,
    VOID,
    Member,
    Type,
    TypeKind,
    plain,
    size_of,
)

_KINDS: dict[int, TypeKind] = {
    Tag.POINTER: "pointer",
    Tag.REFERENCE: "reference",
    Tag.RVALUE_REFERENCE: "reference",
    Tag.MEMBER_POINTER: "member-pointer",
    Tag.TYPEDEF: "typedef",
    Tag.CONST: "const",
    Tag.VOLATILE: "volatile",
    Tag.RESTRICT: "restrict",
    Tag.ATOMIC: "atomic",
    Tag.STRUCTURE: "struct",
    Tag.CLASS: "class",
    Tag.UNION: "union",
}
_ENCODINGS: dict[int | None, TypeKind] = {
    2: "boolean",
    3: "complex",
    4: "float",
    5: "signed",
    6: "character",
    8: "character",
}
_ATTRIBUTES = {At.ALLOCATED: "allocatable", At.ASSOCIATED: "pointer"}
_PASS_BY_REFERENCE, _PRIVATE = 4, 3
_TEMPLATE_TAGS = (Tag.TEMPLATE_TYPE, Tag.TEMPLATE_PACK)
_FIELDS = (Tag.MEMBER, Tag.INHERITANCE)
_UNUSUAL = frozenset(  # of a member
    {At.BIT_SIZE, At.BIT_OFFSET, At.DATA_BIT_OFFSET, At.ARTIFICIAL, At.ACCESSIBILITY}
)
_IN_A_REGISTER = INTEGERS | POINTERS | {"float"}
# Most members recur, and finding one costs less than making it.
_shared = lru_cache(maxsize=1 << 12)(Member)


def _is_record_part(layout: Abbreviation) -> bool:
    if layout.tag == Tag.SUBPROGRAM:  # one with a result is no constructor
        return At.VIRTUALITY in layout.forms or At.TYPE not in layout.forms
    is_field = layout.tag in _FIELDS and At.DECLARATION not in layout.forms
    return is_field or layout.tag in _TEMPLATE_TAGS


_RECORD_PARTS = Selection(_is_record_part)


class TypeReader:
    """Adds rows to a table. A record that many units define gets one row."""

    def __init__(self, index: Index, types: list[Type], machine: str):
        self._index, self._types, self._machine = index, types, machine
        self._by_place: dict[Place, int] = {}
        self._rows: dict[object, int] = {}
        self._file_names = cache(tables.file_names)
        self._unfilled: list[tuple[int, Entry]] = []

    def read(self, entry: Entry) -> int:
        """The row for a function, a variable, a common block or a type, and all it leads to."""
        if entry.tag == Tag.SUBPROGRAM:
            row = self._function(entry)
        elif entry.tag == Tag.VARIABLE:
            row = self._type_in(entry.chain())
        elif entry.tag == Tag.COMMON_BLOCK:
            row = self._common_block(entry)
        else:
            row = self._convert(entry)
        # Records are filled in afterwards, so that long chains of them need no deep recursion.
        while self._unfilled:
            index, record = self._unfilled.pop()
            fill = _filled_enum if self._types[index].kind == "enum" else self._filled_record
            self._types[index] = fill(self._types[index], record)
        return row

    def file_of(self, entry: Entry) -> str:
        """The file in which an entry is declared."""
        number, names = entry.number(At.DECL_FILE), self._file_names(entry.unit)
        return names[number] if number is not None and number < len(names) else ""

    def _add(self, row: Type) -> int:
        index = self._rows.setdefault(row, len(self._types))
        if index == len(self._types):
            self._types.append(row)
        return index

    def _row(
        self,
        kind: TypeKind,
        name: str,
        size: int | None,
        target: int = VOID,
        file: str = "",
        alignment: int = 0,
    ) -> int:
        key = (kind, name, size, target, file, alignment)  # each unit has the same few types
        if (row := self._rows.get(key)) is None:
            made = Type(kind, name, size, target, file=file, alignment=alignment)
            row = self._rows[key] = self._add(made)
        return row

    def _type_of(self, entry: Entry) -> int:
        place = entry.place(At.TYPE)
        if place is None:
            return VOID
        row = self._by_place.get(place)
        if row is None:
            unit, offset = place
            row = self._by_place[place] = self._convert(Entry(unit, offset))
        return row

    def _type_in(self, chain: list[Entry]) -> int:
        for entry in chain:
            if At.TYPE in entry.forms:
                return self._type_of(entry)
        return VOID

    def _convert(self, entry: Entry) -> int:
        if At.SIGNATURE in entry.forms:
            entry = entry.follow(At.SIGNATURE) or entry
        tag = entry.tag
        if tag in Tag.RECORD_OR_ENUM:
            return self._record(entry)
        if tag == Tag.TYPEDEF:
            return self._typedef(entry)
        size = entry.number(At.BYTE_SIZE)
        if tag == Tag.BASE:
            kind = _ENCODINGS.get(entry.number(At.ENCODING), "unsigned")
            return self._row(kind, entry.text(), size)
        if tag == Tag.ARRAY:
            return self._array(entry)
        if tag == Tag.SUBROUTINE_TYPE:
            return self._function(entry)
        if tag == Tag.STRING:
            return self._add(Type("string", size=size))
        word = entry.unit.word
        if tag == Tag.UNSPECIFIED and "nullptr" in entry.text():
            return self._add(Type("pointer", size=word))
        if tag not in _KINDS:
            return self._type_of(entry)
        kind, target = _KINDS[tag], self._type_of(entry)
        if kind == "member-pointer":
            size = word * (2 if self._types[target].kind == "function" else 1)
        return self._row(kind, "", word if kind in POINTERS else size, target)

    def _typedef(self, entry: Entry) -> int:
        name, place = entry.text(), entry.place(At.TYPE)
        if place and is_anonymous(place[0].layout_at(place[1])):
            target = self._record(Entry(*place), entry.qualified_name())
        else:
            target = self._type_of(entry)
        file, alignment = self.file_of(entry), entry.number(At.ALIGNMENT) or 0
        return self._row("typedef", name, None, target, file, alignment)

    def _array(self, entry: Entry) -> int:
        row = self._type_of(entry)
        ranges = entry.children((Tag.SUBRANGE,))
        if At.DATA_LOCATION in entry.forms:
            attribute = next((name for at, name in _ATTRIBUTES.items() if at in entry.forms), "")
            return self._add(Type("descriptor", attribute, target=row, length=len(ranges)))
        fortran = entry.unit.language == "fortran"
        for bounds in ranges if fortran else reversed(ranges):
            count, last = bounds.number(At.COUNT), bounds.number(At.UPPER_BOUND)
            first = bounds.number(At.LOWER_BOUND) if At.LOWER_BOUND in bounds.forms else fortran
            if count is None and last is not None and first is not None:
                count = (last - first + 1) % (1 << 64)  # GCC ends an empty array at -1, unsigned
            kind: TypeKind = "vector" if At.GNU_VECTOR in entry.forms else "array"
            row = self._add(Type(kind, target=row, length=count))
        return row

    def _function(self, entry: Entry) -> int:
        chain = entry.chain()
        language = chain[-1].unit.language or "c"
        # An optimised instance may leave parameters out, and so does the stub of a type unit.
        declared = entry
        for link in chain:
            declared = link if link.abbreviation.has_children else declared
        formal, has_ellipsis = parameter_list(declared)
        # Only an instance with code says where its arguments are.
        located = {}
        if declared is not entry and language != "c++":
            located = {item.chain()[-1].offset: item for item in entry.children((Tag.PARAMETER,))}
        parameters = self._parameters(formal, located, language)
        convention = stated_convention(declared)
        if formal and not convention and language != "fortran":
            first = located.get(formal[0].offset, formal[0])
            convention = "ms_abi" if self._is_ms_abi(first, parameters[0].type) else ""
        return self._add(
            Type(
                "function",
                target=self._type_in(chain),
                members=parameters,
                variadic=has_ellipsis and bool(formal),
                convention=convention,
                language=language,
            )
        )

    def _parameters(
        self, formal: list[Entry], located: dict[int, Entry], language: str
    ) -> tuple[Member, ...]:
        parameters: list[Member] = []
        for item in formal:
            row = self._type_of(item)
            hidden = At.ARTIFICIAL in item.forms and item.value(At.ARTIFICIAL)
            if hidden and language == "c++" and parameters:
                continue  # GCC lists what it passes to constructors beside `this`; Clang doesn't
            if language == "fortran" and not (hidden and plain(self._types, row).kind in INTEGERS):
                row = self._dummy(row, located.get(item.offset, item))
            parameters.append(_shared(item.text(), row, 0, 0, "hidden" if hidden else "plain"))
        return tuple(parameters)

    def _is_ms_abi(self, first: Entry, row: int) -> bool:
        if self._machine != "x86_64" or At.LOCATION not in first.forms:
            return False
        passed = plain(self._types, row)
        if passed.kind not in _IN_A_REGISTER or (passed.size or 0) > 8:
            return False
        return first.unit.producer.startswith("GNU") and tables.arrives_as_on_windows(first)

    def _dummy(self, row: int, parameter: Entry) -> int:
        passing = tables.fortran_passing(parameter)
        if plain(self._types, row).kind in ("array", "descriptor"):
            passing = "reference"
        if passing == "value":
            return row
        kind: TypeKind = "reference" if passing else "dummy"
        return self._row(kind, "", parameter.unit.word, row)

    def _common_block(self, entry: Entry) -> int:
        start, members, size = tables.static_address(entry) or 0, [], 0
        for variable in entry.children((Tag.VARIABLE, Tag.MEMBER)):
            row, offset = self._type_of(variable), (tables.static_address(variable) or 0) - start
            members.append(Member(variable.text(), row, 8 * offset))
            size = max(size, offset + (size_of(self._types, row) or 0))
        name = f"common /{entry.text()}/"
        return self._add(Type("struct", name, size, members=tuple(members), language="fortran"))

    def _record(self, entry: Entry, typedef: str = "") -> int:
        """The row of a record or an enum. Its contents follow later."""
        name = entry.qualified_name() or typedef
        if At.DECLARATION in entry.forms and entry.unit.language != "c":
            if (name, "declared") not in self._rows:
                found = self._index.definition(name)
                self._rows[name, "declared"] = self._new_record(found or entry, name)
            return self._rows[name, "declared"]
        return self._new_record(entry, name)

    def _new_record(self, entry: Entry, name: str) -> int:
        size = entry.number(At.BYTE_SIZE)
        file = self.file_of(entry) or self.file_of(entry.chain()[-1])
        where = (file.rpartition("/")[2], entry.number(At.DECL_LINE))
        key = (name, size, where) if name else (entry.unit, entry.offset)
        row = self._rows.setdefault(key, len(self._types))
        if row == len(self._types):
            self._unfilled.append((row, entry))
            kind, language = _KINDS.get(entry.tag, "enum"), entry.unit.language or "c"
            self._types.append(Type(kind, name, size, file=file, language=language))
        return row

    def _filled_record(self, row: Type, entry: Entry) -> Type:
        members, methods, templates = [], [], []
        for part in entry.unit.walk(entry, _RECORD_PARTS):
            if part.tag in _FIELDS:
                members.append(self._member(part, entry))
            elif part.tag == Tag.SUBPROGRAM:
                methods.append(part)
            else:
                templates.append(part)
        filled = Type(
            row.kind,
            row.name,
            row.size,
            members=tuple(members),
            file=row.file,
            alignment=entry.number(At.ALIGNMENT) or 0,
            language=row.language,
        )
        is_plain = not (methods or templates) and row.size is not None
        if is_plain and At.CALLING_CONVENTION not in entry.forms:
            return filled
        own_name = row.name and entry.chain()[-1].text().partition("<")[0]
        special = [item for item in methods if item.text().lstrip("~") == own_name]
        return filled._replace(
            virtuals=tuple(self._virtual(item) for item in methods if item.number(At.VIRTUALITY)),
            arguments=self._template_arguments(templates) or self._arguments_by_name(row),
            constructed=any(map(user_provided, special)),
            trivial=self._copies_trivially(entry, row.name, special),
        )

    def _template_arguments(self, parts: list[Entry]) -> tuple[int, ...]:
        return tuple(
            self._type_of(argument)
            for part in parts
            for argument in (part, *part.children((Tag.TEMPLATE_TYPE,)))
            if At.TYPE in argument.forms
        )

    def _arguments_by_name(self, row: Type) -> tuple[int, ...]:
        """Clang only declares many a container. Its name still says which records it holds."""
        if row.size is not None or not row.name.endswith(">"):
            return ()
        inside = split_outside_templates(row.name, "::")[-1].partition("<")[2][:-1]
        found = (
            self._index.definition(text.strip().removeprefix("const "))
            for text in split_outside_templates(inside, ",")
        )
        return tuple(self._record(entry) if entry else VOID for entry in found)

    def _member(self, entry: Entry, record: Entry) -> Member:
        row, offset = self._type_of(entry), 8 * constant(entry, At.MEMBER_LOCATION)
        if entry.tag == Tag.MEMBER and record.tag != Tag.CLASS and _UNUSUAL.isdisjoint(entry.forms):
            return _shared(entry.text(), row, offset)
        bits = entry.number(At.BIT_SIZE) or 0
        offset += entry.number(At.DATA_BIT_OFFSET) or 0
        if (from_top := entry.number(At.BIT_OFFSET)) is not None:  # how DWARF 4 may say it
            from_top -= (from_top >> 63 == 1) << 64
            unit = 8 * (entry.number(At.BYTE_SIZE) or size_of(self._types, row) or 0)
            offset += unit - from_top - bits if entry.unit.shape.order == "<" else from_top
        if entry.tag == Tag.INHERITANCE:
            name = plain(self._types, row).name
            if entry.number(At.VIRTUALITY):
                return Member(name, row, role="virtual base")
            return Member(name, row, offset, role="base")
        if At.ARTIFICIAL in entry.forms and entry.text().startswith("_vptr"):
            pointer = self._add(Type("pointer", size=size_of(self._types, row)))
            return Member("vtable pointer", pointer, offset, role="hidden")
        access = entry.number(At.ACCESSIBILITY) or (_PRIVATE if record.tag == Tag.CLASS else 0)
        role: Literal["plain", "private"] = "private" if access == _PRIVATE else "plain"
        return Member(entry.text(), row, offset, bits, role)

    def _virtual(self, method: Entry) -> Member:
        name = method.text()
        if name.startswith("~"):
            return Member("the destructor", VOID, DESTRUCTOR_SLOT)
        symbol, slot = linkage_name([method]), constant(method, At.VTABLE_SLOT)
        const = " const" if symbol.startswith("_ZNK") else ""
        symbol = symbol if symbol != name else ""
        return Member(f"{name}(){const}", self._function(method), slot, symbol=symbol)

    def _copies_trivially(self, record: Entry, name: str, special: list[Entry]) -> bool:
        """The Itanium C++ ABI's test of a class's own constructors and destructor."""
        if convention := record.number(At.CALLING_CONVENTION):  # the compiler's own verdict
            return convention != _PASS_BY_REFERENCE
        copiers = []
        for method in special:
            if method.text().startswith("~"):
                if user_provided(method):
                    return False
            elif self._takes_reference_to(method, name):
                copiers.append(method)
        all_deleted = copiers and all(At.DELETED in method.forms for method in copiers)
        return not all_deleted and not any(map(user_provided, copiers))

    def _takes_reference_to(self, method: Entry, name: str) -> bool:
        formal = method.children((Tag.PARAMETER,))
        given = [item for item in formal if At.ARTIFICIAL not in item.forms]
        if len(given) != 1:
            return False
        source = plain(self._types, self._type_of(given[0]))
        return source.kind == "reference" and plain(self._types, source.target).name == name


def _filled_enum(row: Type, entry: Entry) -> Type:
    items = entry.children((Tag.ENUMERATOR,))
    values = tuple((item.text(), item.number(At.CONST_VALUE) or 0) for item in items)
    return row._replace(enumerators=values)
