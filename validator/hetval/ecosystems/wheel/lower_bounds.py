"""Prove a wheel's lower bounds: load it on paper beside its oldest admitted dependencies."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import takewhile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.base import LOWER_BOUNDS
from hetval.ecosystems.wheel.packager import WheelPackager
from hetval.ecosystems.wheel.targets import Order, installed
from hetval.errors import UnavailableError, UnsolvableError
from hetval.facts.scene import gather
from hetval.groups import distinct, reachable
from hetval.model.report import Finding, Report
from hetval.model.target import Package, Target
from hetval.rules.release.lower_bound import Need, loose_bound, met_needs


def check_lower_bounds(target: Target, own: Package) -> Report:
    """What a wheel, installed beside its newest dependencies, loses beside each one's oldest."""
    assert isinstance(target.packager, WheelPackager) and target.packager.order
    if target.unsolved:
        return Report.incomplete(own.name, LOWER_BOUNDS, target.unsolved)
    try:
        return _Trial(target, own, target.packager.order).report()
    except (UnavailableError, UnsolvableError) as error:
        why = f"its oldest dependencies could not be installed: {error}"
        return Report.incomplete(own.name, LOWER_BOUNDS, why)


class _Trial:
    def __init__(self, target: Target, own: Package, order: Order):
        self._own, self._order = own, order
        self._newest = {package.name: package for package in target.packages}
        met = met_needs(gather(target, {})).items()
        self._needs = {need: owner for need, owner in met if owner not in ("", own.name)}

    def report(self) -> Report:
        name = self._own.name
        if not self._needs:
            return Report.saying(f"{name} loads nothing from its dependencies.")
        oldest = {other: self._oldest(other) for other in self._suppliers()}
        tried = {n: v for n, v in oldest.items() if v < Version(self._newest[n].version)}
        if not tried:
            return Report.saying(f"{name} admits no older version of a dependency.")
        lacking = {other: self._lacking(other, v, self._needs) for other, v in tried.items()}
        findings = (self._finding(n, tried[n], needs) for n, needs in lacking.items() if needs)
        versions = ", ".join(f"{other} {version}" for other, version in tried.items())
        return Report(tuple(findings), summary=(f"Tried {name} with {versions}.",))

    def _suppliers(self) -> list[str]:
        """The dependencies that hold what it loads, and the direct ones that bring those."""
        direct = self._depends(self._own.name)
        further = set(self._needs.values()) - direct
        brings = {name for name in direct if further.intersection(reachable([name], self._depends))}
        return sorted(brings.union(self._needs.values()))

    def _depends(self, name: str) -> set[str]:
        names = self._newest.keys() & map(spec_name, self._newest[name].depends)
        return names - {name}

    def _oldest(self, name: str) -> Version:
        pins = self._order.solve(name, oldest=True)
        return next(pin.version for pin in pins if pin.name == name)

    def _lacking(self, name: str, version: Version, needs: Collection[Need]) -> list[Need]:
        with installed(self._order, [f"{name}=={version}"]) as target:
            met: Mapping[Need, str] = met_needs(gather(target, {}))
        return [need for need in needs if need not in met]

    def _finding(self, name: str, floor: Version, needs: list[Need]) -> Finding:
        """Bisect for the first version that works."""
        specs = [spec for spec in self._own.depends if spec_name(spec) == name]
        ceiling = Version(self._newest[name].version)
        admitted = ",".join(
            filter(None, [*(str(Requirement(s).specifier) for s in specs), f"<{ceiling.public}"])
        )
        newer = takewhile(
            floor.__lt__, self._order.uv.versions(name + admitted, canonicalize_name(name))
        )
        versions = sorted(newer)
        while versions:
            middle = len(versions) // 2
            try:
                works = not self._lacking(name, versions[middle], needs)
            except UnsolvableError:
                del versions[middle]
                continue
            if works:
                ceiling, versions = versions[middle], versions[:middle]
            else:
                versions = versions[middle + 1 :]
        bound = name + ",".join(distinct([f">={ceiling.public}"], *map(_other_terms, specs)))
        finding = loose_bound(
            self._own.name, specs or self._own.depends, f"{name} {floor}", needs, bound
        )
        fix = f'In pyproject.toml, require "{bound}" under `dependencies`'
        return replace(finding, fix=f"{fix}, or build against the oldest version that you support.")


def _other_terms(spec: str) -> Iterator[str]:
    """All that a requirement says but for its lower bound."""
    for term in sorted(Requirement(spec).specifier, key=str):
        if term.operator == "~=":
            yield f"=={term.version.rpartition('.')[0]}.*"
        elif not term.operator.startswith(">"):
            yield str(term)
