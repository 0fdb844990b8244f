"""One folder for each package manager, found by its place. Each has an `ECOSYSTEM`."""

import functools
import importlib
import pkgutil

from hetval.ecosystems.base import Ecosystem
from hetval.errors import InputError
from hetval.model.packager import LOOSE

DEFAULT = "conda"  # whose recipes `--backend` reads, and whose package a bare name is


@functools.cache
def names() -> list[str]:
    """What `--backend` takes: the folders' names."""
    return [module.name for module in pkgutil.iter_modules(__path__) if module.ispkg]


def named(name: str) -> Ecosystem:
    """The one of this name, or for `none` that of loose files."""
    if name == LOOSE.name:
        return Ecosystem()
    if name not in names():
        raise InputError(f"there is no ecosystem {name!r}; expected one of: {', '.join(names())}")
    ecosystem: Ecosystem = importlib.import_module(f"{__name__}.{name}").ECOSYSTEM
    return ecosystem


def every() -> list[Ecosystem]:
    """All of them, by name."""
    return list(map(named, names()))


def claiming(text: str) -> Ecosystem | None:
    """The one whose package file or spec this is. The default has what the others leave."""
    ordered = sorted(every(), key=lambda ecosystem: ecosystem.packager.name == DEFAULT)
    return next((ecosystem for ecosystem in ordered if ecosystem.claims(text)), None)
