"""The spellings of a symbol: mangled, demangled, and as each Fortran compiler decorates it."""

import re
from collections.abc import Sequence

from hetval import patterns

_SPECIAL = patterns.lazy(r"(?:vtable|typeinfo(?: name)?|VTT|guard variable) for |[\w-]+ thunk to ")
_OPERATOR = patterns.lazy(r"\boperator(?: (?:new|delete)(?:\[\])?|\(\)|[^\w\s(]{1,3})")
_MODULE_PROCEDURE = patterns.lazy(r"__(\w+?)_MOD_(\w+)|(\w+?)_mp_(\w+)_")


def demangle(name: str) -> str:
    """A C++ name as its author wrote it. Any other name is returned as it is."""
    if not name.startswith("_Z"):
        return name
    import pycxxfilt  # late: most runs find nothing to demangle

    try:
        return pycxxfilt.demangle(name) or name
    except ValueError:
        return name


def is_cxx(name: str) -> bool:
    """Whether a name, mangled or not, has C++ linkage."""
    return name.startswith("_Z") or re.search(r"[(:\[ ]", name) is not None


def bare(name: str) -> str:
    """A demangled name without return type, template arguments and parameters: `ns::Grid::fill`."""
    special = _SPECIAL.match(name)
    prefix = special[0] if special else ""
    text = re.sub(r"\[abi:\w+\]", "", name[len(prefix) :])
    operator = _OPERATOR.search(text)
    kept, depth = [], 0
    for character in text[: operator.start()] if operator else text:
        depth += (character == "<") - (character == ">")
        if depth == 0 and character == "(":
            break
        if depth == 0 and character != ">":
            kept.append(character)
    scope = "".join(kept)
    return (
        prefix
        + (scope if special else scope.rpartition(" ")[2])
        + (operator[0] if operator else "")
    )


def fortran_stem(name: str) -> str:
    """What all decorations of a Fortran name share: `setup` for `SETUP` and `setup__`."""
    if ("_MOD_" in name or "_mp_" in name) and (match := _MODULE_PROCEDURE.fullmatch(name)):
        return "%".join(filter(None, match.groups())).lower()
    return name.rstrip("_").lower()


def global_function(name: str) -> str | None:
    """The name of a C++ function outside any namespace, which `extern "C"` would leave plain."""
    if match := re.match(r"_Z(\d{1,4})", name):
        return name[match.end() : match.end() + int(match[1])]
    return match[1] if (match := re.match(r"(\w+)\(", name)) else None


def listed(names: Sequence[str], most: int = 8) -> str:
    """The first few, demangled, and how many more there are."""
    more = f" and {len(names) - most:,} more" if names[most:] else ""
    return ", ".join(map(demangle, names[:most])) + more
