"""Every rule, found by looking, so that adding one touches no list."""

import functools
import importlib
import pkgutil

import hetval.rules
from hetval.model.rule import Rule


@functools.cache
def all_rules() -> dict[str, Rule]:
    """The rules by name, in alphabetical order."""
    found = {
        value.name: value
        for module in pkgutil.walk_packages(hetval.rules.__path__, "hetval.rules.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, Rule)
    }
    return dict(sorted(found.items()))
