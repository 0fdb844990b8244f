"""`hetval matrix`, which is also the first step of `validate`: list, choose and resolve."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace

from hetval.ecosystems.base import Backend
from hetval.ecosystems.pins import drift_report, manifest_of
from hetval.findings.grouping import grouped
from hetval.findings.waivers import apply_waivers
from hetval.model.report import Report
from hetval.model.rule import Stage
from hetval.model.variant import Variant
from hetval.policy import Policy, load_policy
from hetval.rules.catalog import all_rules
from hetval.rules.matrix.drift import MATRIX_DRIFT
from hetval.runs import changes, selection
from hetval.runs.request import Request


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

    @property
    def partial(self) -> bool:
        """Whether some of the matrix is left out."""
        return len(self.mine) < len(self.matrix)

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
        return grouped(replace(report, variants=tuple(variants)))

    def waive(
        self, report: Report, stages: Collection[Stage] = (), undecided: Collection[str] = ()
    ) -> Report:
        """Apply each hetval.yaml to its own findings.

        Waivers that `stages` did not use are reported, but not those of the `undecided` rules,
        which only some of their checks have had a say on.
        """
        if not manifest_of(self.request.recipes).is_file():  # so there was nothing to compare
            undecided = (*undecided, MATRIX_DRIFT.name)
        for policy in {policy.path: policy for policy in self.policies.values()}.values():
            ids = {name for name, other in self.policies.items() if other.path == policy.path}
            own = [f for f in report.findings if not f.variants or ids.intersection(f.variants)]
            rest = [f for f in report.findings if f.variants and ids.isdisjoint(f.variants)]
            partial = not ids <= {variant.id for variant in self.mine}
            done = apply_waivers(replace(report, findings=tuple(own)), policy)
            decided = tuple(waiver for waiver in policy.waivers if waiver.rule not in undecided)
            done = apply_waivers(
                done, replace(policy, waivers=decided), stages=stages, partial=partial
            )
            report = replace(report, findings=(*rest, *done.findings))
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
    backend = request.open_backend()
    listing = backend.list_variants()
    matrix = chosen = list(listing.variants)
    report = replace(listing, variants=()) + drift_report(request.recipes)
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
        if request.cover_pairs:
            chosen = selection.cover_pairs(chosen)
            how.append("covering every pair of values")
        chosen = selection.with_needs(matrix, {variant.id for variant in chosen})
        mine = selection.shard(chosen, *request.shard) if request.shard else chosen
        ids = {variant.id for variant in chosen}
        report = replace(
            report,
            findings=tuple(f for f in report.findings if not f.variants or ids & set(f.variants)),
        )
        report += _left_out(matrix, ids, how)
        policies = _policies(backend, matrix)
        yield Plan(request, backend, matrix, chosen, mine, policies, report, base)


def list_matrix(request: Request, shards: int | None = None) -> Report:
    """The variants, solved and judged. With `shards`, how to split them into at most so many."""
    with make_plan(request) as plan:
        report = plan.waive(plan.resolve(), stages=["matrix"])
        if plan.base and report.findings:
            report = changes.mark_old(report, plan.resolve_base())
    if shards:
        count = min(shards, len(selection.families(plan.chosen)))
        report += Report(details={"shards": [f"{i}/{count}" for i in range(1, count + 1)]})
    return report


def _left_out(matrix: Sequence[Variant], ids: Collection[str], how: Sequence[str]) -> Report:
    left_out = [variant.id for variant in matrix if variant.id not in ids]
    if not left_out:
        return Report(details={"left_out": []})
    line = f"Selected {len(ids)} of {len(matrix)} variants ({'; '.join(how)})."
    return Report(
        summary=(f"{line} The other {len(left_out)} are left out, unchecked.",),
        details={"left_out": left_out},
    )


def _policies(backend: Backend, variants: Sequence[Variant]) -> dict[str, Policy]:
    files = {variant.id: backend.policy_file(variant) for variant in variants}
    loaded = {
        file: load_policy(file, all_rules()) if file.exists() else Policy()
        for file in set(files.values())
    }
    return {name: loaded[file] for name, file in files.items()}
