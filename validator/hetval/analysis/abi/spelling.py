"""Types as their language writes them."""

from hetval.model.types import ALIASES, POINTERS, RECORDS, Type, Types, plain, size_of

_MOST_PARTS = 200  # function types can nest, and each level can double the text
_NUMBERS = ("signed", "unsigned", "float", "complex", "boolean")


def spell(types: Types, index: int, name: str = "") -> str:
    """A type, or the declaration of `name` with that type."""
    return _Speller(types).declare(index, name)


def explain(types: Types, index: int) -> str:
    """A type, and what it comes down to if a typedef hides that."""
    text, row = spell(types, index), plain(types, index)
    return f"{text} ({row.name})" if row.kind in _NUMBERS and row.name not in text else text


def sized(types: Types, index: int) -> str:
    """A type with its size."""
    size = size_of(types, index)
    return explain(types, index) + (f", {size} byte{'s' * (size != 1)}" if size else "")


def title(row: Type) -> str:
    """How a finding names a record or an enum."""
    if row.language == "fortran" and row.kind in RECORDS:
        return row.name if row.name.startswith("common /") else f"type({row.name})"
    if row.enumerators and not row.name:
        return f"enum {{{row.enumerators[0][0]}, ...}}"
    return f"{row.kind} {row.name}" if row.name else f"an unnamed {row.kind}"


class _Speller:
    def __init__(self, types: Types):
        self._types, self._budget = types, _MOST_PARTS

    def declare(self, index: int, inner: str) -> str:
        row = self._types[index]
        self._budget -= 1
        if self._budget < 0:
            return "..."
        if row.kind in POINTERS or row.kind == "member-pointer":
            mark = {"pointer": "*", "reference": "&"}.get(row.kind, "::*")
            binds_tighter = self._types[row.target].kind in ("function", "array")
            return self.declare(row.target, f"({mark}{inner})" if binds_tighter else mark + inner)
        if row.kind in ALIASES and row.kind != "typedef":
            if self._types[row.target].kind in POINTERS:
                return self.declare(row.target, f"{row.kind} {inner}".rstrip())
            return f"{row.kind} {self.declare(row.target, inner)}"
        if row.kind in ("array", "vector"):
            return self.declare(row.target, f"{inner}[{'' if row.length is None else row.length}]")
        if row.kind == "descriptor":
            shape = ",".join(":" * min(row.length or 0, 15))
            return self.declare(row.target, f"{inner}({shape})") + (row.name and f", {row.name}")
        if row.kind == "dummy":
            return self.declare(row.target, inner)
        if row.kind == "function":
            listed = [self.parameter(row, member.type) for member in row.members]
            empty = "void" if row.language == "c" else ""
            parameters = ", ".join(listed + ["..."] * row.variadic) or empty
            return self.declare(row.target, f"{inner}({parameters})")
        return f"{self._name(row)} {inner}".rstrip()

    def parameter(self, function: Type, index: int) -> str:
        row = self._types[index]
        by_reference = function.language == "fortran" and row.kind == "reference"
        return self.declare(row.target if by_reference else index, "")

    def _name(self, row: Type) -> str:
        if row.kind == "string":
            return f"character(len={'*' if row.size is None else row.size})"
        tagged = row.kind in RECORDS or row.kind == "enum"
        return title(row) if tagged and (row.language != "c++" or not row.name) else row.name


def stem_of(row: Type) -> str:
    """A record's name without its scopes and template arguments."""
    return row.name.partition("<")[0].rpartition(":")[2]
