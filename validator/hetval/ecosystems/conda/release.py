"""The release gate: built variants against a channel, and against each other."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.base import LAST_ABI
from hetval.ecosystems.conda import artifacts
from hetval.ecosystems.conda.comparisons import Comparer, Side
from hetval.ecosystems.conda.condarc import channel_url, default_channels
from hetval.ecosystems.conda.gate import Built, Gate
from hetval.ecosystems.conda.package import is_package
from hetval.ecosystems.conda.patches import forget_patches
from hetval.ecosystems.conda.published import Build, indexed_channel
from hetval.ecosystems.conda.solver import PLATFORM, Solver
from hetval.ecosystems.same_abi import hold_to_one_abi
from hetval.errors import InputError, UnavailableError
from hetval.files import CHANNEL_MARKER, file_url_path
from hetval.model.abi import Snapshot
from hetval.model.report import Report, Unchecked
from hetval.model.variant import Variant, with_needs


def check_release(
    variants: Sequence[Variant],
    against: str,
    channels: Sequence[str],
    whole: Collection[str],
    matrix: Sequence[Variant] = (),
) -> Report:
    """Hold each package against its variant's last build in the channel `against`.

    The variants are of one platform. In the `whole` recipes, an absent variant is a lost one.
    `matrix` has every platform's variants, built or not, and shows a lost Python or platform.
    Dependencies, where headers need them, come from `channels`. Nothing of a package is run.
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
    forget_patches()
    whole = set(whole) - {variant.package for variant in variants if not variant.artifacts}
    # One platform's variants can't tell which other configs there are.
    matrix = matrix or [replace(v, config="") for v in variants if v.package in whole]
    gate = Gate(url, channels or default_channels(), _platform(variants), built, matrix)
    for name, group in built.items():
        try:
            report += gate.package(name, whole.issuperset(v.package for v, _ in group))
        except (UnavailableError, InputError) as error:
            report += Report.incomplete(name, LAST_ABI, error)
    return report


def last_and_new(
    variants: Sequence[Variant], against: str, channels: Sequence[str], matrix: Sequence[Variant]
) -> Iterator[tuple[Variant, Snapshot, Snapshot]]:
    """The ABI of each package that has a last build in the channel, after that build's."""
    if url := indexed_channel(against):
        built = _by_name(variants)
        gate = Gate(url, channels or default_channels(), _platform(variants), built, matrix)
        yield from gate.snapshots()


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
    comparer = Comparer(Solver(channels, _platform(variants)))
    for name, group in built.items():
        if group[0][0].package in recipes:
            report += hold_to_one_abi(name, group, comparer.compare)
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


def _platform(variants: Sequence[Variant]) -> str:
    return next((variant.platform for variant in variants if variant.platform), PLATFORM)
