"""One folder for each package manager, found by its place. Each has an `ECOSYSTEM`."""

import functools
import importlib
import pkgutil

from hetval.ecosystems.base import Ecosystem
from hetval.errors import InputError

DEFAULT = "conda"  # whose recipes `--backend` reads, and whose package a bare name is


@functools.cache
def every() -> list[Ecosystem]:
    """All of them, by name."""
    folders = (module.name for module in pkgutil.iter_modules(__path__) if module.ispkg)
    return [importlib.import_module(f"{__name__}.{name}").ECOSYSTEM for name in folders]


def names() -> list[str]:
    """What `--backend` takes."""
    return [ecosystem.packager.name for ecosystem in every()]


def named(name: str) -> Ecosystem:
    """The one of this name, or for `none` that of loose files."""
    for ecosystem in (*every(), Ecosystem()):
        if ecosystem.packager.name == name:
            return ecosystem
    raise InputError(f"there is no ecosystem {name!r}; expected one of: {', '.join(names())}")


def claiming(text: str) -> Ecosystem | None:
    """The one whose package file or spec this is. The default has what the others leave."""
    ordered = sorted(every(), key=lambda ecosystem: ecosystem.packager.name == DEFAULT)
    return next((ecosystem for ecosystem in ordered if ecosystem.claims(text)), None)
