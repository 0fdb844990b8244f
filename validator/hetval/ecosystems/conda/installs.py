"""Ask the solver what users would get from the built variants."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from rattler import RepoDataRecord, Version

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda import artifacts
from hetval.ecosystems.conda.axes import planned_record
from hetval.ecosystems.conda.matrix import Matrix
from hetval.ecosystems.conda.recipes import locate, read_text
from hetval.ecosystems.conda.repin import variant_entry
from hetval.ecosystems.conda.solver import match_spec
from hetval.errors import UnsolvableError
from hetval.model.report import Finding, Place, Report, Unchecked
from hetval.model.variant import Variant
from hetval.policy import Policy
from hetval.rules.release.default_variant import check_default
from hetval.rules.release.variant_pairs import clash, loose_variant_pin


def check_installs(
    built: Sequence[Variant], policies: Mapping[str, Policy], matrix: Matrix
) -> Report:
    """Each variant pairs only with its like, and the default is as promised.

    That each can be selected is known by now: it was installed by name, version and build.
    """
    found: list[Finding | Unchecked] = []
    offered = artifacts.records(built)
    by_id = {variant.id: variant for variant in built}
    for variant in built:
        found += [replace(f, variants=(variant.id,)) for f in _loose_pins(variant, by_id, matrix)]
    for package, sample in {variant.package: variant for variant in built}.items():
        everything = [v for v in matrix.variants.values() if v.package == package]
        if not policies[sample.id].default:
            continue
        if all(variant.id in by_id for variant in everything):
            group = [by_id[variant.id] for variant in everything]
            found += _defaults(group, policies[sample.id], offered, matrix)
        else:
            why = "it takes all of the package's variants"
            found.append(Unchecked(package, "the default variant", why))
    return Report.of(found)


def _loose_pins(
    variant: Variant, built: Mapping[str, Variant], matrix: Matrix
) -> Iterator[Finding]:
    """Try the package beside every unlike variant of what it needs, built in this run or not."""
    for need in (matrix.variants[name] for name in variant.needs):
        others = [v for v in matrix.variants.values() if v.package == need.package]
        unlike = [other for other in others if clash(variant, need, other)]
        for record in artifacts.records([variant]):
            paired = next((o for o in unlike if _pair(record, variant, o, built, matrix)), None)
            if paired:
                names = {output.name for output in matrix.renderings[need.id].packages}
                pins = [spec for spec in record.depends if spec_name(spec) in names]
                place = locate(r"\brun_exports", [Path(need.recipe)])
                entry = _parting_entry(spec_name(pins[0]), need, paired, matrix)
                yield loose_variant_pin(variant, need, paired, pins, entry, place)


def _parting_entry(package: str, one: Variant, other: Variant, matrix: Matrix) -> str:
    """The `run_exports` entry that keeps two variants apart, if their build strings do."""
    outputs = (o for v in (one, other) for o in matrix.renderings[v.id].packages)
    heads = {
        re.split(r"h[0-9a-f]{7}|_\d+$", o.build_string)[0] for o in outputs if o.name == package
    }
    return variant_entry(package, read_text(Path(one.recipe))) if len(heads) > 1 else ""


def _pair(
    record: RepoDataRecord,
    variant: Variant,
    other: Variant,
    built: Mapping[str, Variant],
    matrix: Matrix,
) -> bool:
    """Whether one environment can hold `record` and a package of `other` that it depends on."""
    for output in matrix.renderings[other.id].packages:
        pins = [match_spec(spec) for spec in record.depends if spec_name(spec) == output.name]
        if not pins or not all(pin.matches(planned_record(output)) for pin in pins):
            continue
        try:
            theirs = artifacts.records([built[other.id]]) if other.id in built else None
            rest = [v for v in built.values() if v.package != other.package]
            local = [*artifacts.records(rest), *(theirs or matrix.solved(other).planned)]
            spec = f"{record.name.normalized} =={record.version} {record.build}"
            matrix.environments(variant).solver.solve([spec], extra=local)
        except UnsolvableError:
            continue
        return True
    return False


def _defaults(
    group: Sequence[Variant], policy: Policy, offered: Sequence[RepoDataRecord], matrix: Matrix
) -> Iterator[Finding]:
    package = group[0].package
    owners = {a.build: v for v in group for a in v.artifacts if a.package == package}
    solver = matrix.environments(group[0]).solver
    for case, promise in policy.default.items():
        place = Place(policy.path, policy.lines.get(("default", case)))
        for driver in _drivers(group, promise) if case == "with-driver" else [None]:
            try:
                chosen = solver.solve([package], system={"__cuda": driver}, extra=offered)
            except UnsolvableError:
                chosen = []
            got = next((owners.get(str(r.build)) for r in chosen if r.name.source == package), None)
            machine = f"With a driver for CUDA {driver}" if driver else "Without a CUDA driver"
            if finding := check_default(package, machine, _wanted(promise, driver), got, place):
                yield finding


def _drivers(group: Sequence[Variant], promise: Mapping[str, str]) -> Sequence[str | None]:
    """Each toolkit's own driver, where the promise holds for it."""
    toolkits = sorted({variant.cuda for variant in group} - {"none"}, key=Version)
    pinned = promise.get("cuda", "newest")
    return [v for v in toolkits if pinned not in toolkits or Version(v) >= Version(pinned)]


def _wanted(promise: Mapping[str, str], driver: str | None) -> dict[str, str]:
    wanted = {k: (driver or "none") if v == "newest" else v for k, v in promise.items()}
    return wanted | {"mpi": "none"} if wanted.get("mpi") == "nompi" else wanted
