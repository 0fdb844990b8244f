"""Dataclasses that are quick to define and to make. mypy keeps them frozen.

`dataclass(frozen=True)` compiles six methods for each class, which adds up at start-up, and sets
each field through a call. The API's records keep it.
"""

from dataclasses import dataclass, field, fields
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

_Class = TypeVar("_Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def entity(cls: _Class) -> _Class:
    """A record that equals only itself."""
    made: Any = dataclass(repr=False, eq=False)(cls)
    made.__repr__ = _shown
    return cls


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(cls: _Class) -> _Class:
    """A record that is compared by its fields."""
    made: Any = entity(cls)
    values = attrgetter(*(one.name for one in fields(made) if one.compare))
    made.__eq__ = lambda self, other: type(other) is type(self) and values(self) == values(other)
    made.__hash__ = lambda self: hash(values(self))
    return cls


def _shown(self: Any) -> str:
    parts = (f"{one.name}={getattr(self, one.name)!r}" for one in fields(self) if one.repr)
    return f"{type(self).__qualname__}({', '.join(parts)})"
