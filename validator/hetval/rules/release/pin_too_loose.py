"""`pin-too-loose`: a version range admits a release that doesn't work."""

from collections.abc import Iterator
from dataclasses import replace

from hetval.model.release import Advice, Release, Succession
from hetval.model.report import NOWHERE, Finding, Severity
from hetval.model.rule import Rule, waiver_for
from hetval.rules.release.version_bump import (
    bumped,
    numbers,
    pinned_parts,
    promised_parts,
    version_for_break,
)

PIN_TOO_LOOSE = Rule(
    "pin-too-loose",
    "release",
    "`run_exports` or a dependency's range admits a version that doesn't work",
    "A package's `run_exports` becomes a dependency of everything built against it. If that "
    "range admits a release or a variant with another ABI, the solver installs the two together "
    "and the program fails when it loads or runs. With `--lower-bounds`, the oldest versions "
    "that a package's own dependencies admit are installed, and its symbols are resolved there. "
    "Spack holds dependants by hash, so there the error is a `can_splice` that admits another "
    "ABI; a `depends_on` that admits a break which its package was not built with is a warning.",
    "Tighten `run_exports`, or give the breaking release a version outside the published range. "
    "For a dependency, raise its lower bound to the version that the finding names. "
    "With Spack, narrow the `can_splice` or the `depends_on`.",
)


def is_exact(release: Release) -> bool:
    """Whether its pin names its very build."""
    return any(pin.replace("=", " ").split()[2:] == [release.build] for pin in release.pins)


def held_parts(release: Release) -> int:
    """How many leading numbers its pin holds; 0 if it has no upper bound."""
    version = release.version
    places = range(1, len(numbers(version)) + 1)
    return max(
        (n for n in places if not release.admits(bumped(version, n), release.build)), default=0
    )


def setting(release: Release, advice: Advice) -> str:
    """The advice as a clause. It is about one entry, so that the others stay."""
    if release.pins:
        return f"make the pin in `run_exports` `{advice.entry}`"
    return f"add `{advice.entry}` to `run_exports`"


def _pin(release: Release, version: str) -> Advice:
    """The pin for a release of that version: what it promises, and no looser than it is now."""
    parts = max(pinned_parts(version), held_parts(release))
    return release.repinned(0 if is_exact(release) else parts)


def check(step: Succession) -> Iterator[Finding]:
    """After a break, neither release's pin may admit the other."""
    old, new = step.old, step.new
    if not step.breaking:
        return
    advice = _pin(new, new.version)
    place = (
        step.recipe._replace(line=advice.line or step.recipe.line) if step.recipe.file else NOWHERE
    )
    later = bumped(new.version, promised_parts(new.version) or 1)
    tighten = setting(new, advice)

    def finding(release: Release, message: str, fix: str, severity: Severity) -> Finding:
        evidence = [f"{release.version} exports `{pin}`" for pin in release.pins]
        found = PIN_TOO_LOOSE.finding(
            new.package, message, evidence=evidence, fix=fix, severity=severity, place=place
        )
        return replace(found, parts=step.broken())

    if old.pins and old.admits(new.version, new.build):
        message = f"Packages built against {old.version} admit {new.version}, which breaks them."
        version = version_for_break(old)
        if old.admits(version, new.build):
            fix = (
                f"No version is outside the published pin. Cap those packages at <{new.version} "
                f"with a repodata patch, {tighten}, and waive this finding: "
                f"`{waiver_for(PIN_TOO_LOOSE.name, new.package, parts=step.broken())}`"
            )
        else:
            line = _pin(new, version).entry
            fix = f"Release it as {version}, outside that pin, with `{line}` in `run_exports`."
        yield finding(old, message, fix, "error")
    elif new.pins and new.admits(old.version, old.build):
        message = (
            f"Packages built against {new.version} admit {old.version}, which has another ABI."
        )
        yield finding(new, message, f"Give the pin a lower bound: {tighten}.", "error")
    elif new.pins and new.admits(later, new.build):
        message = f"The pin of {new.version} admits {later}, which is free to break the ABI again."
        yield finding(new, message, f"Before publishing, {tighten}.", "warning")
    elif not (old.pins and new.pins):
        bare = old if new.pins else new
        message = f"The ABI broke, and {bare.version} has no `run_exports` to keep consumers apart."
        fix = f"Check what depends on {new.package}" + ("." if new.pins else f", and {tighten}.")
        yield finding(bare, message, fix, "warning")
