"""What `matrix` and `validate` ask of a package manager's recipes."""

from collections.abc import Mapping, Sequence, Set
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from hetval.ecosystems.base import LOWER_BOUNDS
from hetval.model.packager import Packager
from hetval.model.report import Report
from hetval.model.target import Target
from hetval.model.variant import Artifact, Variant
from hetval.policy import Policy


@dataclass(frozen=True)
class Inputs:
    """What a variant is made from, as far as the repository decides it."""

    paths: tuple[Path, ...]  # the recipe's folder and local sources
    pins: str  # a digest of this variant's share of the matrix file, the same in any checkout
    rendered: str = ""  # likewise, of the rest of what the recipe renders to
    anything: bool = False  # its build can read more of the repository than `paths`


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

    def cells(self) -> Sequence[Variant]:
        """All that the recipes give users, on platforms that are not looked at too."""
        return self.list_variants().variants

    def inputs(self, variant: Variant) -> Inputs:
        """What `--changed-since` watches."""

    def further_inputs(self, variant: Variant) -> Sequence[Path]:
        """What else it watches: files that decide the build only through the solver."""
        return ()

    def packager(self, variant: Variant) -> Packager:
        """Whose terms the variant's fixes are worded in."""

    def resolve(self, variants: Sequence[Variant]) -> Report:
        """Solve these variants and apply the matrix rules. Each comes back with its status."""

    def only_solved(self, variant: Variant) -> str:
        """Why nothing but solving can be done for it, if that is so."""
        return ""

    def build_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """A digest of all that decides the build. An equal key reuses the earlier build."""

    def build(self, variant: Variant, needs: Sequence[Variant], step: Step) -> list[Artifact]:
        """Build the variant. The artifacts are files under `step.work`."""

    def check_built(self, variant: Variant) -> Report:
        """Hold its artifacts against its recipe."""
        return Report()

    def use_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """A digest of the built variant and all it is installed with."""

    def untestable(self, variant: Variant) -> str:
        """Why its tests can't be run on this machine, if they can't."""
        return ""

    def test_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """A digest of what else it is tested with."""
        return ""

    def installed(
        self, variant: Variant, needs: Sequence[Variant], work: Path
    ) -> AbstractContextManager[Sequence[Target]]:
        """Each artifact, installed as a user would get it."""

    def test(self, variant: Variant, needs: Sequence[Variant], step: Step) -> Report:
        """Run the built variant's own tests. The report says if it has none."""

    def check_together(self, variants: Sequence[Variant], policies: Mapping[str, Policy]) -> Report:
        """What only the built variants as a set can show. `policies` is by variant id."""

    def compare_variants(self, passed: Sequence[Variant], promised: Set[str]) -> Report:
        """Hold the packages that `promised` one ABI to it."""

    def lower_bounds(self, variant: Variant, needs: Sequence[Variant]) -> Report:
        """What the built variant loses beside its oldest admitted dependencies."""
        return Report.incomplete(variant.package, LOWER_BOUNDS, "only conda packages declare them")
