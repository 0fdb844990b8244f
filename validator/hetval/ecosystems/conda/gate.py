"""One channel's view of a release, on one platform."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from hetval.ecosystems.base import LAST_ABI
from hetval.ecosystems.conda import losses, regressions
from hetval.ecosystems.conda.comparisons import Comparer, Side
from hetval.ecosystems.conda.lineage import Lineage, Predecessor
from hetval.ecosystems.conda.outputs import lost_outputs
from hetval.ecosystems.conda.published import Build
from hetval.ecosystems.conda.recipes import read_text
from hetval.ecosystems.conda.solver import PLATFORM, Solver
from hetval.errors import UnavailableError
from hetval.findings.ledger import settle
from hetval.model.abi import Snapshot
from hetval.model.release import Repackaging
from hetval.model.report import Finding, Report, Unchecked
from hetval.model.variant import Variant
from hetval.rules.release import gate as rules

Built = Mapping[str, list[tuple[Variant, Side]]]  # the variants' packages, by name


class Gate:
    """`matrix` has the variants of every platform, as far as they are known."""

    def __init__(
        self,
        url: str,
        channels: Sequence[str],
        platform: str,
        built: Built,
        matrix: Sequence[Variant],
    ):
        self._url, self._channels, self._platform = url, channels, platform
        self._built, self._matrix = built, matrix
        self._channel = Solver([url], platform)
        self._builds: dict[str, list[Build]] = {}
        self._lineages: dict[Build, Lineage] = {}

    def package(self, name: str, complete: bool) -> Report:
        """All of one package's builds. They are `complete` if the recipe has no others."""
        group = self._built[name]
        report = self._lost(group, complete)
        compared: Counter[str] = Counter()
        for variant, new in group:
            line = self._lineage(variant, new.build)
            found = Report.of(_in_recipe(f, variant) for f in regressions.numbering(line))
            if last := line.predecessor:
                found += self._compare(variant, last, new)
                found += Report.of(self._lost_outputs(variant, last.build, complete))
                compared[str(last.build.record.version)] += 1
            else:
                why = "the channel has no earlier build of it"
                found += Report.of([Unchecked(variant.id if line.earlier else name, LAST_ABI, why)])
            report += found.in_variant(variant.id)
        lines = (
            f"Compared {count} of {len(group)} builds of {name} with {version} in the channel."
            for version, count in compared.items()
        )
        return report + Report(summary=tuple(lines))

    def snapshots(self) -> Iterator[tuple[Variant, Snapshot, Snapshot]]:
        """The two sides of each comparison."""
        comparer = Comparer(self._solver)
        for variant, new in (item for group in self._built.values() for item in group):
            if last := self._lineage(variant, new.build).predecessor:
                old, new, _ = self._sides(variant, last.build, new)
                yield variant, comparer.snapshot(old), comparer.snapshot(new)

    @cached_property
    def _solver(self) -> Solver:
        return Solver(dict.fromkeys([self._url, *self._channels]), self._platform)

    def _published(self, name: str) -> list[Build]:
        if name not in self._builds:
            self._builds[name] = [Build(record) for record in self._channel.search(name)]
        return self._builds[name]

    def _kin(self, variant: Variant) -> list[Variant]:
        """Its recipe's variants for this platform."""
        here = (v for v in self._matrix if (v.platform or PLATFORM) == self._platform)
        return [other for other in here if other.package == variant.package]

    def _outputs(self, variant: Variant) -> list[Build]:
        groups = self._built.values()
        return [side.build for group in groups for one, side in group if one.id == variant.id]

    def _lineage(self, variant: Variant, new: Build) -> Lineage:
        if new not in self._lineages:
            planned = defaultdict(set)
            for key, values in (item for one in self._kin(variant) for item in one.keys.items()):
                planned[key].update([values, *values.split(",")])
            self._lineages[new] = Lineage(new, self._published(new.name), planned)
        return self._lineages[new]

    def _beside(self, variant: Variant, old: Build, outputs: Sequence[Build]) -> tuple[Build, ...]:
        """These outputs' last builds, where they are of the same version as `old`."""
        lasts = filter(None, (self._lineage(variant, one).predecessor for one in outputs))
        return tuple(x.build for x in lasts if x.build.record.version == old.record.version)

    def _sides(self, variant: Variant, old: Build, new: Side) -> tuple[Side, Side, Repackaging]:
        others = [one for one in self._outputs(variant) if one.name != new.build.name]
        needed = regressions.dependencies_among(new.build, others)
        brought = [*needed, *regressions.new_dependencies(old, new.build, needed, self._solver)]
        old_side = Side(old, self._beside(variant, old, new.companions))
        change = regressions.repackaging(
            [old, *self._beside(variant, old, others)], [new.build, *others], brought
        )
        return old_side, new._replace(holders=regressions.holders(change, brought)), change

    def _compare(self, variant: Variant, last: Predecessor, new: Side) -> Report:
        comparer = Comparer(self._solver)
        old_side, new_side, change = self._sides(variant, last.build, new)
        step = comparer.succession(old_side, new_side, _recipe(variant))
        change = replace(
            change,
            old_binaries=comparer.linkage(old_side),
            new_binaries=comparer.linkage(new),
            has_cpu_variant=variant.cuda != "none"
            and any(other.cuda == "none" for other in self._kin(variant)),
        )
        found = [_in_recipe(f, variant) for f in rules.regressions(change, last.same_variant)]
        step = replace(step, comparison=rules.beyond(step.comparison, found))
        # The comparison is settled already: its guesses have their warnings.
        return Report(excused=step.comparison.excused) + settle([*rules.judge(step), *found])

    def _lost_outputs(self, variant: Variant, old: Build, complete: bool) -> Iterator[Finding]:
        recipe = _recipe(variant)
        text = read_text(recipe) if recipe else self._outputs(variant)[0].recipe.text
        lost = lost_outputs(old, text, self._published, set(self._built) if complete else None)
        return (_in_recipe(f, variant) for f in lost if f.subject not in self._built)

    def _lost(self, group: Sequence[tuple[Variant, Side]], complete: bool) -> Report:
        variant, side = max(group, key=lambda item: item[1].build.record.version)
        name, report = side.build.name, self._lost_platforms(variant, side.build)
        if complete:
            builds = [side.build for _, side in group]
            lost = losses.lost_variants(builds, self._published(name), variant.recipe)
            return report + Report.of(lost)
        for one, side in group:
            line = self._lineage(one, side.build)
            report += Report.of(losses.lost_pythons(one, line, self._kin(one)))
        why = "it takes all of the package's variants"
        return report + Report.of([Unchecked(name, "lost variants", why)])

    def _lost_platforms(self, variant: Variant, new: Build) -> Report:
        """One package speaks for its recipe: its namesake, or else the first that is compiled."""
        names = [one.name for one in self._outputs(variant) if one.record.subdir != "noarch"]
        if new.name != (variant.package if variant.package in names else min(names, default="")):
            return Report()
        matrix = [other for other in self._matrix if other.package == variant.package]
        elsewhere, gaps = list[Build](), []
        for platform in losses.absent_platforms(matrix):
            try:
                records = Solver([self._url], platform).search(new.name)
                elsewhere += [Build(record) for record in records if record.subdir == platform]
            except UnavailableError as error:
                gaps.append(Unchecked(new.name, f"whether {platform} is lost", str(error)))
        lost = losses.lost_platforms(variant, self._lineage(variant, new), elsewhere)
        return Report.of([*lost, *gaps])


def _recipe(variant: Variant) -> Path | None:
    return Path(variant.recipe) if Path(variant.recipe).is_file() else None


def _in_recipe(finding: Finding, variant: Variant) -> Finding:
    return replace(finding, file=variant.recipe or None)
