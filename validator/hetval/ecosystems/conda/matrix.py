"""The rendered recipes as one matrix, and the rules that need no build."""

import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from rattler import RepoDataRecord

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda import nvcc
from hetval.ecosystems.conda.axes import assign_ids, axes, find_needs
from hetval.ecosystems.conda.builder import MOST_VARIANTS, Rendered
from hetval.ecosystems.conda.environments import ConflictError, Environments, Solution, Solved
from hetval.ecosystems.conda.packager import packager_for
from hetval.ecosystems.conda.recipes import config_files, locate, locate_key
from hetval.ecosystems.conda.solver import PLATFORM
from hetval.errors import InputError, UnavailableError, UnsolvableError
from hetval.knowledge.gpus import names_of
from hetval.model.gpu import Arch
from hetval.model.packager import Packager
from hetval.model.recipe import Recipe, Rendering
from hetval.model.report import Finding, Place, Report, Unchecked
from hetval.model.variant import Status, Variant
from hetval.rules.matrix.filename_collision import check_file_names
from hetval.rules.matrix.host_compiler import HOST_COMPILER
from hetval.rules.matrix.unsolvable import unsolvable
from hetval.rules.matrix.variant_config import unused_key


class Matrix:
    """Every variant of every recipe, for one platform. Each is solved when first asked for."""

    def __init__(self, rendered: Mapping[Recipe, Rendered], channels: Sequence[str]) -> None:
        everything = [one for result in rendered.values() for one in result.renderings]
        if len(everything) > MOST_VARIANTS:
            raise InputError(f"{len(everything)} variants are past the limit of {MOST_VARIANTS}")
        self._rendered, self._channels = rendered, tuple(channels)
        self.renderings = assign_ids(everything)
        self.variants = {
            name: variant_of(name, self.renderings[name], needs)
            for name, needs in find_needs(self.renderings).items()
        }
        self._environments = functools.cache(Environments)
        self._solved: dict[str, Solved] = {}

    def listing(self) -> Report:
        """The variants, and the faults in the files that define them."""
        found: list[Finding | Unchecked] = [*self._unused_keys()]
        found += check_file_names(self.renderings, _where_named)
        for recipe, result in self._rendered.items():
            own = {name: one for name, one in self.renderings.items() if one.recipe == recipe}
            found += result.findings
            if not own:
                why = f"the recipe skips all of them on {recipe.platform}"
                why = "its variant files are faulty" if result.findings else why
                found.append(Unchecked(str(recipe.file), "variants", why))
            elif recipe.feedstock:
                idle = sorted(set(recipe.configs) - {one.config_file for one in own.values()})
                found += [
                    Unchecked(file.stem, "the config", "the recipe skips it") for file in idle
                ]
        return replace(Report.of(dict.fromkeys(found)), variants=tuple(self.variants.values()))

    def environments(self, variant: Variant, platform: str = "") -> Environments:
        """The solver for the channels that this variant is built from."""
        config = self.renderings[variant.id].outputs[0].config
        own = [name.strip() for name in str(config.get("channel_sources", "")).split(",") if name]
        channels = self._channels or tuple(own)
        return self._environments(channels, platform or variant.platform)

    def solve(self, variant: Variant, needed: Solution, *, with_run: bool) -> Solved:
        """The variant's environments, given the packages of what it needs."""
        rendering = self.renderings[variant.id]
        tools = self.environments(variant, rendering.recipe.build_platform)
        return self.environments(variant).solve_variant(
            rendering, variant.cuda, needed, tools, with_run=with_run
        )

    def default_architectures(self, variant: Variant) -> tuple[Arch, ...]:
        """Those that nvcc's activation gives a build that states none. Only nvcc is solved."""
        rendering = self.renderings[variant.id]
        specs = [s for output in rendering.outputs for s in output.build if "cuda-nvcc_" in s]
        if not specs or variant.gpu_archs:
            return ()
        tools = self.environments(variant, rendering.recipe.build_platform)
        try:
            return nvcc.default_architectures(rendering, tools.solve(specs, variant.cuda))
        except UnsolvableError:  # a package from --built may have outlived its compiler
            return ()

    def solved(self, variant: Variant) -> Solved:
        """The variant's environments, with what it needs taken as built."""
        if variant.id not in self._solved:
            needed = {r.url: r for name in self._all_needs(variant) for r in self._planned(name)}
            self._solved[variant.id] = self.solve(variant, list(needed.values()), with_run=True)
        return self._solved[variant.id]

    def resolve(self, variant: Variant) -> Report:
        """Solve one variant and judge what it asks of nvcc."""
        rendering = self.renderings[variant.id]
        status: Status = "resolved"
        found: list[Finding | Unchecked] = []
        tools = []
        try:
            tools = [record for build in self.solved(variant).solutions[::2] for record in build]
        except _NeedUnsolvedError:
            status = "blocked"
        except ConflictError as conflict:
            status, found = "unsolvable", [_unsolvable(rendering, conflict)]
        except UnavailableError as error:
            status, found = "incomplete", [Unchecked(variant.package, "solving", str(error), True)]
        limits = Report.of(nvcc.check_nvcc(rendering, tools))
        errors = {finding.rule for finding in limits.errors}
        # conda-forge's nvcc packages exclude the compilers that nvcc refuses: one cause.
        if HOST_COMPILER.name in errors:
            found = [item for item in found if not _about_nvcc(item)]
        if errors and status == "resolved":
            status = "failed"
        report = (limits + Report.of(found)).in_variant(variant.id)
        return report + Report(variants=(replace(variant, status=status),))

    def _all_needs(self, variant: Variant) -> Iterator[str]:
        for name in variant.needs:
            yield name
            yield from self._all_needs(self.variants[name])

    def _planned(self, name: str) -> Sequence[RepoDataRecord]:
        try:
            return self.solved(self.variants[name]).planned
        except ConflictError as error:
            raise _NeedUnsolvedError(f"{name} has no solution") from error

    def _unused_keys(self) -> Iterator[Finding]:
        used = {key.replace("-", "_") for one in self.renderings.values() for key in one.keys} | {
            "target_platform"
        }
        for recipe, result in self._rendered.items():
            # A shared file may serve recipes that are not in this run.
            files = config_files(recipe)
            if recipe.platform != PLATFORM:  # selectors may leave a key to other platforms
                continue
            files = files if len(self._rendered) > 1 else files[: -len(recipe.configs) or None]
            for group in result.varying if result.renderings else ():
                place = locate(rf"^{re.escape(group[0])}\s*:", files)
                if place.line and not used.intersection(group):
                    yield unused_key(group[0], place)


class _NeedUnsolvedError(UnsolvableError):
    """The fault is in a variant that this one needs."""


def variant_of(name: str, rendering: Rendering, needs: tuple[str, ...] = ()) -> Variant:
    """A rendering as the reports show it."""
    cuda, compiler, mpi = axes(rendering)
    main = next((o for o in rendering.outputs if o.name == rendering.name), rendering.outputs[0])
    return Variant(
        id=name,
        package=rendering.name,
        version=main.version,
        cuda=cuda,
        compiler=compiler,
        mpi=mpi,
        keys=dict(sorted(rendering.keys.items())),
        recipe=str(rendering.recipe.file),
        gpu_archs=names_of(nvcc.architectures(rendering)[0]) if cuda != "none" else (),
        needs=needs,
        platform=rendering.recipe.platform,
        config=rendering.config_file.stem if rendering.config_file else "",
    )


def _where_named(recipe: Recipe) -> tuple[Packager, Place]:
    return packager_for(recipe.file), locate(r"^\s*string\s*:", [recipe.file])


def _unsolvable(rendering: Rendering, conflict: ConflictError) -> Finding:
    name = spec_name(conflict.culprits[0])
    place = locate(rf"-\s+{re.escape(name)}(\s|$)", [rendering.recipe.file])
    tool = name.removesuffix(f"_{rendering.recipe.platform}")  # as `compiler()` names them
    keys = [
        name.replace("-", "_"),
        *(f"{k}_version" for k, v in rendering.keys.items() if v == tool),
    ]
    if key := next((key for key in keys if key in rendering.keys), None):
        place = locate_key(key, rendering)
    return unsolvable(rendering.name, conflict.environment, conflict.culprits, str(conflict), place)


def _about_nvcc(item: Finding | Unchecked) -> bool:
    return isinstance(item, Finding) and "nvcc" in item.message and " with " in item.message
