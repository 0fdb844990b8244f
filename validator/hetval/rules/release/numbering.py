"""A version, build number or file name that keeps a build from its users."""

import re
from collections.abc import Sequence

from hetval.model.report import Finding
from hetval.rules.matrix.filename_collision import FILENAME_COLLISION
from hetval.rules.release.package_regression import PACKAGE_REGRESSION
from hetval.rules.release.version_bump import numbers


def lower_version(package: str, version: str, later: Sequence[str], rebuild: bool) -> Finding:
    """`later` are published, oldest first. A `rebuild` is of a version that is published too."""
    series = re.findall(r"\d+", re.split(r"[^\d.]", version.rpartition("!")[2])[0])[:-1][:2]
    finals = (other for other in later if re.fullmatch(r"[\d.]+", other))
    ahead = [v for v in finals if numbers(v)[: len(series)] == tuple(map(int, series))]
    if ahead and not rebuild:
        return PACKAGE_REGRESSION.finding(
            package,
            f"Its version went down from {ahead[-1]} to {version}, which no solver will prefer.",
            fix=f"Give it a `version:` above {ahead[-1]}.",
            names=["version"],
        )
    return PACKAGE_REGRESSION.finding(
        package,
        f"Its version, {version}, is lower than the channel's {later[-1]}.",
        fix=f"Unless this is a fix to an older series, give it a `version:` above {later[-1]}.",
        severity="warning",
        names=["version"],
    )


def lower_build_number(package: str, old: int, new: int, old_file: str) -> Finding:
    """The variant has a published build of this version with the number `old`."""
    return PACKAGE_REGRESSION.finding(
        package,
        f"Its build number went down from {old} to {new}, so solvers will keep the published one.",
        evidence=[f"published: {old_file}"],
        fix=f"Make this variant's `build: number:` {old + 1}, counting any offset that it adds.",
        names=["build-number"],
    )


def name_taken(package: str, file: str, free_number: int) -> Finding:
    """A warning, since a change that needs no release rebuilds the name and uploads nothing."""
    return FILENAME_COLLISION.finding(
        package,
        "The channel already has this file name with other bytes, so this build won't be published",
        evidence=[file],
        fix=f"To release it, raise the build number: make `build: number:` {free_number}.",
        severity="warning",
    )
