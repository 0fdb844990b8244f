"""Measure `hetval diff` on whole packages, with their headers and modules, on one core and two."""

from ci.benchmarks.diff import CONDA_PAIRS, conda_library
from ci.benchmarks.measure import HETVAL, best


def rows() -> list[dict[str, str]]:
    """Single runs, the compiler's time included."""
    found = []
    for old, new, pattern in list(CONDA_PAIRS.values())[:2]:
        prefixes = (conda_library(spec, pattern).parents[1] for spec in (old, new))
        command = [*HETVAL, "diff", *prefixes]
        one, two = best([["taskset", "-c", cores, *command] for cores in ("0", "0,1")], 1)
        found.append(
            {
                "Releases": f"{old} to {new}",
                "One core, wall seconds": f"{one.wall:.1f}",
                "Two cores, wall seconds": f"{two.wall:.1f}",
                "Their CPU seconds": f"{two.cpu:.1f}",
            }
        )
    return found
