"""conda recipes as a `Backend`."""

import functools
import uuid
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from rattler import RepoDataRecord

from hetval.cache import cache_dir
from hetval.ecosystems.backend import Backend, Inputs, Step
from hetval.ecosystems.conda import artifacts, emulation, inspection, platforms, sources
from hetval.ecosystems.conda.builder import Builder, Supply
from hetval.ecosystems.conda.conda_build import CondaBuild
from hetval.ecosystems.conda.discovery import find_recipes
from hetval.ecosystems.conda.environments import Solution, is_planned
from hetval.ecosystems.conda.installs import check_installs
from hetval.ecosystems.conda.listing import Listing
from hetval.ecosystems.conda.lower_bounds import check_lower_bounds
from hetval.ecosystems.conda.matrix import Matrix
from hetval.ecosystems.conda.packager import packager_for
from hetval.ecosystems.conda.patches import forget_patches
from hetval.ecosystems.conda.prebuilt import Prebuilt
from hetval.ecosystems.conda.prefix import conda_target
from hetval.ecosystems.conda.rattler_build import RattlerBuild
from hetval.ecosystems.conda.reach import Reach, reach
from hetval.ecosystems.conda.release import compare_variants
from hetval.ecosystems.conda.solver import PLATFORM, install, pretended_gpu
from hetval.errors import UnavailableError
from hetval.files import digest, tree_digest
from hetval.groups import group
from hetval.model.packager import Packager
from hetval.model.recipe import Recipe
from hetval.model.report import Report, Unchecked
from hetval.model.request import Request
from hetval.model.target import Target
from hetval.model.variant import Artifact, Variant
from hetval.policy import Policy


class CondaBackend(Backend):
    """A recipe, a folder of recipes or a feedstock.

    The request's channels replace the recipes' own `channel_sources`, and conda-forge.
    """

    def __init__(self, request: Request):
        forget_patches()
        found, self._passed_over = find_recipes(request.recipes)
        self._channels = request.channels
        self._built = Prebuilt(request.built) if request.built else None
        self._builders: dict[str, Builder] = {
            name: (CondaBuild if name == "meta.yaml" else RattlerBuild)(request.channels)
            for name in {recipe.file.name for recipe in found}
        }
        self._listing = Listing(found, request, self._builder)
        self._rendering = self._listing.rendering
        self._files_digest = functools.cache(sources.files_digest)
        self._variables_read = functools.cache(sources.variables_read)
        self._can_digest = functools.cache(sources.can_digest)
        self._reach = functools.cache(reach)
        self._this_run = uuid.uuid4().hex

    def list_variants(self) -> Report:
        report = self._listing.report() + Report.of(self._passed_over)
        strays = self._built.strays(map(self._rendering, report.variants)) if self._built else ()
        return report + Report.of(strays)

    def cells(self) -> Sequence[Variant]:
        return list(self._listing.cells())

    def inputs(self, variant: Variant) -> Inputs:
        rendering, reached = self._rendering(variant), self._reached(variant)
        pins = sources.pins_digest(rendering, self._variables_read(sources.local_paths(rendering)))
        variables = None if reached.anything else self._variables_read(reached.paths)
        rendered = sources.rendered_digest(rendering, variables)
        return Inputs((*reached.paths, *self._whole(reached)), pins, rendered, reached.anything)

    def packager(self, variant: Variant) -> Packager:
        return packager_for(variant.recipe)

    def resolve(self, variants: Sequence[Variant]) -> Report:
        """A variant that is built already needs no build environment, which may be gone."""
        reports = (
            Report(variants=(replace(variant, status="resolved"),))
            if self._built and not self.only_solved(variant)
            else self._matrix(variant).resolve(variant)
            for variant in variants
        )
        return sum(reports, Report())

    def only_solved(self, variant: Variant) -> str:
        readable = platforms.is_readable(variant.platform)
        return "" if readable else f"{variant.platform} is solved, but neither built nor read"

    def build_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """A digest of the files, the recipe, the pins and the solved build and host packages."""
        rendering = self._rendering(variant)
        if self._built:
            return digest([(a.sha256, Path(a.path).name) for a in self._built.of(rendering)])
        if (machine := rendering.recipe.build_platform) != PLATFORM:
            raise UnavailableError(f"it is built on {machine}; give its packages with --built")
        inputs = self.inputs(variant)
        unknown = inputs.anything and not self._whole(self._reached(variant))
        return digest(
            self._builder(rendering.recipe).version,
            variant.platform,
            rendering.config_file and tree_digest(rendering.config_file),
            self._files_digest(inputs.paths),
            inputs.pins,
            inputs.rendered,
            sources.from_the_shell(rendering),
            sources.history_read(inputs.paths),
            self._this_run if unknown or sources.has_moving_source(rendering) else "",
            _identities(self._build_solutions(variant, needs)),
        )

    def build(self, variant: Variant, needs: Sequence[Variant], step: Step) -> list[Artifact]:
        """Build one variant against the packages just built."""
        rendering = self._rendering(variant)
        if self._built:
            return self._built.copies(rendering, step)
        supply = self._supply(variant, self._build_solutions(variant, needs), needs)
        folder = self._builder(rendering.recipe).build(rendering, supply, step)
        return artifacts.collect(folder, rendering, supply.channels)

    def check_built(self, variant: Variant) -> Report:
        rendering = self._rendering(variant)
        report = Report.of(inspection.empty_packages(variant.artifacts, rendering))
        if not self._built:
            return report
        originals, outside = self._built.of(rendering), self._reached(variant).paths[1:]
        return report + Report.of(inspection.stale_packages(originals, rendering, outside))

    def use_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        """A digest of the run environments, which hold the built packages."""
        solutions = [self._installation(variant, needs, one) for one in variant.artifacts]
        usual = self._matrix(variant).default_architectures(variant)
        return digest(_identities(solutions), variant.gpu_archs, usual)

    def untestable(self, variant: Variant) -> str:
        return emulation.obstacle(variant.platform)

    def test_key(self, variant: Variant, needs: Sequence[Variant]) -> str:
        solved = (self._test_solutions(variant, needs, one) for one in variant.artifacts)
        return digest(_identities([solution for each in solved for solution in each or ()]))

    @contextmanager
    def installed(
        self, variant: Variant, needs: Sequence[Variant], work: Path
    ) -> Iterator[Sequence[Target]]:
        """Each package in a fresh environment of its declared dependencies alone."""
        targets, usual = [], self._matrix(variant).default_architectures(variant)
        for index, artifact in enumerate(variant.artifacts):
            prefix = work / f"env{index}"
            install(self._installation(variant, needs, artifact), prefix, verify=True)
            claims = artifacts.claims(variant, self._rendering(variant), artifact)
            target = conda_target(prefix, artifact.package, self.packager(variant))
            targets.append(replace(target, claims=replace(claims, default_gpu_archs=usual)))
        yield targets

    def test(self, variant: Variant, needs: Sequence[Variant], step: Step) -> Report:
        """Run each package's own tests with its builder."""
        rendering = self._rendering(variant)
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
            supply = replace(supply, launcher=emulation.launcher(variant.platform, step.work))
            builder.test(Path(artifact.path), supply, replace(step, work=work))
        return Report.of(untested)

    def check_together(self, variants: Sequence[Variant], policies: Mapping[str, Policy]) -> Report:
        """Ask the solver what users would get."""
        each = group(variants, lambda variant: variant.platform).values()
        return sum((check_installs(one, policies, self._matrix(one[0])) for one in each), Report())

    def compare_variants(self, passed: Sequence[Variant], promised: Set[str]) -> Report:
        return compare_variants(passed, self._channels, promised)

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

    def _matrix(self, variant: Variant) -> Matrix:
        return self._listing.matrices[variant.platform]

    def _reached(self, variant: Variant) -> Reach:
        rendering = self._rendering(variant)
        return self._reach(sources.local_paths(rendering), sources.rendered_values(rendering))

    def _whole(self, reached: Reach) -> list[Path]:
        """The repository, if the build can read any of it and a digest can stand for it."""
        root = reached.repository if reached.anything else None
        return [root] if root and self._can_digest(root) else []

    def _build_solutions(self, variant: Variant, needs: Sequence[Variant]) -> list[Solution]:
        solved = self._matrix(variant).solve(variant, artifacts.records(needs), with_run=False)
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
        return (
            self._matrix(variant)
            .environments(variant)
            .solve(specs, variant.cuda, local, bool(also))
        )

    def _test_solutions(
        self, variant: Variant, needs: Sequence[Variant], artifact: Artifact
    ) -> list[Solution] | None:
        builder = self._builder(self._rendering(variant).recipe)
        required = builder.test_specs(Path(artifact.path))
        if required is None:
            return None
        return [self._installation(variant, needs, artifact, specs) for specs in required]

    def _supply(
        self, variant: Variant, solutions: Sequence[Solution], built: Sequence[Variant]
    ) -> Supply:
        return Supply(
            channels=self._matrix(variant).environments(variant).solver.channels,
            solutions=solutions,
            local=[Path(artifact.path) for other in built for artifact in other.artifacts],
            pretend=pretended_gpu([r for solution in solutions for r in solution], variant.cuda),
        )


def _identities(solutions: Sequence[Sequence[RepoDataRecord]]) -> list[list[str]]:
    return sorted(
        [f"{r.file_name} {r.sha256 or r.md5!r}" for r in records] for records in solutions
    )
