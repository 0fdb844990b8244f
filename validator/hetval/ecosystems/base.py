"""What the commands ask of a package manager."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from hetval.errors import InputError
from hetval.model.packager import LOOSE, Packager
from hetval.model.report import Report
from hetval.model.target import Target
from hetval.model.variant import Artifact, Variant

if TYPE_CHECKING:
    from hetval.ecosystems.backend import Backend
    from hetval.ecosystems.users import Channel
    from hetval.model.abi import Snapshot
    from hetval.model.release import Succession
    from hetval.model.request import Request
    from hetval.rules.matrix.drift import Pinned

SAME_ABI, LAST_ABI = "its ABI across variants", "its ABI against the last release"
LOWER_BOUNDS, OTHER_PLATFORM = "lower bounds", "the platform"


class Parts(NamedTuple):
    """Installed packages that one name stands for, each of which is a target."""

    openers: Mapping[str, Callable[[], Target]]  # by label; one may raise `UnavailableError`
    summary: str  # what the name was taken for
    others: Sequence[Path] = ()  # a folder's files that are none of theirs


class Ecosystem:
    """Everything that hetval knows of one package manager. This one stands for loose files.

    Its methods import what they need, so that checking a file starts none of the solvers.
    """

    packager: Packager = LOOSE
    scheme = ""  # starts the name of one of its specs, unless it is the default ecosystem
    matrix_files: tuple[str, ...] = ()  # `--changed-since` compares these by their effect

    def packager_near(self, folders: Iterable[Path]) -> Packager:
        """Its packager for whoever works in these folders."""
        return self.packager

    def installed_in(self, root: Path, label: str) -> Target | None:
        """The folder as a target, with each file's owner, if this installed it."""
        return None

    def with_own_packages(self, target: Target) -> Target:
        """Another's environment, with the packages that this one added to it."""
        return target

    def environment_around(self, folder: Path) -> Callable[[], Iterable[str]] | None:
        """What lists the files of its environment, if the folder lies in one."""
        return None

    def claims(self, text: str) -> bool:
        """Whether the user has named one of its package files or specs."""
        return False

    def install(
        self, text: str, channels: Sequence[str], platform: str | None, partial: bool
    ) -> AbstractContextManager[Target]:
        """What it `claims`, with its dependencies; or if those are not to be had and `partial`,
        alone.
        """
        raise NotImplementedError

    def parts(self, text: str, channels: Sequence[str]) -> AbstractContextManager[Parts] | None:
        """What it has installed under a name that it `claims`, or in a plain folder."""
        return None

    def packages_in(self, folder: Path) -> tuple[list[Path], list[Path]]:
        """Its package files under a plain folder, and if there are any, the other files."""
        return [], []

    def install_among(
        self,
        text: str,
        others: Sequence[str],
        channels: Sequence[str],
        platform: str | None,
        partial: bool,
    ) -> AbstractContextManager[Target]:
        """As `install`, where the `others` that are named with it may be its dependencies."""
        return self.install(text, channels, platform, partial)

    def unpack(
        self, text: str, platform: str | None = None, others: Sequence[str] = ()
    ) -> AbstractContextManager[Target | None]:
        """What it `claims` by itself, if that takes no solve. It is compared with the `others`."""
        return nullcontext()

    def lower_bounds(self, target: Target, channels: Sequence[str]) -> Report:
        """What an installed package loses beside its oldest admitted dependencies."""
        why = "only a conda package, a wheel or the spec of one declares them"
        return Report.incomplete(target.label, LOWER_BOUNDS, why)

    def history(
        self, spec: str, channels: Sequence[str], platform: str | None, releases: int
    ) -> tuple[list[Succession], Report]:
        """Each of a package's last releases against the next, and what could not be compared."""
        raise InputError(f"{self.packager.title} has no history of releases to walk")

    def channel(self, text: str, channels: Sequence[str], platform: str | None) -> Channel | None:
        """Its channel of this name or place, which knows the packages that depend on another."""
        return None

    def pin_advice(self, history: Sequence[Succession], parts: int) -> Report:
        """In its recipes' words, a pin that holds this many leading numbers of the version."""
        raise NotImplementedError

    def backend(self, request: Request) -> Backend:
        """Read its recipes."""
        raise InputError(f"{self.packager.name!r} has no recipes to build")

    def pins(self, folder: Path) -> Iterable[Pinned] | None:
        """What its recipes in a folder pin, read as text and on demand; `None` if it has none."""
        return None

    def check_release(
        self,
        variants: Sequence[Variant],
        against: str,
        channels: Sequence[str],
        whole: Set[str],
        matrix: Sequence[Variant] = (),
    ) -> Report:
        """One platform's built variants against those published.

        Of the `whole` packages, none is left out. `matrix` has the backend's `cells`.
        """
        raise InputError(f"{self.packager.name!r} has no releases to compare with")

    def last_and_new(
        self,
        variants: Sequence[Variant],
        against: str,
        channels: Sequence[str],
        matrix: Sequence[Variant] = (),
    ) -> Iterable[tuple[Variant, Snapshot, Snapshot]]:
        """The ABIs that `check_release` compares."""
        return ()

    def publish(self, artifacts: Sequence[Artifact], to: Path, *, dry_run: bool) -> Report:
        """Add built packages to a folder that its users install from."""
        raise InputError(f"{self.packager.name!r} has nowhere to publish to")

    def signing(self, key: str | None) -> Ecosystem:
        """The same, but signing what it publishes: with this key, or with the user's only one."""
        raise InputError(f"--sign: {self.packager.title} packages are published unsigned")
