"""Whether a release needs newer versions of other libraries than the one before."""

import re
from collections.abc import Sequence

from hetval.analysis.floors import promises
from hetval.analysis.loading.specs import dotted
from hetval.model.abi import Library, Snapshot


def raised_floors(old: Library, new: Library, release: Snapshot) -> list[str]:
    """Each family's step, unless the package's own bounds already give the newer version."""
    before, after = _floors(old.versions_needed), _floors(new.versions_needed)
    steps = [
        (f"{family}_{dotted(before[family])}", f"{family}_{dotted(number)}")
        for family, number in after.items()
        if number > before.get(family, number)
    ]
    return [f"{was} -> {now}" for was, now in steps if not promises(release.depends, now)]


def _floors(versions: Sequence[str]) -> dict[str, tuple[int, ...]]:
    """The newest version in each family, such as GLIBC."""
    floors: dict[str, tuple[int, ...]] = {}
    for version in versions:
        if match := re.fullmatch(r"(.+?)_(\d{1,9}(?:\.\d{1,9})*)", version):
            number = tuple(map(int, match[2].split(".")))
            floors[match[1]] = max(number, floors.get(match[1], ()))
    return floors
