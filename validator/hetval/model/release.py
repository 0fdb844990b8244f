"""Two releases of one package, as the release rules see them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hetval.groups import distinct
from hetval.model.abi import LibraryChange
from hetval.model.report import NOWHERE, Finding, Part, Place, Report


def doubts(comparison: Report) -> list[Finding]:
    """The warnings about named symbols and types, and those that a guess left.

    The rest are about what the library needs, which no pin decides.
    """
    guessed = {line for x in comparison.excused if x.basis == "guess" for line in x.evidence}
    warnings = (item for item in comparison.findings if item.severity == "warning")
    return [item for item in warnings if item.parts or guessed.intersection(item.evidence)]


class Advice(NamedTuple):
    """A package's `run_exports` with another pin, in the words of its recipe."""

    recipe: str  # meta.yaml or recipe.yaml
    entry: str  # the pin
    sections: tuple[str, ...]  # each `run_exports` that holds it, whole
    line: int | None = None  # of the entry that it replaces
    rendered_by: str = ""  # the build that they were copied from, if not from the recipe


@dataclass(frozen=True)
class Release:
    """One build of a package, and what its `run_exports` lets its consumers install."""

    package: str
    version: str
    build: str
    pins: tuple[str, ...]  # the specs in `run_exports` that name this package
    admits: Callable[[str, str], bool]  # whether all of them match a version and a build string
    repinned: Callable[[int], Advice]  # to hold that many leading numbers; 0 holds the exact build


@dataclass(frozen=True)
class Succession:
    """A release, the one before it, and how their libraries compare."""

    old: Release
    new: Release
    comparison: Report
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


class RunExport(NamedTuple):
    """One entry of a package's `run_exports`."""

    kind: str  # weak, strong, noarch, weak_constrains or strong_constrains
    spec: str
    name: str
    build: str  # its glob on the build string, if any
    capped: bool  # it has an upper bound
    shuts_out: bool = False  # it names its own package, and doesn't admit this build


@dataclass(frozen=True)
class Contents:
    """What a package's metadata says that it holds and needs."""

    name: str
    version: str
    words: frozenset[str]  # of its build string
    files: frozenset[str]
    links: frozenset[str]  # those of the files that are symbolic links
    tested: bool
    exports: tuple[RunExport, ...]
    depends: frozenset[str]  # names
    constrains: frozenset[str]
    empty: frozenset[str] = frozenset()  # those of the files that hold nothing


class Linkage(NamedTuple):
    """What one binary can't load without, and what it uses only if it is there."""

    needed: tuple[str, ...]
    optional: tuple[str, ...]  # libraries that it names for dlopen, or links weakly
    weak: tuple[str, ...]  # symbols


@dataclass(frozen=True)
class Repackaging:
    """A package and its last published build, each among the other outputs of its recipe."""

    old: Contents
    new: Contents
    old_outputs: tuple[Contents, ...] = ()
    new_outputs: tuple[Contents, ...] = ()
    brought: tuple[Contents, ...] = ()  # what installing the new one brings, and may hold its files
    old_binaries: Mapping[str, Linkage] = field(default_factory=dict)
    new_binaries: Mapping[str, Linkage] = field(default_factory=dict)
    has_cpu_variant: bool = False  # another variant serves the machines that have no GPU
