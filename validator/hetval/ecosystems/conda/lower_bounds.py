"""Prove a package's lower bounds: load it on paper beside its oldest admitted dependencies."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from rattler import PrefixRecord, RepoDataRecord, Version

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.base import LOWER_BOUNDS
from hetval.ecosystems.conda.comparisons import installed
from hetval.ecosystems.conda.condarc import CONDA_FORGE
from hetval.ecosystems.conda.prefix import META
from hetval.ecosystems.conda.published import Build, indexed_channel
from hetval.ecosystems.conda.solver import PLATFORM, Solver, local_file, match_spec
from hetval.errors import UnavailableError, UnsolvableError
from hetval.facts.scene import gather
from hetval.groups import reachable
from hetval.model.report import Finding, Report
from hetval.model.target import Target
from hetval.rules.release.lower_bound import Need, loose_bound, met_needs


def check_lower_bounds(
    target: Target, name: str, channels: Sequence[str], extra: Sequence[RepoDataRecord] = ()
) -> Report:
    """What the package `name`, installed beside its newest dependencies, loses beside the oldest.

    `extra` holds dependencies that no channel lists. Nothing is run.
    """
    try:
        return _Trial(target, name, channels, extra).report()
    except (UnavailableError, UnsolvableError) as error:
        why = f"its oldest dependencies could not be installed: {error}"
        return Report.incomplete(name, LOWER_BOUNDS, why)


class _Trial:
    def __init__(
        self, target: Target, name: str, channels: Sequence[str], extra: Sequence[RepoDataRecord]
    ):
        records = map(PrefixRecord.from_path, sorted((target.root / META).glob("*.json")))
        self._name, self._newest = name, _by_name(list(records))
        own = self._newest[name]
        self._own = Build(own).spec
        self._extra = [own, *(record for record in extra if record.name != own.name)]
        self._specs: dict[str, list[str]] = defaultdict(list)
        for spec in own.depends:
            if spec_name(spec) in self._newest:  # not a virtual package
                self._specs[spec_name(spec)].append(spec)
        platform = PLATFORM if own.subdir == "noarch" else own.subdir
        self._solver = Solver(channels or self._channels_in_use(), platform)
        met = met_needs(gather(target, {})).items()
        self._needs = {need: owner for need, owner in met if owner not in ("", name)}

    def report(self) -> Report:
        if not self._needs:
            return Report.saying(f"{self._name} loads nothing from its dependencies.")
        tried: dict[str, Version] = {}
        failing: dict[str, tuple[Mapping[str, RepoDataRecord], list[Need]]] = {}
        for oldest in self._oldest_environments():
            older = [n for n in self._specs if oldest[n].version < self._newest[n].version]
            tried |= {n: min(oldest[n].version, tried.get(n, oldest[n].version)) for n in older}
            lacking: dict[str, list[Need]] = defaultdict(list)
            for need in self._lacking(list(oldest.values()), self._needs):
                lacking[self._blame(self._needs[need], older)].append(need)
            failing |= {name: (oldest, needs) for name, needs in lacking.items()}
        if not tried:
            return Report.saying(f"{self._name} admits no older version of a dependency.")
        findings = tuple(self._finding(name, *failing[name]) for name in sorted(failing))
        versions = ", ".join(f"{name} {version}" for name, version in sorted(tried.items()))
        return Report(findings, summary=(f"Tried {self._name} with {versions}.",))

    def _oldest_environments(self) -> Iterator[dict[str, RepoDataRecord]]:
        """All as old as they can be together; then alone, each that the others held back."""
        lowest = {name: self._newest[name].version for name in self._specs}
        for names in [list(self._specs), *([name] for name in self._specs)]:
            if all(lowest[n] <= min(self._versions(n), default=lowest[n]) for n in names):
                continue
            specs = [self._own, *(spec for name in names for spec in self._specs[name])]
            found = _by_name(self._solver.solve(specs, extra=self._extra, oldest=True))
            if any(found[name].version < lowest[name] for name in names):
                lowest = {name: min(found[name].version, lowest[name]) for name in lowest}
                yield found

    def _channels_in_use(self) -> list[str]:
        """Those that the environment came from, conda-forge last."""
        urls = sorted(set(map(_channel_of, self._newest.values())))
        found = filter(None, map(indexed_channel, urls))
        return sorted(found, key=lambda url: url.endswith(CONDA_FORGE))

    def _lacking(self, records: Sequence[RepoDataRecord], needs: Collection[Need]) -> list[Need]:
        with installed(records, self._name) as target:
            met = met_needs(gather(target, {}))
        return [need for need in needs if need not in met]

    def _blame(self, provider: str, older: Sequence[str]) -> str:
        """The dependency that got older and is the provider, or brings it; else the provider."""
        bringing = (name for name in older if provider in self._brought_by(name))
        return provider if provider in older else next(bringing, provider)

    def _brought_by(self, name: str) -> list[str]:
        newest = self._newest
        return reachable([name], lambda n: newest.keys() & map(spec_name, newest[n].depends))

    def _finding(
        self, name: str, oldest: Mapping[str, RepoDataRecord], needs: list[Need]
    ) -> Finding:
        """Bisect for the first version that works."""
        floor = oldest[name].version if name in oldest else None
        ceiling: Version = self._newest[name].version
        versions = sorted(
            {v for v in self._versions(name) if (not floor or floor < v) and v < ceiling}
        )
        while versions:
            middle = len(versions) // 2
            try:
                specs = [self._own, f"{name} =={versions[middle]}"]
                works = not self._lacking(self._solver.solve(specs, extra=self._extra), needs)
            except UnsolvableError:
                del versions[middle]
                continue
            if works:
                ceiling, versions = versions[middle], versions[:middle]
            else:
                versions = versions[middle + 1 :]
        specs = self._specs.get(name) or [s for group in self._specs.values() for s in group]
        admitted = f"{name} {floor}" if floor else f"an environment without {name}"
        return loose_bound(self._name, specs, admitted, needs, f"{name} >={ceiling}")

    def _versions(self, name: str) -> Iterator[Version]:
        specs = [match_spec(spec) for spec in self._specs.get(name, ())]
        for record in self._solver.search(name):
            if all(spec.matches(record) for spec in specs):
                yield record.version


def _channel_of(record: RepoDataRecord) -> str:
    """In hetval's own prefixes, a server's package has the URL of its download."""
    is_download = local_file(record) and "://" in (record.channel or "")
    return (is_download and record.channel) or record.url.rsplit("/", 2)[0]


def _by_name(records: Sequence[RepoDataRecord]) -> dict[str, RepoDataRecord]:
    return {record.name.normalized: record for record in records}
