"""Two releases of one package, as the release rules see them."""

from collections.abc import Callable
from dataclasses import dataclass

from hetval.groups import distinct
from hetval.model.abi import LibraryChange
from hetval.model.packager import Packager
from hetval.model.report import NOWHERE, Part, Place, Report


@dataclass(frozen=True)
class Release:
    """One build of a package, and what its `run_exports` lets its consumers install."""

    package: str
    version: str
    build: str
    pins: tuple[str, ...]  # the specs in `run_exports` that name this package
    admits: Callable[[str, str], bool]  # whether all of them match a version and a build string


@dataclass(frozen=True)
class Succession:
    """A release, the one before it, and how their libraries compare."""

    old: Release
    new: Release
    comparison: Report
    packager: Packager
    recipe: Place = NOWHERE

    @property
    def breaking(self) -> bool:
        """Whether programs built against the old one may fail."""
        return self.comparison.change == "breaking"

    @property
    def libraries(self) -> list[LibraryChange]:
        """How each library fared."""
        return [LibraryChange(**item) for item in self.comparison.details["libraries"]]

    def broken(self, library: str | None = None) -> tuple[Part, ...]:
        """What broke. Findings that follow from it take these parts, for a waiver to match."""
        breaks = (item for item in self.comparison.errors if library in (None, item.subject))
        return distinct(*(item.parts or [Part()] for item in breaks))
