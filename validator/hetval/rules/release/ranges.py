"""`pin-too-loose` where dependants are held by hash, and ranges decide only the next build."""

from collections.abc import Sequence
from dataclasses import replace

from hetval.model.release import Succession, doubts
from hetval.model.report import Finding, Place
from hetval.rules.release.pin_too_loose import PIN_TOO_LOOSE
from hetval.rules.release.version_bump import pinned_parts


def series(version: str, parts: int) -> str:
    """The range that holds this many leading numbers; for 0, just this version."""
    return ".".join(version.split(".")[:parts]) if parts else f"={version}"


def is_proven_alike(step: Succession) -> bool:
    """Whether every library's types were compared, and nothing was in doubt or left out."""
    kept = [library for library in step.libraries if library.old]
    typed = bool(kept) and all(library.compared == "types" for library in kept)
    return typed and not (step.breaking or doubts(step.comparison) or step.comparison.unchecked)


def splice_line(package: str, old: Sequence[str], new: str) -> str:
    """The directive that lets `new` stand in for just these versions."""
    older = ",".join(f"={version}" for version in old)
    return f'can_splice("{package}@{older}", when="@={new}", match_variants="*")'


def unsound_splice(step: Succession, directive: str, place: Place, *, certain: bool) -> Finding:
    """The directive lets the step's new side stand in for its old one, which it breaks.

    With no file to point at, it is from a build's copy of the recipe. Spack's hash leaves such
    lines out, so the repository may have dropped it since.
    """
    old, new = step.old, step.new
    breaks, certain = step.comparison.errors, certain and bool(place.file)
    directive += "" if place.file else ", in the build's own copy of package.py"
    finding = PIN_TOO_LOOSE.finding(
        new.package,
        f"`can_splice` {'lets' if certain else 'may let'} {new.version} stand in for "
        f"{old.version}, whose dependants it breaks.",
        evidence=[directive, *(f"{item.subject}: {item.message}" for item in breaks[:3])],
        fix=f"In package.py, narrow that `can_splice` so that its first argument leaves out "
        f"{old.version} when it is @={new.version}, or remove it.",
        severity="error" if certain else "warning",
        place=place,
    )
    return replace(finding, parts=step.broken())


def untried_dependant(step: Succession, name: str, directive: str, place: Place) -> Finding:
    """A published package was built against the old side, and its recipe admits the new one."""
    old, new = step.old, step.new
    widths = range(pinned_parts(old.version), old.version.count(".") + 2)
    parts = next((n for n in widths if series(old.version, n) != series(new.version, n)), 0)
    held = f"{old.package}@{series(old.version, parts)}"
    finding = PIN_TOO_LOOSE.finding(
        new.package,
        f"{name} was built against {old.version}, and its recipe admits {new.version}, which has "
        "another ABI and was not built with it.",
        evidence=[directive],
        fix=f"Add {name} to spack.yaml's specs to try it. Until then, in its package.py, have "
        f'`depends_on("{held}")` or `conflicts("^{new.package}@{new.version}:")`.',
        severity="warning",
        place=place,
    )
    return replace(finding, parts=step.broken())
