"""The first step of `matrix` and `validate`: list the variants, choose some and resolve them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from hetval import ecosystems
from hetval.ecosystems.backend import Backend
from hetval.findings.ledger import across_variants
from hetval.findings.waivers import unused_waivers, waive
from hetval.groups import distinct
from hetval.model.report import Report
from hetval.model.request import Request
from hetval.model.rule import Stage
from hetval.model.variant import Variant, with_needs
from hetval.policy import Policy
from hetval.rules.matrix.drift import MATRIX_DRIFT, Pinned, check_drift
from hetval.runs import changes, selection
from hetval.runs.policies import Layer, by_variant, find_layers

SELECTED = "Selected"  # how the summary of a selection starts


@dataclass(frozen=True)
class Plan:
    """The variants that a request comes to."""

    request: Request
    backend: Backend
    matrix: Sequence[Variant]
    cells: Sequence[Variant]  # see `Backend.cells`
    chosen: Sequence[Variant]  # by all shards together
    siblings: Sequence[Variant]  # by the same command for every config
    mine: Sequence[Variant]
    layers: Sequence[Layer]
    policies: Mapping[str, Policy]  # by variant id
    report: Report  # what is known before solving; it lists no variants
    base: changes.Base | None

    def policy(self, variant: Variant) -> Policy:
        """The variant's hetval.yaml. A variant that only the base has gets none."""
        return self.policies.get(variant.id, Policy())

    def resolve(self) -> Report:
        """Solve the variants and apply the matrix rules."""
        report = self.waive(self.report + self.backend.resolve(self.mine))
        # `failed` is the backend's verdict before waivers; grouping sets it again.
        variants = (
            replace(v, status="resolved") if v.status == "failed" else v for v in report.variants
        )
        return across_variants(replace(report, variants=tuple(variants)))

    def waive(
        self, report: Report, stages: Collection[Stage] = (), undecided: Collection[str] = ()
    ) -> Report:
        """Apply each hetval.yaml to its own findings.

        Waivers that `stages` did not use are reported, but not those of the `undecided` rules,
        which only some of their checks have had a say on.
        """
        if len(pins_in(self.request.recipes)) < 2:  # so there was nothing to compare
            undecided = (*undecided, MATRIX_DRIFT.name)
        report = waive(report, self.policies, self.matrix)
        mine = {variant.id for variant in self.mine}
        every_platform = set(platforms_of(self.cells)) <= set(platforms_of(self.matrix))
        for policy, ids, whole in self.layers:
            if whole and every_platform and mine.issuperset(ids):
                decided = tuple(w for w in policy.waivers if w.rule not in undecided)
                report += unused_waivers(report, replace(policy, waivers=decided), stages, ids)
        return report

    def resolve_base(self) -> Report:
        """What the matrix rules say of the same variants at the base."""
        if not (self.base and self.base.backend):
            return Report()
        ids = {variant.id for variant in self.mine}
        same = [variant for variant in self.base.listing.variants if variant.id in ids]
        return replace(self.base.listing, variants=()) + self.base.backend.resolve(same)


@contextmanager
def make_plan(request: Request) -> Iterator[Plan]:
    """Read the recipes and choose among their variants. Nothing is solved."""
    backend = ecosystems.named(request.backend).backend(request)
    listing = backend.list_variants()
    matrix, cells = list(listing.variants), backend.cells()
    report = replace(listing, variants=()) + Report.of(check_drift(pins_in(request.recipes)))
    ref = request.changed_since
    at_base = replace(request, platforms=platforms_of(matrix) or request.platforms)
    with changes.open_base(at_base, ref) if ref else nullcontext() as base:
        affected = {variant.id for variant in matrix}
        if base:
            affected = selection.with_dependants(matrix, changes.changed(base, backend, matrix))
            report += changes.gained_and_lost(base, cells)
        chosen = _choose(matrix, affected, request)
        any_config = tuple(term for term in request.select if term[0].lower() != "config")
        siblings = _choose(matrix, affected, replace(request, select=any_config))
        mine = selection.shard(chosen, *request.shard) if request.shard else chosen
        ids = {variant.id for variant in chosen}
        report = replace(
            report,
            findings=tuple(f for f in report.findings if not f.variants or ids & set(f.variants)),
        )
        report += _left_out(matrix, ids, request)
        layers = find_layers(matrix, request.recipes)
        yield Plan(
            request=request,
            backend=backend,
            matrix=matrix,
            cells=cells,
            chosen=chosen,
            siblings=siblings,
            mine=mine,
            layers=layers,
            policies=by_variant(matrix, layers),
            report=report,
            base=base,
        )


def _choose(
    matrix: Sequence[Variant], affected: Collection[str], request: Request
) -> list[Variant]:
    chosen = selection.select(matrix, request.select) if request.select and matrix else matrix
    chosen = [variant for variant in chosen if variant.id in affected]
    chosen = selection.cover_pairs(chosen) if request.cover else chosen
    return with_needs(matrix, {variant.id for variant in chosen})


def platforms_of(variants: Iterable[Variant]) -> tuple[str, ...]:
    """Spack's variants have none."""
    return distinct(variant.platform for variant in variants if variant.platform)


def pins_in(recipes: Path) -> dict[str, Iterable[Pinned]]:
    """What each ecosystem that has recipes there pins."""
    folder = recipes if recipes.is_dir() else recipes.parent
    found = {one.packager.title: one.pins(folder) for one in ecosystems.every()}
    return {title: pins for title, pins in found.items() if pins is not None}


def _left_out(matrix: Sequence[Variant], ids: Collection[str], request: Request) -> Report:
    left_out = [variant.id for variant in matrix if variant.id not in ids]
    if not left_out:
        return Report(details={"left_out": []})
    how = [
        " ".join(f"{key}={value}" for key, value in request.select),
        request.changed_since and f"changed since {request.changed_since}",
        request.cover and "covering every pair of values",
    ]
    line = f"{SELECTED} {len(ids)} of {len(matrix)} variants ({'; '.join(filter(None, how))})."
    return Report(
        summary=(f"{line} The other {len(left_out)} are left out, unchecked.",),
        details={"left_out": left_out},
    )
