"""Variants, Pythons and platforms that a channel has and a recipe no longer gives."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations

from hetval.ecosystems.conda.lineage import Lineage, by_version
from hetval.ecosystems.conda.published import Build, Version, python_named
from hetval.ecosystems.conda.solver import PLATFORM
from hetval.model.report import Finding, Part
from hetval.model.variant import Variant
from hetval.rules.release.variant_lost import lost_from_channel

_PLATFORMS = ("linux-64", "linux-aarch64", "linux-ppc64le", "osx-64", "osx-arm64", "win-64")


def lost_variants(
    builds: Sequence[Build], published: Sequence[Build], recipe: str
) -> Iterator[Finding]:
    """`builds` are all of a package's variants."""
    newest, own = max(b.record.version for b in builds), {b.record.sha256 for b in builds}
    others = (b for b in published if b.record.version <= newest and b.record.sha256 not in own)
    lost: dict[str, tuple[str, Part]] = {}
    kept = {label for build in builds for label in build.labels}
    # Part of this version may be out already, so the one before it counts too.
    for version in by_version(others):
        # Where nobody could choose a compiler, a change of it loses nothing.
        last = [b for b in version.builds if b.release == version.builds[-1].release]
        only = all(len({b.axes[1] for b in some}) == 1 for some in (last, builds))
        ignoring = ("compiler",) * only
        for old in reversed(version.builds):
            if any(version.continues(old, new, ignoring) for new in builds):
                kept.update(old.labels)
            elif (name := version.describe(old)) not in lost:
                lost[name] = old.record.file_name, version.part(old, builds)
        if version.builds[0].record.version != newest:
            break
    if lost:
        yield lost_from_channel(builds[0].name, str(newest), lost, kept, recipe)


def lost_pythons(variant: Variant, line: Lineage, matrix: Sequence[Variant]) -> Iterator[Finding]:
    """Of one variant. `matrix` has its recipe's for this platform, which need not be built."""
    new = line.new
    alike = [other for other in matrix if _axes(other) == _axes(variant)]
    if not (new.python and line.earlier and _pythons(variant) and alike):
        return
    # Keys that merely go with the Python, as NumPy's does, make no other variant.
    pairs = ((a, b) for a, b in combinations(alike, 2) if _pythons(a) & _pythons(b))
    telling = {k for a, b in pairs for k, v in a.keys.items() if b.keys.get(k) != v} - {"python"}

    def agrees(keys: Mapping[str, str]) -> bool:
        ours = {key: set(variant.keys[key].split(",")) for key in telling & variant.keys.keys()}
        return all(ours[key].intersection(keys[key].split(",")) for key in ours if key in keys)

    given = {python for other in alike if agrees(other.keys) for python in _pythons(other)}
    lost: dict[str, tuple[str, Part]] = {}
    for old in reversed(line.earlier[0].builds):
        if not old.python or old.python in given or old.axes != new.axes or not agrees(old.keys):
            continue
        if not _was_retired(old, line):
            part = Version([old]).part(old, [new])
            lost.setdefault(Version([old]).describe(old), (old.record.file_name, part))
    if lost:
        yield _finding(variant, new, lost)


def absent_platforms(matrix: Sequence[Variant]) -> list[str]:
    """Those that a feedstock has no config for. Other recipes don't list their platforms."""
    present = {variant.platform or PLATFORM for variant in matrix}
    feedstock = any(variant.config for variant in matrix)
    return [platform for platform in _PLATFORMS if feedstock and platform not in present]


def lost_platforms(
    variant: Variant, line: Lineage, elsewhere: Iterable[Build]
) -> Iterator[Finding]:
    """`elsewhere` are the package's builds for the absent platforms."""
    new = line.new
    floor = line.earlier[0].builds[0].record.version if line.earlier else None
    versions = by_version(old for old in elsewhere if old.record.version <= new.record.version)
    lost: dict[str, tuple[str, Part]] = {}
    for version in (v for v in versions if floor is None or v.builds[0].record.version >= floor):
        for old in version.builds:
            label = f"platform={old.record.subdir}"
            if not _was_retired(old, line):
                part = Part(variant=label, labels=(label, f"package={new.name}"))
                lost.setdefault(label, (old.record.file_name, part))
        if floor is None:
            break
    if lost:
        yield _finding(variant, new, lost)


def _was_retired(old: Build, line: Lineage) -> bool:
    """Whether a later release than its own went out without it, so that this one is not to blame.

    The first release of a version answers for all that the last version had.
    """
    last = line.predecessor.build if line.predecessor else None
    rebuild = last is not None and last.record.version == line.new.record.version
    return rebuild and last is not None and old.release < last.release


def _finding(variant: Variant, new: Build, lost: Mapping[str, tuple[str, Part]]) -> Finding:
    kept = {*new.labels, *variant.labels}
    return lost_from_channel(new.name, str(new.record.version), lost, kept, variant.recipe)


def _axes(variant: Variant) -> tuple[str, str, str]:
    return variant.cuda, variant.compiler, variant.mpi


def _pythons(variant: Variant) -> set[str]:
    return set(map(python_named, variant.keys.get("python", "").split(","))) - {""}
