"""Whether a release needs more libraries, or newer versions of them, than the one before."""

import re
from collections.abc import Sequence

from hetval.analysis.floors import bound_on, promises
from hetval.analysis.loading.specs import dotted
from hetval.model.abi import Library, Snapshot


def new_needs(old: Library, new: Library, release: Snapshot) -> list[str]:
    """The libraries that it newly needs, other than its release's."""
    added = (name for name in new.needed if name not in old.needed)
    return [name for name in added if name not in release.library_names]


def raised_floors(old: Library, new: Library, release: Snapshot) -> list[str]:
    """Each family's step, unless the package's own bounds already give the newer version."""
    before, after = _floors(old.versions_needed), _floors(new.versions_needed)
    return [
        f"{family}_{dotted(before[family])} -> {family}_{dotted(number)}"
        for family, number in after.items()
        if number > before.get(family, number) and not _is_given(family, number, release.depends)
    ]


def _is_given(family: str, number: tuple[int, ...], depends: Sequence[str]) -> bool:
    """A family that is named after a dependency, as `OPENSSL` is, counts in its releases."""
    bound = bound_on([family.lower()], depends)
    by_name = bound[:1] == number[:1] and number <= (*bound, 0, 0)
    return by_name or promises(depends, f"{family}_{dotted(number)}")


def _floors(versions: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """The newest version in each family, such as GLIBC."""
    floors: dict[str, tuple[int, ...]] = {}
    for version in versions:
        if match := re.fullmatch(r"(.+?)_(\d{1,9}(?:\.\d{1,9})*)", version):
            number = tuple(map(int, match[2].split(".")))
            floors[match[1]] = max(number, floors.get(match[1], ()))
    return floors
