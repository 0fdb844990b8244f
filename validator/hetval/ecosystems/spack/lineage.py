"""Which of a package's other builds one follows. Each has its own hash, so it goes by likeness."""

from collections.abc import Iterable, Sequence, Set
from typing import Any, NamedTuple

from hetval.ecosystems.spack.builds import Build
from hetval.ecosystems.spack.solution import axes_of, options_of
from hetval.model.variant import Variant


class Predecessor(NamedTuple):
    """The build to compare with."""

    build: Build
    same_variant: bool  # or else only the likest that there is


def predecessor(new: Build, others: Iterable[Build], telling: Set[str]) -> Predecessor | None:
    """Its variant's last build; for a new variant, the likest build of the last version.

    The `telling` options tell variants apart. Any other may have moved between two releases.
    """
    version = new.age[0]
    alike = [old for old in comparable(new, others) if old.age[0] <= version]
    earlier = [old for old in alike if old.age[0] < version]
    same = [old for old in earlier if not telling & _differing(old, new)]
    # In one version, a build with another switch is a sibling from another job.
    switches = {key for key, value in new.node["parameters"].items() if isinstance(value, bool)}
    rebuilt = [old for old in alike if old.age[0] == version]
    rebuilt = [old for old in rebuilt if not (switches | telling) & _differing(old, new)]
    if candidates := rebuilt + _newest(same):
        return Predecessor(likest(new, candidates), True)
    return Predecessor(likest(new, _newest(earlier)), False) if earlier else None


def comparable(new: Build, others: Iterable[Build]) -> list[Build]:
    """Those for the same processors, with the same compiler, MPI and CUDA major."""
    return [old for old in others if old.hash != new.hash and _kind(old) == _kind(new)]


def likest(new: Build, candidates: Iterable[Build]) -> Build:
    """By options, then the newest version, by what it is built with, and the last published."""

    def likeness(old: Build) -> tuple[object, ...]:
        unlike = len(_surroundings(old) ^ _surroundings(new))
        return -len(_differing(old, new)), old.age[0], -unlike, old.age[1], old.hash

    return max(candidates, key=likeness)


def telling_options(variant: Variant, matrix: Sequence[Variant]) -> set[str]:
    """Those that differ among its like in the matrix; without one, all that its spec gives."""

    def cell(one: Variant) -> tuple[str, ...]:
        return one.package, one.cuda.partition(".")[0], one.compiler, one.mpi

    if not (listed := next((one for one in matrix if one.id == variant.id), None)):
        return set(variant.keys) - {"cuda_arch"}  # a shorter list is a loss, not a new variant
    kin = [one for one in matrix if cell(one) == cell(listed)]
    keys = {"cuda", *(key for one in kin for key in one.keys)}
    return {key for key in keys if len({one.value(key) for one in kin}) > 1}


def _newest(builds: Sequence[Build]) -> list[Build]:
    last = max((build.age[0] for build in builds), default=None)
    return [build for build in builds if build.age[0] == last]


def _differing(old: Build, new: Build) -> set[str]:
    """An option that only one of them has came or went with the recipe."""
    was, now = (options_of(b.spec) | {"cuda": axes_of(b.spec).cuda} for b in (old, new))
    return {key for key in was.keys() & now.keys() if was[key] != now[key]}


def _kind(build: Build) -> tuple[str, ...]:
    arch, (cuda, compiler, mpi) = build.node["arch"], axes_of(build.spec)
    return arch["platform"], _family(arch["target"]), cuda.partition(".")[0], compiler, mpi


def _family(target: Any) -> str:
    """Spack writes a generic target as its name, and any other with its features."""
    name, features = (
        (target, ()) if isinstance(target, str) else (target["name"], target["features"])
    )
    if "sse2" in features or name.startswith("x86_64"):
        return "x86_64"
    if "asimd" in features or name.startswith(("aarch64", "armv8", "armv9")):
        return "aarch64"
    return "ppc64le" if name.startswith(("power", "ppc64")) and name.endswith("le") else str(name)


def _surroundings(build: Build) -> set[str]:
    below = list(build.spec.nodes.values())[1:]
    return {str(build.node["arch"]), *(f"{node['name']}@{node['version']}" for node in below)}
