"""Whether one simple type can stand for another."""

from hetval.analysis.abi.spelling import stem_of
from hetval.model.types import ALIASES, INTEGERS, Type, Types


def same_shape(was: Type, now: Type) -> bool:
    """Whether two arrays have one length and kind."""
    same_count = was.length == now.length or not was.length or not now.length
    return same_count and now.name in ("", was.name)  # a new demand, such as ALLOCATABLE


def scalars_fit(was: Type, now: Type) -> bool:
    """Whether two numbers, or two strings, have the same bytes."""
    if was.kind in INTEGERS and now.kind in INTEGERS:
        return was.size == now.size and {_sign(was), _sign(now)} != {"signed", "unsigned"}
    if was.kind != now.kind:
        return False
    if was.kind == "float" and was.size == now.size == 16:  # x87's, or IEEE's
        return len({"long double" in row.name or "=10" in row.name for row in (was, now)}) == 1
    return was.size == now.size or (was.kind == "string" and None in (was.size, now.size))


def are_other_templates(was: Type, now: Type) -> bool:
    """Whether one of the standard's own templates took another's place, as `list` for `vector`."""
    standard = (
        row.name.startswith("std::") and row.name.endswith(">") and not stem_of(row).startswith("_")
        for row in (was, now)
    )
    return all(standard) and stem_of(was) != stem_of(now)


def _sign(row: Type) -> str:
    """Plain `char` is text, and so has none."""
    return row.name.partition(" ")[0] if row.kind == "character" else row.kind


def is_address(types: Types, index: int) -> bool:
    """Whether it is a pointer, or an integer that is meant to hold one."""
    while types[index].kind in ALIASES and not types[index].name.endswith("intptr_t"):
        index = types[index].target
    return types[index].kind in ("pointer", "typedef")
