"""The interfaces in gfortran's `.mod` files, which are to Fortran what headers are to C."""

import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from hetval.memory import collecting_after
from hetval.model.abi import Macro
from hetval.model.types import VOID, Member, Role, Type, TypeKind, plain, size_of

MAX_TEXT = 32 << 20
_FIRST_LINE = re.compile(r"GFORTRAN module version '1[56]'.*\n")
_INTRINSIC: dict[str, TypeKind] = {
    "INTEGER": "signed",
    "UNSIGNED": "unsigned",
    "REAL": "float",
    "COMPLEX": "complex",
    "LOGICAL": "boolean",
}
_ATTRIBUTES = ("ALLOCATABLE", "POINTER", "CONTIGUOUS")  # what an array may ask of its caller
_NO_SYMBOL = {"DUMMY", "GENERIC", "IN_COMMON", "ABSTRACT", "RESULT"}
_COMPILERS = ("__", "iso_fortran_env", "ieee_", "omp_lib")  # modules that come with the compiler
_WORD, _DESCRIPTOR, _DIMENSION = 8, 40, 24  # bytes, on 64-bit machines
_DAMAGE = (zlib.error, ValueError, LookupError, TypeError, AttributeError, RecursionError)

Tree = list[Any]


class _Entity(NamedTuple):
    name: str
    module: str
    label: str  # from bind(C)
    attributes: Tree
    components: Tree
    default_access: str  # of its components
    spec: Tree  # its type
    next_in_common: str
    arguments: Tree
    shape: Tree
    value: Tree  # of a PARAMETER


@collecting_after(0)
def read_module(
    path: Path, types: list[Type], constants: list[Macro] | None = None
) -> dict[str, int]:
    """Add the types of a module's symbols to a table. Another compiler's module has none.

    Its public parameters are added to `constants`. Raises `ValueError` if it is damaged.
    """
    with path.open("rb") as file:
        stored = file.read(MAX_TEXT)
    if not stored.startswith(b"\x1f\x8b"):
        return {}
    try:
        text = zlib.decompressobj(wbits=31).decompress(stored, MAX_TEXT).decode("latin-1")
        if not (start := _FIRST_LINE.match(text)):
            return {}
        module = _Module(_parse(text[start.end() :]), types)
        if constants is not None:
            constants += module.parameters()
        return module.symbols()
    except _DAMAGE as error:
        raise ValueError(f"{path.name} is damaged, or larger than {MAX_TEXT >> 20} MiB") from error


def _tokens(text: str) -> list[str]:
    """Brackets, words, and strings with their first quote. A package's modules have millions."""
    tokens: list[str] = []
    *pieces, last = text.split("'")
    for outside, inside in zip(pieces[::2], pieces[1::2], strict=True):
        if outside:
            tokens += (*_words(outside), f"'{inside}")
        else:  # a doubled quote
            tokens[-1] += f"''{inside}"
    return tokens + _words(last)


def _words(text: str) -> list[str]:
    return text.replace("(", " ( ").replace(")", " ) ").split()


def _parse(text: str) -> Tree:
    inner: Tree = []
    outer: list[Tree] = []
    for token in _tokens(text):
        if token == "(":
            outer.append(inner)
            inner.append(inner := [])
            if len(outer) >= 1000:
                raise RecursionError
        elif token == ")":
            inner = outer.pop()
        else:
            inner.append(token.strip("'"))
    if outer:
        raise ValueError("a list is not closed")
    return inner


def _read_entity(name: str, module: str, label: str, _: str, body: Tree) -> _Entity:
    attributes, components, *rest = body
    access = rest.pop(0) if components else ""
    spec, _, following, arguments, *rest = rest
    value, shape = rest[:2] if attributes[0] == "PARAMETER" else ([], rest[0])
    return _Entity(
        name,
        module,
        label,
        attributes,
        components,
        access,
        spec,
        following,
        arguments,
        shape,
        value,
    )


def _constant(expression: Tree) -> int | None:
    return int(expression[3]) if expression and expression[0] == "CONSTANT" else None


def _value(expression: Tree) -> str:
    """A number, a string or an array of them. Nothing for any other constant."""
    kind, (family, *_), _, first, *rest = expression
    if kind == "ARRAY":
        items = [_value(item[0]) for item in first]
        return f"[{', '.join(items)}]" if all(items) else ""
    if kind != "CONSTANT" or family == "COMPLEX":
        return ""
    if family == "REAL" and "@" in first[1:-1]:  # hexadecimal digits, and a power of 16
        digits, _, power = first.partition("@")
        return str(float.fromhex(f"{digits}p{4 * int(power)}")) if abs(int(power)) < 256 else first
    return f'"{rest[0]}"' if family == "CHARACTER" else str(first)


class _Module:
    def __init__(self, tree: Tree, types: list[Type]):
        self._types, self._commons = types, tree[3]
        self._public = set(tree[7][2::3])
        self._rows: dict[Type | str, int] = {}
        self._alignments: dict[int, int] = {}
        self._unfilled: dict[int, _Entity] = {}
        listed = tree[6]  # six items to an entity, of which the first is its number
        self._entities: dict[str, _Entity] = {
            listed[at]: _read_entity(*listed[at + 1 : at + 6]) for at in range(0, len(listed), 6)
        }

    def symbols(self) -> dict[str, int]:
        found = {}
        for item in self._linkable():
            flavour, flags = item.attributes[0], item.attributes
            name = f"__{item.module}_MOD_{item.name}"
            if flavour == "PROCEDURE" and "PROC_POINTER" not in flags:
                external = "EXTERNAL" in flags and "MODULE_PROCEDURE" not in flags
                found[item.label or (f"{item.name}_" if external else name)] = self._function(item)
            elif flavour == "VARIABLE":
                found[item.label or name] = self._entity(item.spec, item.shape, item.attributes)
        for name, number, *_, label in self._commons:
            found[label or f"{name}_"] = self._common_block(name, number)
        while self._unfilled:
            self._fill(next(iter(self._unfilled)))
        return found

    def parameters(self) -> Iterator[Macro]:
        for number, item in self._entities.items():
            if item.value and number in self._public and not item.module.startswith(_COMPILERS):
                yield Macro(f"{item.module}::{item.name}", _value(item.value))

    def _linkable(self) -> Iterator[_Entity]:
        # The file lists the helpers of private types too, such as `__vtab_module_Type`.
        private = tuple(
            f"_{item.module}_{item.name}"
            for number, item in self._entities.items()
            if item.attributes[0] == "DERIVED" and number not in self._public
        )
        for item in self._entities.values():
            is_private = item.name.startswith("__") and item.name.endswith(private)
            if not is_private and not _NO_SYMBOL & set(item.attributes) and item.module:
                yield item

    def _add(self, row: Type) -> int:
        if row not in self._rows:
            self._rows[row] = len(self._types)
            self._types.append(row)
        return self._rows[row]

    def _function(self, item: _Entity) -> int:
        parameters = []
        for argument in (self._entities.get(number) for number in item.arguments):
            if argument is None:  # an alternate return
                continue
            if argument.attributes[0] == "PROCEDURE":
                interface = self._entities.get(argument.spec[2], argument)
                known = "UNKNOWN" not in interface.attributes[3:4] and interface.arguments
                row = self._function(interface) if known and interface is not item else VOID
            else:
                row = self._entity(argument.spec, argument.shape, argument.attributes)
            if "VALUE" not in argument.attributes:
                row = self._add(Type("reference", size=_WORD, target=row))
            role: Role = "optional" if "OPTIONAL" in argument.attributes else "required"
            parameters.append(Member(argument.name, row, role=role))
        result = self._entity(item.spec, item.shape, item.attributes)
        return self._add(Type("function", "", None, result, tuple(parameters), language="fortran"))

    def _entity(self, spec: Tree, shape: Tree, attributes: Tree) -> int:
        if "PROC_POINTER" in attributes:
            return self._procedure_pointer(self._entities.get(spec[2]), attributes)
        row = self._scalar(spec)
        rank = int(shape[0]) if shape else 0
        if shape and shape[2] not in ("EXPLICIT", "ASSUMED_SIZE") and (rank or not int(shape[1])):
            size = _DESCRIPTOR + _DIMENSION * rank
            attribute = next((word.lower() for word in _ATTRIBUTES if word in attributes), "")
            return self._add(Type("descriptor", attribute, size, row, length=rank))
        for at in range(3, 3 + 2 * rank, 2):
            first, last = _constant(shape[at]), _constant(shape[at + 1])
            count = None if first is None or last is None else max(last - first + 1, 0)
            row = self._add(Type("array", target=row, length=count))
        if "POINTER" in attributes or "ALLOCATABLE" in attributes:
            row = self._add(Type("pointer", size=_WORD, target=row))
        return row

    def _procedure_pointer(self, interface: _Entity | None, attributes: Tree) -> int:
        target = VOID
        if interface and "ARTIFICIAL" not in interface.attributes and "DUMMY" not in attributes:
            target = self._function(interface)
        return self._add(Type("pointer", size=_WORD, target=target))

    def _scalar(self, spec: Tree) -> int:
        family, kind = spec[:2]
        if family in _INTRINSIC:
            size = (16 if kind == "10" else int(kind)) * (2 if family == "COMPLEX" else 1)
            return self._add(Type(_INTRINSIC[family], f"{family.lower()}(kind={kind})", size))
        if family == "CHARACTER":
            length = _constant(spec[6][0]) if spec[6] else None
            return self._add(Type("string", size=length and length * int(kind)))
        if family not in ("DERIVED", "CLASS", "UNION"):
            return VOID
        item = self._entities[kind]
        if item.module == "__iso_c_binding":
            return self._add(Type("pointer", size=_WORD))
        if kind not in self._rows:
            self._rows[kind] = len(self._types)
            self._unfilled[len(self._types)] = item
            name = item.name if item.name.startswith("__") else item.name.lower()
            self._types.append(Type("struct", f"{item.module}::{name}", language="fortran"))
        return self._rows[kind]

    def _fill(self, index: int) -> None:
        item, members = self._unfilled.pop(index), []
        for _, name, spec, shape, _, _, attributes, access, *_ in item.components:
            by_default = access != "PUBLIC" and item.default_access == "PRIVATE"
            hidden = (access == "PRIVATE" or by_default) and not item.name.startswith("__")
            role: Role = "private" if hidden else "plain"
            members.append(Member(name, self._entity(spec, shape, attributes), role=role))
        self._lay_out(index, members)

    def _common_block(self, name: str, number: str) -> int:
        members: list[Member] = []
        while (item := self._entities.get(number)) and len(members) < len(self._entities):
            members.append(Member(item.name, self._entity(item.spec, item.shape, item.attributes)))
            number = item.next_in_common
        index = len(self._types)
        self._types.append(Type("struct", f"common /{name}/", language="fortran"))
        self._lay_out(index, members)
        return index

    def _lay_out(self, index: int, members: list[Member]) -> None:
        """The file has no offsets: gfortran lays components out as C does."""
        placed, end, strictest = [], 0, 1
        for member in members:
            alignment = self._alignment(member.type)
            start = -(-end // alignment) * alignment
            placed.append(member._replace(offset=8 * start))
            end = start + (size_of(self._types, member.type) or 0)
            strictest = max(strictest, alignment)
        self._alignments[index] = strictest
        size = -(-end // strictest) * strictest
        self._types[index] = self._types[index]._replace(size=size, members=tuple(placed))

    def _alignment(self, index: int) -> int:
        row = plain(self._types, index)
        if row.kind == "array":
            return self._alignment(row.target)
        if index in self._unfilled:
            self._fill(index)
        fixed = {"string": 1, "descriptor": _WORD, "struct": self._alignments.get(index, 1)}
        return fixed.get(row.kind) or max((row.size or 1) >> (row.kind == "complex"), 1)
