"""The release gate: built variants against a build cache, and against each other."""

from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from hetval.cache import cache_dir
from hetval.ecosystems.base import LAST_ABI
from hetval.ecosystems.same_abi import hold_to_one_abi
from hetval.ecosystems.spack import bundle
from hetval.ecosystems.spack.builds import Build, in_build_cache
from hetval.ecosystems.spack.comparisons import Comparer
from hetval.ecosystems.spack.gate import Gate
from hetval.ecosystems.spack.places import published_in
from hetval.errors import InputError, UnavailableError
from hetval.groups import distinct, group
from hetval.model.abi import Snapshot
from hetval.model.report import Report
from hetval.model.variant import Variant


def check_release(
    variants: Sequence[Variant], against: str, whole: Set[str], matrix: Sequence[Variant]
) -> Report:
    """Hold each spec that would be published against its last build in `against`."""
    variants = [variant for variant in variants if variant.artifacts]
    matrix = matrix or [variant for variant in variants if variant.package in whole]
    try:
        with _unpacked(variants) as built:
            return Gate(published_in(against), built, matrix).check(variants)
    except (UnavailableError, InputError, OSError) as error:
        names = distinct(variant.package for variant in variants)
        return sum((Report.incomplete(name, LAST_ABI, error) for name in names), Report())


def last_and_new(
    variants: Sequence[Variant], against: str, matrix: Sequence[Variant]
) -> Iterator[tuple[Variant, Snapshot, Snapshot]]:
    """The ABI of each spec that has a last build in `against`, after that build's."""
    variants = [variant for variant in variants if variant.artifacts]
    with _unpacked(variants) as built:
        yield from Gate(published_in(against), built, matrix or variants).snapshots(variants)


def compare_variants(variants: Sequence[Variant], promised: Set[str]) -> Report:
    """Each version of the `promised` packages has one public ABI in all these variants."""
    report = Report()
    with _unpacked(variants if promised else ()) as built:
        comparer = Comparer(build for builds in built.values() for build in builds)
        releases = group(variants, lambda variant: (variant.package, variant.version))
        for (name, _), same in releases.items():
            if name in promised:
                report += hold_to_one_abi(
                    name, [(v, built[v.id][0]) for v in same], comparer.compare
                )
    return report


@contextmanager
def _unpacked(variants: Sequence[Variant]) -> Iterator[Mapping[str, list[Build]]]:
    """By variant: its own build, and then the dependencies that come with it."""
    with TemporaryDirectory(dir=cache_dir("work")) as work:
        built = {}
        for number, variant in enumerate(variants):
            artifact, cache = variant.artifacts[0], Path(work, str(number))
            bundle.unpack(Path(artifact.path), cache)
            if artifact.build not in bundle.manifests(cache):
                raise InputError(f"{artifact.path} does not hold /{artifact.build}")
            built[variant.id] = sorted(
                in_build_cache(cache), key=lambda b: b.hash != artifact.build
            )
        yield built
