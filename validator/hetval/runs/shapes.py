"""Hold records that were read from a file against their declared types."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

_fields: Callable[[Any], dict[str, Any]] = functools.cache(get_type_hints)


def require(value: Any, kind: Any, name: str) -> None:
    """Raise `ValueError`, naming the field, unless `value` is of that type throughout."""
    origin, parts = get_origin(kind), get_args(kind)
    if type(value) is kind and is_dataclass(value):
        children = [(getattr(value, key), part, key) for key, part in _fields(kind).items()]
    elif is_typeddict(kind) and isinstance(value, dict):
        children = [(value.get(key), part, key) for key, part in _fields(kind).items()]
    elif origin in (tuple, list) and isinstance(value, origin):
        children = [(item, parts[0], name) for item in value]
    elif origin is Mapping and isinstance(value, dict):
        children = [(item, parts[1], name) for item in value.values()]
    elif origin in (Union, UnionType):  # always `X | None`
        children = [] if value is None else [(value, parts[0], name)]
    elif (
        kind in (Any, type(value))
        or (kind is float and type(value) is int)
        or (origin is Literal and value in parts)
    ):
        children = []
    else:
        raise ValueError(f"{name!r} can't be {value!r:.40}")
    for child in children:
        require(*child)
