"""The releases of glibc and the compilers' runtimes that a package's dependencies promise."""

from collections.abc import Collection, Iterable

from hetval.analysis.loading.specs import lower_bound, spec_name
from hetval.knowledge.symbol_versions import OLDEST_GLIBC, Release, floor_of


def bound_on(names: Collection[str], specs: Iterable[str]) -> Release:
    """The highest lower bound that these specs put on any of those packages."""
    return max((lower_bound(spec) for spec in specs if spec_name(spec) in names), default=())


def promises(specs: Collection[str], version: str) -> bool:
    """Whether a conda package with these dependencies always has a symbol version."""
    floor = floor_of("libgcc_s" if version.startswith("GCC_") else "", version)
    if not floor or not specs:
        return False
    usual = OLDEST_GLIBC if floor.packages[0] == "__glibc" else ()
    return floor.release <= (bound_on(floor.packages, specs) or usual)
