"""conda recipes as a `Backend`."""

import functools
from collections.abc import Iterator, Mapping, Sequence, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rattler import RepoDataRecord

from hetval.cache import cache_dir
from hetval.ecosystems.backend import Backend, Inputs, Step
from hetval.ecosystems.base import SAME_ABI
from hetval.ecosystems.conda import artifacts, sources
from hetval.ecosystems.conda.builder import Builder, Supply
from hetval.ecosystems.conda.conda_build import CondaBuild
from hetval.ecosystems.conda.environments import Solution, is_planned
from hetval.ecosystems.conda.installs import check_installs
from hetval.ecosystems.conda.lower_bounds import check_lower_bounds
from hetval.ecosystems.conda.matrix import Matrix
from hetval.ecosystems.conda.packager import packager_for
from hetval.ecosystems.conda.prefix import conda_target
from hetval.ecosystems.conda.rattler_build import RattlerBuild
from hetval.ecosystems.conda.recipes import find_recipes
from hetval.ecosystems.conda.release import compare_variants
from hetval.ecosystems.conda.solver import NEWEST, install
from hetval.files import digest
from hetval.model.packager import Packager
from hetval.model.recipe import Recipe
from hetval.model.report import Report, Unchecked
from hetval.model.target import Target
from hetval.model.variant import Artifact, Variant
from hetval.policy import Policy


class CondaBackend(Backend):
    """A recipe, a folder of recipes or a feedstock.

    `channels` replace the recipes' own `channel_sources`, and conda-forge. With `built`, packages
    are taken from that folder instead of being built.
    """

    def __init__(self, recipes: Path, channels: Sequence[str] = (), built: Path | None = None):
        found, self._channels = find_recipes(recipes), channels
        self._built = artifacts.Prebuilt(built) if built else None
        self._builders: dict[str, Builder] = {
            name: CondaBuild() if name == "meta.yaml" else RattlerBuild()
            for name in {recipe.file.name for recipe in found}
        }
        with ThreadPoolExecutor(max_workers=4) as pool:
            rendered = pool.map(lambda r: self._builder(r).render(r, channels), found)
            self._matrix = Matrix(dict(zip(found, rendered, strict=True)), channels)
        self._files_digest = functools.cache(sources.files_digest)
        self._variables_read = functools.cache(sources.variables_read)

    def list_variants(self) -> Report:
        return self._matrix.listing()

    def inputs(self, variant: Variant) -> Inputs:
        rendering = self._matrix.renderings[variant.id]
        paths = sources.local_paths(rendering)
        return Inputs(paths, sources.pins_digest(rendering, self._variables_read(paths)))

    def packager(self, variant: Variant) -> Packager:
        return packager_for(variant.recipe)

    def resolve(self, variants: Sequence[Variant]) -> Report:
        return sum(map(self._matrix.resolve, variants), Report())

    def build_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """A digest of the sources, the recipe, the pins and the solved build and host packages."""
        rendering = self._matrix.renderings[variant.id]
        if self._built:
            return digest([(a.sha256, Path(a.path).name) for a in self._built.of(rendering)])
        return digest(
            self._builder(rendering.recipe).version,
            self._files_digest(sources.local_paths(rendering)),
            self.inputs(variant).pins,
            sources.from_the_shell(rendering),
            sources.moving_sources(rendering),
            _identities(self._build_solutions(variant, needs)),
        )

    def build(self, variant: Variant, needs: Sequence[Variant], step: Step) -> list[Artifact]:
        """Build one variant against the packages just built."""
        rendering = self._matrix.renderings[variant.id]
        if self._built:
            return self._built.copies(rendering, step)
        supply = self._supply(variant, self._build_solutions(variant, needs), needs)
        folder = self._builder(rendering.recipe).build(rendering, supply, step)
        return artifacts.collect(folder, rendering)

    def use_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """A digest of the run and test environments, which hold the built packages."""
        solutions = [self._installation(variant, needs, one) for one in variant.artifacts]
        for artifact in variant.artifacts:
            solutions += self._test_solutions(variant, needs, artifact) or ()
        return digest(_identities(solutions), variant.gpu_archs)

    @contextmanager
    def installed(
        self, variant: Variant, needs: Sequence[Variant], work: Path
    ) -> Iterator[Sequence[Target]]:
        """Each package in a fresh environment of its declared dependencies alone."""
        targets = []
        for index, artifact in enumerate(variant.artifacts):
            prefix = work / f"env{index}"
            install(self._installation(variant, needs, artifact), prefix, verify=True)
            claims = artifacts.claims(variant, self._matrix.renderings[variant.id], artifact)
            target = conda_target(prefix, artifact.package, self.packager(variant))
            targets.append(replace(target, claims=claims))
        yield targets

    def test(self, variant: Variant, needs: Sequence[Variant], step: Step) -> Report:
        """Run each package's own tests with its builder."""
        rendering = self._matrix.renderings[variant.id]
        builder = self._builder(rendering.recipe)
        untested = [
            Unchecked(output.name, f"the tests of {name}", "`test: downstreams:` is not run")
            for output in rendering.packages
            for name in output.downstreams
        ]
        for index, artifact in enumerate(variant.artifacts):
            solutions = self._test_solutions(variant, needs, artifact)
            if solutions is None:
                untested.append(Unchecked(artifact.package, "tests", "the package has none"))
                continue
            (work := step.work / str(index)).mkdir()
            supply = self._supply(variant, solutions, [*needs, variant])
            builder.test(Path(artifact.path), supply, replace(step, work=work))
        return Report.of(untested)

    def check_together(self, variants: Sequence[Variant], policies: Mapping[str, Policy]) -> Report:
        """Ask the solver what users would get."""
        return check_installs(variants, policies, self._matrix)

    def compare_variants(
        self, passed: Sequence[Variant], promised: Set[str], partial: Set[str]
    ) -> Report:
        why = "only the variants that passed in this run were compared"
        gaps = Report.of(Unchecked(name, SAME_ABI, why) for name in sorted(promised & partial))
        return compare_variants(passed, self._channels, promised) + gaps

    def lower_bounds(self, variant: Variant, needs: Sequence[Variant]) -> Report:
        offered, report = artifacts.records([variant, *needs]), Report()
        with (
            TemporaryDirectory(dir=cache_dir("work")) as work,
            self.installed(variant, needs, Path(work)) as targets,
        ):
            for target in targets:
                report += check_lower_bounds(target, target.label, self._channels, offered)
        return report

    def _builder(self, recipe: Recipe) -> Builder:
        return self._builders[recipe.file.name]

    def _build_solutions(self, variant: Variant, needs: Sequence[Variant]) -> list[Solution]:
        rendering = self._matrix.renderings[variant.id]
        solved = self._matrix.environments(variant).solve_variant(
            rendering, variant.cuda, artifacts.records(needs), with_run=False
        )
        return [[r for r in solution if not is_planned(r)] for solution in solved.solutions]

    def _installation(
        self,
        variant: Variant,
        needs: Sequence[Variant],
        artifact: Artifact,
        also: Sequence[str] = (),
    ) -> Solution:
        specs = [artifacts.exact_spec(artifact), *also]
        local = artifacts.records([*needs, variant])
        return self._matrix.environments(variant).solve(specs, variant.cuda, local, bool(also))

    def _test_solutions(
        self, variant: Variant, needs: Sequence[Variant], artifact: Artifact
    ) -> list[Solution] | None:
        builder = self._builder(self._matrix.renderings[variant.id].recipe)
        required = builder.test_specs(Path(artifact.path))
        if required is None:
            return None
        return [self._installation(variant, needs, artifact, specs) for specs in required]

    def _supply(
        self, variant: Variant, solutions: Sequence[Solution], built: Sequence[Variant]
    ) -> Supply:
        records = [record for solution in solutions for record in solution]
        wants_driver = any(spec.startswith("__cuda") for r in records for spec in r.depends)
        return Supply(
            channels=self._matrix.environments(variant).solver.channels,
            solutions=solutions,
            local=[Path(artifact.path) for other in built for artifact in other.artifacts],
            driver=variant.cuda if variant.cuda != "none" else NEWEST if wants_driver else None,
        )


def _identities(solutions: Sequence[Sequence[RepoDataRecord]]) -> list[list[str]]:
    return sorted(
        [f"{r.file_name} {r.sha256 or r.md5!r}" for r in records] for records in solutions
    )
