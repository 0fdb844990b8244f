"""The first step of `matrix` and `validate`: list the variants, choose some and resolve them."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from hetval import ecosystems
from hetval.ecosystems.backend import Backend
from hetval.findings.ledger import across_variants
from hetval.findings.waivers import unused_waivers, waive
from hetval.groups import group
from hetval.model.report import Report
from hetval.model.request import Request
from hetval.model.rule import Stage
from hetval.model.variant import Variant, with_needs
from hetval.policy import FILE_NAME, Policy, load_policy
from hetval.rules.catalog import all_rules
from hetval.rules.matrix.drift import MATRIX_DRIFT, Pinned, check_drift
from hetval.runs import changes, selection


@dataclass(frozen=True)
class Plan:
    """The variants that a request comes to."""

    request: Request
    backend: Backend
    matrix: Sequence[Variant]
    chosen: Sequence[Variant]  # by all shards together
    mine: Sequence[Variant]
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
        for ids in group(self.policies, lambda name: self.policies[name].path).values():
            if mine.issuperset(ids):
                policy = self.policies[ids[0]]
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
    matrix = chosen = list(listing.variants)
    report = replace(listing, variants=()) + Report.of(check_drift(pins_in(request.recipes)))
    how = []
    ref = request.changed_since
    with changes.open_base(request, ref) if ref else nullcontext() as base:
        if request.select and matrix:
            chosen = selection.select(matrix, request.select)
            how.append(" ".join(f"{key}={value}" for key, value in request.select))
        if base:
            affected = selection.with_dependants(matrix, changes.changed(base, backend, matrix))
            chosen = [variant for variant in chosen if variant.id in affected]
            report += changes.gained_and_lost(base, matrix)
            how.append(f"changed since {ref}")
        if request.cover:
            chosen = selection.cover_pairs(chosen)
            how.append("covering every pair of values")
        chosen = with_needs(matrix, {variant.id for variant in chosen})
        mine = selection.shard(chosen, *request.shard) if request.shard else chosen
        ids = {variant.id for variant in chosen}
        report = replace(
            report,
            findings=tuple(f for f in report.findings if not f.variants or ids & set(f.variants)),
        )
        report += _left_out(matrix, ids, how)
        policies = _policies(matrix)
        yield Plan(request, backend, matrix, chosen, mine, policies, report, base)


def pins_in(recipes: Path) -> dict[str, Iterable[Pinned]]:
    """What each ecosystem that has recipes there pins."""
    folder = recipes if recipes.is_dir() else recipes.parent
    found = {one.packager.title: one.pins(folder) for one in ecosystems.every()}
    return {title: pins for title, pins in found.items() if pins is not None}


def _left_out(matrix: Sequence[Variant], ids: Collection[str], how: Sequence[str]) -> Report:
    left_out = [variant.id for variant in matrix if variant.id not in ids]
    if not left_out:
        return Report(details={"left_out": []})
    line = f"Selected {len(ids)} of {len(matrix)} variants ({'; '.join(how)})."
    return Report(
        summary=(f"{line} The other {len(left_out)} are left out, unchecked.",),
        details={"left_out": left_out},
    )


def _policies(variants: Sequence[Variant]) -> dict[str, Policy]:
    files = {variant.id: Path(variant.recipe).with_name(FILE_NAME) for variant in variants}
    loaded = {
        file: load_policy(file, all_rules()) if file.exists() else Policy()
        for file in set(files.values())
    }
    return {name: loaded[file] for name, file in files.items()}
