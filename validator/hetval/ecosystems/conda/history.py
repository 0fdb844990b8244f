"""A package's published releases, each compared with the next."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda.comparisons import Comparer, Side
from hetval.ecosystems.conda.patches import forget_patches
from hetval.ecosystems.conda.published import Build, Version, versions_of
from hetval.ecosystems.conda.run_exports import KINDS, exports_of
from hetval.ecosystems.conda.solver import PLATFORM, Solver, match_spec
from hetval.errors import InputError, UnavailableError
from hetval.memory import collecting_after
from hetval.model.release import Succession
from hetval.model.report import Report
from hetval.progress import say


def walk(
    spec: str, channels: Sequence[str], platform: str | None, releases: int
) -> tuple[list[Succession], Report]:
    """The steps between the last `releases` versions in one variant, and those that failed."""
    forget_patches()
    solver = Solver(channels, platform or PLATFORM)
    versions = versions_of(solver.search(spec))
    if not versions:
        raise InputError(f"the channels have no package {spec!r} for {solver.platform}")
    comparer = Comparer(solver)

    def step(builds: tuple[Build, Build]) -> Succession | Report:
        before, after = builds
        label = f"{after.name} {before.record.version} to {after.record.version}"
        say(f"Comparing {label}")
        try:
            return comparer.succession(_side(before, solver), _side(after, solver))
        except (UnavailableError, InputError) as error:
            return Report.incomplete(label, "its ABI", error)

    # One release's headers compile while the next one's libraries are read.
    with collecting_after(2_000_000), ThreadPoolExecutor(2) as pool:
        done = list(pool.map(step, pairwise(list(_one_variant(versions))[:releases][::-1])))
    gaps = sum((item for item in done if isinstance(item, Report)), Report())
    return [item for item in done if not isinstance(item, Report)], gaps


def _one_variant(versions: Sequence[Version]) -> Iterator[Build]:
    """Newest first: the build that a solver prefers, then the likest build of each version.

    Only build strings are compared, so that no package is downloaded to choose it.
    """
    chosen = max(versions[-1].builds, key=lambda build: build.record)
    for version in reversed(versions):
        label = chosen.label
        chosen = min(reversed(version.builds), key=lambda build: len(build.label ^ label))
        yield chosen


def _side(build: Build, solver: Solver) -> Side:
    """A package of headers, such as zlib, stands for the library that it exports: libzlib."""
    exports = exports_of(build.record)
    names = {spec_name(spec) for kind in KINDS for spec in exports.get(kind, ())}
    for spec in () if build.name in names else build.record.depends:
        if spec_name(spec) in names:
            found = [r for r in solver.search(spec_name(spec)) if match_spec(spec).matches(r)]
            if same := [record for record in found if record.version == build.record.version]:
                return Side(Build(same[-1]), (build,))
    return Side(build)
