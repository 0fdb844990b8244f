"""What the commands ask of a package manager."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hetval.errors import InputError
from hetval.groups import distinct
from hetval.model.packager import LOOSE, Packager
from hetval.model.release import Succession
from hetval.model.report import Report, Unchecked
from hetval.model.request import Request
from hetval.model.target import Target
from hetval.model.variant import Artifact, Variant
from hetval.policy import Policy
from hetval.rules.matrix.drift import Pinned

SAME_ABI, LAST_ABI = "its ABI across variants", "its ABI against the last release"
LOWER_BOUNDS = "lower bounds"
_NO_ABI = "only conda packages are compared"


@dataclass(frozen=True)
class Inputs:
    """What a variant is made from, as far as the repository decides it."""

    paths: tuple[Path, ...]  # the recipe's folder and local sources
    pins: str  # a digest of this variant's share of the matrix file, the same in any checkout


@dataclass(frozen=True)
class Step:
    """Where one build or test runs."""

    work: Path  # an empty scratch folder, searched for evidence if the step fails
    log: Path
    minutes: float  # the time limit


class Backend(Protocol):
    """One folder of recipes. `build`, `installed` and `test` are called from several threads.

    `needs` holds every variant that this one needs, directly or not, with its artifacts.
    A failed tool raises `ToolError`, an unreachable channel `UnavailableError`, and an
    environment without a solution `UnsolvableError`.
    """

    def list_variants(self) -> Report:
        """The whole matrix, each variant after those it needs, and what is wrong with its files."""

    def inputs(self, variant: Variant) -> Inputs:
        """What `--changed-since` watches."""

    def packager(self, variant: Variant) -> Packager:
        """Whose terms the variant's fixes are worded in."""

    def resolve(self, variants: Sequence[Variant]) -> Report:
        """Solve these variants and apply the matrix rules. Each comes back with its status."""

    def build_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """A digest of all that decides the build. An equal key reuses the earlier build."""

    def build(self, variant: Variant, needs: Sequence[Variant], step: Step) -> list[Artifact]:
        """Build the variant. The artifacts are files under `step.work`."""

    def use_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """A digest of the built variant and all it is installed and tested with."""

    def installed(
        self, variant: Variant, needs: Sequence[Variant], work: Path
    ) -> AbstractContextManager[Sequence[Target]]:
        """Each artifact, installed as a user would get it."""

    def test(self, variant: Variant, needs: Sequence[Variant], step: Step) -> Report:
        """Run the built variant's own tests. The report says if it has none."""

    def check_together(self, variants: Sequence[Variant], policies: Mapping[str, Policy]) -> Report:
        """What only the built variants as a set can show. `policies` is by variant id."""

    def compare_variants(
        self, passed: Sequence[Variant], promised: Set[str], partial: Set[str]
    ) -> Report:
        """Hold the packages that `promised` one ABI to it. `partial` ones lack some variants."""
        return Report.of(Unchecked(name, SAME_ABI, _NO_ABI) for name in sorted(promised))

    def lower_bounds(self, variant: Variant, needs: Sequence[Variant]) -> Report:
        """What the built variant loses beside its oldest admitted dependencies."""
        return Report.incomplete(variant.package, LOWER_BOUNDS, "only conda packages declare them")


class Ecosystem:
    """Everything that hetval knows of one package manager. This one stands for loose files.

    Its methods import what they need, so that checking a file starts none of the solvers.
    """

    packager: Packager = LOOSE
    matrix_files: tuple[str, ...] = ()  # `--changed-since` compares these by their effect
    compares_releases = False  # `check_release` can read what it publishes

    def installed_in(self, root: Path, label: str) -> Target | None:
        """The folder as a target, with each file's owner, if this installed it."""
        return None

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

    def unpack(self, text: str) -> AbstractContextManager[Target | None]:
        """What it `claims` by itself, if that takes no channel."""
        return nullcontext()

    def lower_bounds(self, target: Target, channels: Sequence[str]) -> Report:
        """What an installed package loses beside its oldest admitted dependencies."""
        why = "only a conda package or spec declares them"
        return Report.incomplete(target.label, LOWER_BOUNDS, why)

    def history(
        self, spec: str, channels: Sequence[str], platform: str | None, releases: int
    ) -> tuple[list[Succession], Report]:
        """Each of a package's last releases against the next, and what could not be compared."""
        raise InputError(f"{self.packager.title} has no history of releases to walk")

    def backend(self, request: Request) -> Backend:
        """Read its recipes."""
        raise InputError(f"{self.packager.name!r} has no recipes to build")

    def pins(self, folder: Path) -> Iterable[Pinned] | None:
        """What its recipes in a folder pin, read as text and on demand; `None` if it has none."""
        return None

    def check_release(
        self, variants: Sequence[Variant], against: str, channels: Sequence[str], whole: Set[str]
    ) -> Report:
        """Built variants against those published. Of the `whole` packages, none is left out."""
        why = f"{_NO_ABI}; use `hetval diff` on two {self.packager.title} prefixes"
        names = distinct(variant.package for variant in variants)
        return Report.of(Unchecked(name, LAST_ABI, why, required=True) for name in names)

    def publish(self, artifacts: Sequence[Artifact], to: Path, *, dry_run: bool) -> Report:
        """Add built packages to a folder that its users install from."""
        raise InputError(f"{self.packager.name!r} has nowhere to publish to")
