"""Which release of a runtime first has a symbol version, and which conda packages stand for it.

Sources: "ABI Policy and Guidelines" in the libstdc++ manual, conda-forge's runtimes, and glibc's
NEWS.
"""

import functools
import re
from collections.abc import Iterable
from typing import NamedTuple

Release = tuple[int, ...]

# The last number of a version, and the GCC release that added it. Older ones are in every package.
# GLIBCXX_3.4.32 came with 13.2, but every package named libstdcxx has it from 13 on.
_GLIBCXX = {
    21: (5,),
    22: (6,),
    23: (7,),
    24: (7, 2),
    25: (8,),
    26: (9,),
    27: (9, 2),
    28: (9, 3),
    29: (11,),
    30: (12,),
    31: (13,),
    33: (14,),
    34: (15,),
    35: (16,),
    36: (16, 2),
}
_CXXABI = {9: (5,), 10: (6,), 11: (7,), 12: (9,), 13: (11,), 14: (13,), 15: (14,), 17: (16,)}
_GLIBC_FEATURES = {"GLIBC_ABI_DT_RELR": (2, 36)}

LIBSTDCXX = "libstdc++.so.6"
RUNTIMES = (LIBSTDCXX, "libgcc_s.so.1", "libgfortran.so.5", "libgomp.so.1")

# What conda-forge assumes of a package that states no `__glibc`.
OLDEST_GLIBC = (2, 17)


class Floor(NamedTuple):
    """The oldest release that will do."""

    packages: tuple[str, ...]  # a bound on any of these gives it; the first is today's name
    release: Release


@functools.cache
def floor_of(library: str, version: str) -> Floor | None:
    """The floor that needing `version` of `library` sets, if we know it."""
    if version in _GLIBC_FEATURES:
        return Floor(("__glibc",), _GLIBC_FEATURES[version])
    match = re.fullmatch(r"([A-Z]+)_(\d{1,6}(?:\.\d{1,6})*)", version)
    if not match:
        return None
    family, numbers = match[1], tuple(map(int, match[2].split(".")))
    if family == "GLIBC" and not library.startswith("libgcc_s"):
        return Floor(("__glibc",), numbers[:2])
    if family in ("GLIBCXX", "CXXABI") and len(numbers) == 3:
        table = _GLIBCXX if family == "GLIBCXX" else _CXXABI
        release = max((gcc for first, gcc in table.items() if first <= numbers[2]), default=(4,))
        return Floor(("libstdcxx", "libstdcxx-ng"), release)
    if family == "GCC" and library.startswith("libgcc_s"):
        return Floor(("libgcc", "libgcc-ng"), numbers[:1])
    if family == "GFORTRAN":
        return Floor(("libgfortran5", "libgfortran", "libgfortran-ng"), numbers[:2])
    return None


def split_version(version: str) -> tuple[str, Release]:
    """`GLIBCXX` and (3, 4, 25). One without a number, such as CXXABI_FLOAT128, is all family."""
    match = re.fullmatch(r"(.+)_(\d{1,6}(?:\.\d{1,6})*)", version)
    return (match[1], tuple(map(int, match[2].split(".")))) if match else (version, ())


def newest_of_each(versions: Iterable[str]) -> tuple[str, ...]:
    """The last version of each family."""
    numbered = sorted((split_version(version), version) for version in versions)
    return tuple({family: version for (family, release), version in numbered if release}.values())


def libstdcxx_of_gcc(gcc: Release) -> tuple[str, ...]:
    """The newest versions in a GCC's libstdc++. A bare major stands for its last release."""
    release, newest = (*gcc, 99), []
    for start, table, before_5 in ("CXXABI_1.3", _CXXABI, 8), ("GLIBCXX_3.4", _GLIBCXX, 20):
        later = [number for number, first in table.items() if first > release]
        last = min(later) - 1 if later else max(table)
        newest.append(f"{start}.{last if release >= (4, 9) else before_5 - 1}")
    return tuple(newest)
