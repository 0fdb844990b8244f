"""Every rule and excuse, found by looking, so that adding one touches no list."""

import functools
import importlib
import pkgutil
from typing import TypeVar

from hetval.model.rule import Excuse, Rule

_Kind = TypeVar("_Kind", Rule, Excuse)


@functools.cache
def all_rules() -> dict[str, Rule]:
    """The rules by name, in alphabetical order."""
    return _defined_in("hetval.rules", Rule)


@functools.cache
def all_excuses() -> dict[str, Excuse]:
    """The excuses, likewise."""
    return _defined_in("hetval.analysis.excuses", Excuse)


def excuse_named(name: str) -> Excuse:
    """One excuse, without the cost of importing them all."""
    module = importlib.import_module(f"hetval.analysis.excuses.{name.replace('-', '_')}")
    return next(x for x in vars(module).values() if isinstance(x, Excuse) and x.name == name)


def _defined_in(package: str, kind: type[_Kind]) -> dict[str, _Kind]:
    found = {
        value.name: value
        for module in pkgutil.walk_packages(
            importlib.import_module(package).__path__, f"{package}."
        )
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, kind)
    }
    return dict(sorted(found.items()))
