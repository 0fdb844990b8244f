"""C, C++ and Fortran types, as a table whose rows refer to each other by index."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

TypeKind = Literal[
    "void",
    "signed",
    "unsigned",
    "character",
    "boolean",
    "float",
    "complex",
    "enum",
    "pointer",
    "reference",  # also a Fortran dummy argument without VALUE
    "dummy",  # a Fortran dummy argument that may or may not have VALUE
    "member-pointer",
    "array",
    "vector",
    "descriptor",  # a Fortran array that carries its shape; `length` is its rank
    "string",  # Fortran's CHARACTER
    "struct",
    "class",
    "union",
    "function",
    "typedef",
    "const",
    "volatile",
    "restrict",
    "atomic",
]
Language = Literal["c", "c++", "fortran"]
# `hidden` is what the compiler adds: `this`, a string's length, the vtable pointer.
# Only a Fortran module says that an argument is `optional` or `required`.
Role = Literal["plain", "private", "hidden", "base", "virtual base", "optional", "required"]

VOID = 0  # the first row of every table
RECORDS = frozenset({"struct", "class", "union"})
ALIASES = frozenset({"typedef", "const", "volatile", "restrict", "atomic"})
POINTERS = frozenset({"pointer", "reference"})
INTEGERS = frozenset({"signed", "unsigned", "character", "boolean", "enum"})
DESTRUCTOR_SLOT = -1  # compilers don't say where a virtual destructor is


class Member(NamedTuple):
    """A field, a base class, a parameter or a virtual function."""

    name: str
    type: int
    offset: int = 0  # in bits; for a virtual function, its slot
    bits: int = 0  # the width of a bit-field
    role: Role = "plain"
    symbol: str = ""  # a virtual function's, which tells it from its overloads


class Type(NamedTuple):
    """One row. Only a record may refer to a later row, so every other chain ends."""

    kind: TypeKind
    name: str = ""
    size: int | None = None  # in bytes; a record that is only declared has none
    target: int = VOID  # what it points to, holds, renames or returns
    members: tuple[Member, ...] = ()  # fields and bases, or parameters
    length: int | None = None  # of an array
    file: str = ""  # where a record, enum or typedef is defined
    alignment: int = 0  # only if the source asks for one
    enumerators: tuple[tuple[str, int], ...] = ()
    virtuals: tuple[Member, ...] = ()  # those that the class itself declares
    arguments: tuple[int, ...] = ()  # a template's type arguments
    trivial: bool = True  # its own copy, move and destruction allow passing in registers
    constructed: bool = False  # it has a constructor or destructor of its own
    variadic: bool = False
    convention: str = ""  # a calling convention other than the platform's
    language: Language = "c"  # of a function or record


Types = Sequence[Type]


def new_table() -> list[Type]:
    """A table that holds only `void`."""
    return [Type("void", "void")]


def unaliased(types: Types, index: int) -> int:
    """The row behind typedefs and qualifiers."""
    while types[index].kind in ALIASES:
        index = types[index].target
    return index


def plain(types: Types, index: int) -> Type:
    """The type behind typedefs and qualifiers."""
    row = types[index]
    while row.kind in ALIASES:
        row = types[row.target]
    return row


def size_of(types: Types, index: int) -> int | None:
    """A type's size in bytes, if it is known."""
    row, length = plain(types, index), 1
    while row.kind in ("array", "vector"):
        row, length = plain(types, row.target), length * (row.length or 0)
    return None if row.size is None else row.size * length


def is_const(types: Types, index: int) -> bool:
    """Whether a type, or an array's element, is const."""
    while types[index].kind in ("typedef", "volatile", "restrict", "array"):
        index = types[index].target
    return types[index].kind == "const"
