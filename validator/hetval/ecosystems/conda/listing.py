"""A folder's recipes on every platform: rendered for the chosen ones, and listed for the rest."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from hetval.ecosystems.base import OTHER_PLATFORM
from hetval.ecosystems.conda import feedstock, platforms
from hetval.ecosystems.conda.axes import (
    COMPILER_KEYS,
    CUDA_KEYS,
    MPI_KEYS,
    axis_values,
    first_value,
)
from hetval.ecosystems.conda.builder import Builder, group_outputs
from hetval.ecosystems.conda.matrix import Matrix, variant_of
from hetval.ecosystems.conda.solver import PLATFORM
from hetval.groups import group
from hetval.model.recipe import Recipe, Rendering
from hetval.model.report import Report, Unchecked
from hetval.model.request import Request
from hetval.model.variant import Variant, labels_of


class Listing:
    """One matrix for each chosen platform."""

    def __init__(
        self, recipes: Sequence[Recipe], request: Request, builder: Callable[[Recipe], Builder]
    ) -> None:
        self._recipes = recipes
        chosen = platforms.chosen_platforms(recipes, request)
        wanted = [platforms.for_platform(recipe, name) for name in chosen for recipe in recipes]
        wanted = [recipe for recipe in wanted if recipe.configs or not recipe.feedstock]
        with ThreadPoolExecutor(max_workers=4) as pool:
            results = pool.map(lambda r: builder(r).render(r, request.channels), wanted)
            rendered = list(zip(wanted, results, strict=True))
        self.matrices = {
            name: Matrix({r: one for r, one in rendered if r.platform == name}, request.channels)
            for name in chosen
        }
        self._each_is_needed = platforms.ALL not in request.platforms

    def rendering(self, variant: Variant) -> Rendering:
        """What the variant's recipe renders to."""
        return self.matrices[variant.platform].renderings[variant.id]

    def report(self) -> Report:
        """The variants, the faults in their files, and the platforms that are passed over."""
        reports = {name: matrix.listing() for name, matrix in self.matrices.items()}
        empty = [name for name, report in reports.items() if not report.variants]
        report = sum(reports.values(), Report())
        if not report.errors and (self._each_is_needed or not report.variants):
            why = "no recipe has one there; choose another --platform"
            report += Report.of(Unchecked(name, "variants", why, True) for name in empty)
        if list(self.matrices) != [PLATFORM]:
            report += Report.saying(f"Looked at {', '.join(self.matrices)}.")
        return report + Report.of(self._other_platforms())

    def cells(self) -> Iterator[Variant]:
        """Every platform's variants, and one for each Python where a config builds several."""
        for matrix in self.matrices.values():
            for variant in matrix.variants.values():
                one = matrix.renderings[variant.id]
                parts = group_outputs(one.recipe, one.name, one.outputs) if variant.config else []
                split = (replace(part, config_file=one.config_file) for part in parts)
                yield from _named(variant.id, [variant_of("", part) for part in split] or [variant])
        for recipe in (recipe for recipe in self._recipes if recipe.feedstock):
            yield from self._unrendered(recipe)

    def _other_platforms(self) -> Iterator[Unchecked]:
        configs = (file for recipe in self._recipes if recipe.feedstock for file in recipe.configs)
        for name, files in group(configs, feedstock.platform_of).items():
            if name not in self.matrices:
                count = "its config is" if len(files) == 1 else f"its {len(files)} configs are"
                yield Unchecked(name, OTHER_PLATFORM, f"{count} left out; add --platform {name}")

    def _unrendered(self, recipe: Recipe) -> Iterator[Variant]:
        """As the files alone tell them. Rendering every platform would take many times as long."""
        variants = (v for matrix in self.matrices.values() for v in matrix.variants.values())
        name = next((v.package for v in variants if v.recipe == str(recipe.file)), "recipe")
        for file in recipe.configs:
            if (platform := feedstock.platform_of(file)) not in self.matrices:
                job = {"recipe": str(recipe.file), "platform": platform, "config": file.stem}
                cells = [
                    replace(Variant("", name, "", *_axes(keys), keys), **job)  # type: ignore[arg-type]
                    for keys in feedstock.combinations(file)
                ]
                yield from _named(f"{name}-{file.stem}", cells)


def _axes(keys: dict[str, str]) -> tuple[str, str, str]:
    return axis_values(*(first_value(keys, one) for one in (CUDA_KEYS, COMPILER_KEYS, MPI_KEYS)))


def _named(job: str, cells: Sequence[Variant]) -> Iterator[Variant]:
    """The job's id, and then the keys that tell its cells apart."""
    for cell in cells:
        own = {k: v for k, v in cell.keys.items() if any(c.keys.get(k) != v for c in cells)}
        yield replace(cell, id="-".join([job, *labels_of(own)]).replace("=", "_"))
