"""The release gate: built variants against a channel, and against each other."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.base import LAST_ABI, SAME_ABI
from hetval.ecosystems.conda import artifacts
from hetval.ecosystems.conda.comparisons import Comparer, Side
from hetval.ecosystems.conda.package import is_package
from hetval.ecosystems.conda.published import (
    Build,
    Version,
    indexed_channel,
    versions_of,
)
from hetval.ecosystems.conda.solver import DEFAULT_CHANNELS, Solver, channel_url
from hetval.errors import InputError, UnavailableError
from hetval.files import CHANNEL_MARKER, file_url_path
from hetval.findings.ledger import settle
from hetval.model.report import Finding, Part, Report, Unchecked
from hetval.model.variant import Variant, with_needs
from hetval.rules.release.gate import judge, unlike_variant
from hetval.rules.release.variant_lost import lost_from_channel

Built = Mapping[str, list[tuple[Variant, Side]]]  # the variants' packages, by name


def check_release(
    variants: Sequence[Variant],
    against: str,
    channels: Sequence[str],
    whole: Collection[str],
) -> Report:
    """Hold each package against its variant's last build in the channel `against`.

    In the `whole` recipes, an absent variant is a lost one. Dependencies, where headers need
    them, come from `channels`. Nothing of a package is run.
    """
    built, report = _by_name(variants), Report()
    url = indexed_channel(against) if against else None
    if url is None and (stray := _unindexed(against, variants)):
        why = (
            f"{against} holds packages, such as {stray.name}, but is no channel; name the folder "
            "that has linux-64/repodata.json, or index this one"
        )
        return Report.of(Unchecked(name, LAST_ABI, why, True) for name in built)
    if url is None:
        why = f"{against or 'the channel'} holds no packages yet"
        return Report.of(Unchecked(name, LAST_ABI, why) for name in built)
    gate = _Gate(url, channels, built)
    whole = set(whole) - {variant.package for variant in variants if not variant.artifacts}
    for name, group in built.items():
        try:
            report += gate.package(name, whole.issuperset(v.package for v, _ in group))
        except (UnavailableError, InputError) as error:
            report += Report.incomplete(name, LAST_ABI, error)
    return report


def _unindexed(channel: str, variants: Sequence[Variant]) -> Path | None:
    """Another release's package in an unindexed folder, unless a publish was cut off there."""
    folder = Path(channel) if Path(channel).is_dir() else file_url_path(channel_url(channel))
    if not channel or not folder or (folder / CHANNEL_MARKER).exists():
        return None
    own = {Path(artifact.path).name for variant in variants for artifact in variant.artifacts}
    files = (file for depth in ("*", "*/*", "*/*/*") for file in folder.glob(depth))
    return next((file for file in files if file.name not in own and is_package(file)), None)


def compare_variants(
    variants: Sequence[Variant], channels: Sequence[str], recipes: Collection[str]
) -> Report:
    """Each package has one public ABI in all these variants: any can stand in for any other.

    `recipes` names those that promise it; the other variants are only their dependencies.
    """
    built, report = _by_name(variants), Report()
    comparer = Comparer(Solver(channels or DEFAULT_CHANNELS))
    for name, group in built.items():
        (plain, reference), *others = sorted(group, key=lambda item: _plainest_first(item[0]))
        if plain.package not in recipes:
            continue
        for variant, side in others:
            try:
                forward = comparer.compare(reference, side)
                backward = comparer.compare(side, reference)
            except (UnavailableError, InputError) as error:
                report += Report.incomplete(name, SAME_ABI, error)
                continue
            findings = tuple(unlike_variant(plain, variant, forward, backward))
            report += Report(findings, forward.unchecked)
            report += Report(excused=forward.excused + backward.excused).in_variant(variant.id)
        if others:
            report += Report.saying(f"Compared the ABI of {name} in {len(group)} variants.")
    return report


def _by_name(variants: Sequence[Variant]) -> Built:
    built = defaultdict(list)
    for variant in variants:
        builds = [Build(record) for record in artifacts.records([variant])]
        offered = tuple(artifacts.records(with_needs(variants, [variant.id])))
        for build in builds:
            users = (b for b in builds if build.name in map(spec_name, b.record.depends))
            built[build.name].append((variant, Side(build, tuple(users), offered)))
    return built


class _Gate:
    """One channel's view of a release."""

    def __init__(self, url: str, channels: Sequence[str], built: Built):
        self._url, self._channels, self._built = url, channels or DEFAULT_CHANNELS, built
        self._published = Solver([url])
        self._versions: dict[str, list[Version]] = {}

    @cached_property
    def _comparer(self) -> Comparer:
        return Comparer(Solver(dict.fromkeys([self._url, *self._channels])))

    def package(self, name: str, complete: bool) -> Report:
        group = self._built[name]
        report = Report.of(self._lost(group) if complete else ())
        if not complete:
            why = "it takes all of the package's variants"
            report += Report.of([Unchecked(name, "lost variants", why)])
        compared: dict[str, int] = defaultdict(int)
        for variant, new in group:
            if old := self._predecessor(new.build):
                report += self._compare(variant, old, new)
                compared[str(old.record.version)] += 1
            else:
                which = variant.id if self._earlier(new.build) else name
                why = "the channel has no earlier build of it"
                report += Report.of([Unchecked(which, LAST_ABI, why)])
        lines = (
            f"Compared {count} of {len(group)} builds of {name} with {version} in the channel."
            for version, count in compared.items()
        )
        return report + Report(summary=tuple(lines))

    def _earlier(self, new: Build) -> list[Version]:
        """Newest first. A fix to an old series is held against that series.

        This run's own files are left out, so that the answer is the same once they are published.
        """
        if new.name not in self._versions:
            own = {side.build.record.sha256 for _, side in self._built[new.name]}
            records = (r for r in self._published.search(new.name) if r.sha256 not in own)
            self._versions[new.name] = versions_of(records)[::-1]
        versions = self._versions[new.name]
        return [v for v in versions if v.builds[0].record.version <= new.record.version]

    def _predecessor(self, new: Build) -> Build | None:
        """Its variant's last build; for a new variant, the likest build of the last version."""
        versions = self._earlier(new)
        same = (old for version in versions if (old := version.latest_like(new)))
        return next(same, None) or (versions[0].nearest_to(new) if versions else None)

    def _compare(self, variant: Variant, old: Build, new: Side) -> Report:
        earlier = filter(None, map(self._predecessor, new.companions))
        companions = tuple(b for b in earlier if b.record.version == old.record.version)
        recipe = Path(variant.recipe) if Path(variant.recipe).is_file() else None
        step = self._comparer.succession(Side(old, companions), new, recipe)
        # The comparison is settled already: its guesses have their warnings.
        report = Report(excused=step.comparison.excused) + settle(judge(step))
        return report.in_variant(variant.id)

    def _lost(self, group: Sequence[tuple[Variant, Side]]) -> Iterator[Finding]:
        variant, side = max(group, key=lambda item: item[1].build.record.version)
        builds, newest = [side.build for _, side in group], side.build.record.version
        lost: dict[str, tuple[str, Part]] = {}
        kept = {label for build in builds for label in build.labels}
        # Part of this version may be out already, so the one before it counts too.
        for version in self._earlier(side.build):
            for old in reversed(version.builds):
                if any(version.continues(old, new) for new in builds):
                    kept.update(old.labels)
                elif (name := version.describe(old)) not in lost:
                    lost[name] = old.record.file_name, version.part(old, builds)
            if version.builds[0].record.version != newest:
                break
        if lost:
            yield lost_from_channel(side.build.name, str(newest), lost, kept, variant.recipe)


def _plainest_first(variant: Variant) -> tuple[bool, bool, bool, str]:
    return variant.cuda != "none", variant.compiler != "gcc", variant.mpi != "none", variant.id
