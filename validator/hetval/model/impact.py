"""What a new release of a library does to those who use it."""

from collections.abc import Collection, Mapping, Sequence, Set
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

from hetval.model.target import Package

Impact = Literal["safe", "unknown", "breaks"]
IMPACTS: tuple[Impact, ...] = ("safe", "unknown", "breaks")  # from best to worst
Action = Literal["rebuild", "splice", "keep"]
UNREAD = "could not be read"  # starts the hit of a user that was asked about and not examined


class Effect(NamedTuple):
    """One change to the library."""

    text: str
    certain: bool = False  # what depends on the changed thing fails
    # A binary that depends on it has one of these in its debug information, if there are any.
    names: tuple[str, ...] = ()
    if_made: bool = False  # it matters only to whoever makes the object


class Hit(NamedTuple):
    """How a change reaches one binary."""

    impact: Impact
    text: str  # follows the binary's name
    of_types: bool = False  # so the binary may hand the change on to its own users
    missing: str = ""  # a removed symbol, which another library that it loads may define
    strangers: tuple[str, ...] = ()  # it stands only while one of these libraries is unexamined


class Passing(NamedTuple):
    """The changes that a user's library hands on to those who link it."""

    symbols: Mapping[str, Effect]  # by the symbol whose type leads there
    rest: str = ""  # why any other use of it is in doubt too


class Use(NamedTuple):
    """All that is kept of one binary."""

    path: str
    name: str  # what others load it by; empty unless it is a library
    needed: tuple[str, ...]
    how: str = ""  # it uses the library, in words; empty if it does not
    hits: tuple[Hit, ...] = ()
    defines: tuple[str, ...] = ()  # of the removed symbols
    passing: Passing | None = None


class Verdict(NamedTuple):
    """An entry of the report's `users`."""

    subject: str
    impact: Impact
    evidence: tuple[str, ...]
    action: Action
    admits_new: bool | None = None  # whether its pins in a channel do


class Witness(Protocol):
    """What a user's binary shows beside its symbols. Each answer is read when it is asked for."""

    def strings(self) -> Set[str]:
        """The names in its constant data."""

    def may_use(self, names: Collection[str]) -> bool | None:
        """Whether its debug information has one of these; None if that does not cover its code."""

    def signatures(self, names: Collection[str]) -> dict[str, str] | None:
        """Its exports that lead to one of these types, each with the type, by debug information."""

    def headers(self) -> str:
        """The text of the headers that come with it and describe it."""


class User(NamedTuple):
    """A package, or a file that no package has, while it is open."""

    subject: str
    root: Path
    files: Sequence[Path]
    around: Sequence[Path]  # the files among which its headers may be
    package: Package | None = None
    named: bool = False  # by itself, as a user
    below: Sequence[Package] = ()  # what it was built with, where that is recorded exactly
    splices: bool = False  # see `Packager`


# Which build of a dependency a user has. `in place` is the site's, where the new release lies.
Kin = Literal["old", "in place", "other", "new"]


class Seen(NamedTuple):
    """All that is kept of one user."""

    subject: str
    uses: tuple[Use, ...]
    package: tuple[str, str, str] = ("", "", "")  # its name, version and build
    depends: tuple[str, ...] = ()  # the names of packages
    below: tuple[str, ...] = ()  # the subjects of those, at any depth, if they are recorded
    kin: tuple[tuple[str, Kin], ...] = ()  # for each dependency that may be the library
    claimed: bool = False  # it was named as a user, or it depends on the library's package
    splices: bool = False
    own_copy: str = ""  # a file of its own that has the library's name
