"""What a symbol's name says about it, read without the cost of demangling."""

import functools
from typing import NamedTuple

from hetval import patterns

_START = patterns.lazy(r"_Z(?:T[VITSCHW]|G[VR]|GTt|T[hvc][hvn\d_]+_)?Z?(N[rVKRO]*)?L?(S[tabsiod])?")
_LENGTH = patterns.lazy(r"(B?)(\d{1,4})")
_FORTRAN = patterns.lazy(r"[a-z]\w*_|__\w+_MOD_\w+|__BLNK__|_Q[MP]\w+")
_RUNTIME_SCOPES = ("std", "__gnu_cxx", "__cxxabiv1", "__gnu_debug", "__gnu_norm")
_OF_RUNTIME = patterns.lazy(
    f"(?>{_START.pattern})(?(2)|(?:{'|'.join(f'{len(name)}{name}' for name in _RUNTIME_SCOPES)}))"
)
LINKER_MADE = frozenset(
    (
        "_init",
        "_fini",
        "_edata",
        "_end",
        "_etext",
        "__end__",
        "__bss_start",
        "__bss_start__",
        "__bss_end__",
        "_bss_end__",
    )
)


class Name(NamedTuple):
    """The identifiers at the start of a name, up to any template arguments."""

    parts: tuple[str, ...]
    template: bool = False

    @property
    def scopes(self) -> list[str]:
        """`ns`, `ns::Grid` and `ns::Grid::fill`."""
        return ["::".join(self.parts[: length + 1]) for length in range(len(self.parts))]


@functools.lru_cache(maxsize=1 << 14)
def parse(symbol: str) -> Name:
    """`ns`, `Grid` and `fill` for `_ZN2ns4Grid4fillEi`; a C name is its own only part."""
    start = _START.match(symbol)
    if not start:
        return Name((symbol,))
    parts, at = ["std"] if start[2] else [], start.end()
    while length := _LENGTH.match(symbol, at):
        at = length.end() + int(length[2])
        if not length[1]:  # B starts an ABI tag
            parts.append(symbol[length.end() : at])
        if not start[1]:  # outside N...E, what follows is a parameter
            break
    return Name(tuple(parts), symbol[at : at + 1] == "I")


def is_mangled(symbol: str) -> bool:
    """Whether it is a C++ name."""
    return symbol.startswith("_Z")


def is_fortran(symbol: str) -> bool:
    """Whether it is decorated as Fortran compilers do."""
    return _FORTRAN.fullmatch(symbol) is not None


def is_type_helper(symbol: str) -> bool:
    """Whether gfortran made it for a derived type: a vtable, a default value, a copy routine."""
    return "_MOD___" in symbol


def of_cxx_runtime(symbol: str) -> bool:
    """Whether it is in a namespace of the C++ standard library."""
    return _OF_RUNTIME.match(symbol) is not None


def in_runtime_scope(type_name: str) -> bool:
    """Whether a type is the C++ standard library's."""
    return type_name.partition("::")[0] in _RUNTIME_SCOPES
