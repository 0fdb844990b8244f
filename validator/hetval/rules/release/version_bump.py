"""`version-bump`: the version number promises more than the ABI keeps."""

import re
from collections.abc import Iterator
from dataclasses import replace

from hetval.model.release import Release, Succession
from hetval.model.report import Finding, Place
from hetval.model.rule import Rule

VERSION_BUMP = Rule(
    "version-bump",
    "release",
    "The version number promises more than the ABI keeps",
    "From 1.0 on, a break needs a new major version. In 0.x it needs a new minor version, and in "
    "0.0.x any new one. A version that is not one to three plain numbers, such as 2.0.0rc1, "
    "1.2.3.4 or a date, promises only that builds of that same version are alike; there the "
    "`run_exports` pin decides. Dropping a GPU architecture counts as a break.",
    "Release under the version that the finding names, or undo the break.",
)
_FIRST_YEAR = 1000


def promised_parts(version: str) -> int | None:
    """How many leading numbers stay the same while the ABI does; `None` if it is not semver."""
    import semver

    try:
        parsed = semver.Version.parse(version, optional_minor_and_patch=True)
    except ValueError:
        return None
    if parsed.major >= _FIRST_YEAR or parsed.build:
        return None
    return 1 if parsed.major else 2 if parsed.minor else 3


def numbers(version: str) -> tuple[int, ...]:
    """A version's leading numbers, at least three: (2, 1, 0) for `2.1rc1`."""
    leading = re.match(r"\d+(\.\d+)*", version.rpartition("!")[2])
    found = tuple(map(int, leading[0].split("."))) if leading else ()
    return found + (0,) * (3 - len(found))


def bumped(version: str, parts: int) -> str:
    """The next version that differs within its first `parts` numbers."""
    old = numbers(version)
    new = (*old[: parts - 1], old[parts - 1] + 1, *(0,) * len(old))
    epoch, mark, _ = version.rpartition("!")
    return epoch + mark + ".".join(map(str, new[: max(parts, version.count(".") + 1)]))


def pinned_parts(version: str) -> int:
    """How many leading numbers a pin must hold: all of them where the version promises nothing."""
    return promised_parts(version) or min(version.count(".") + 1, len(numbers(version)))


def version_for_break(old: Release) -> str:
    """The next version that may break: by semver, and outside the published pin if any is."""
    choices = [bumped(old.version, parts) for parts in range(pinned_parts(old.version), 0, -1)]
    return next((version for version in choices if not old.admits(version, old.build)), choices[0])


def check(step: Succession) -> Iterator[Finding]:
    """Judge the new version number."""
    old, new = step.old, step.new
    parts = promised_parts(old.version)
    if old.version == new.version:
        message = f"{new.version} is published, and this build of it has another ABI."
    elif parts and "!" not in new.version:
        if numbers(old.version)[:parts] != numbers(new.version)[:parts]:
            return
        message = (
            f"{new.version} breaks the ABI of {old.version}, which its number promises to keep."
        )
    else:
        return
    if step.breaking:
        fix = f"Release it as {version_for_break(old)}, or undo the break."
        finding = VERSION_BUMP.finding(new.package, message, fix=fix, place=Place(step.recipe.file))
        yield replace(finding, parts=step.broken())
