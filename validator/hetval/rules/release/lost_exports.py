"""`package-regression` in `run_exports`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hetval.groups import distinct, group
from hetval.model.release import Repackaging, RunExport
from hetval.model.report import Finding, Severity
from hetval.rules.release.package_regression import PACKAGE_REGRESSION

# The kinds that do all that a kind does.
_AT_LEAST = {
    "weak": ("weak", "strong"),
    "weak_constrains": ("weak_constrains", "strong_constrains", "weak", "strong"),
    "strong_constrains": ("strong_constrains", "strong"),
}
_RESTORE = "Put the entry back in this output's `run_exports`, under the same kind."


class _Loss(NamedTuple):
    severity: Severity
    what: str
    fix: str


def check(step: Repackaging) -> Iterator[Finding]:
    """One finding for each way in which entries were lost or loosened."""
    for loss, entries in group(step.old.exports, lambda entry: _loss(entry, step)).items():
        if loss:
            names = distinct(entry.name for entry in entries)
            now = [entry for entry in step.new.exports if entry.name in names]
            sides = (step.old.version, entries), ("this build", now)
            yield PACKAGE_REGRESSION.finding(
                step.new.name,
                f"Its `run_exports` {loss.what}.",
                evidence=[f"{who} exports `{e.spec}` ({e.kind})" for who, es in sides for e in es],
                fix=loss.fix,
                severity=loss.severity,
                names=names,
            )


def _loss(old: RunExport, step: Repackaging) -> _Loss | None:
    named = [entry for entry in step.new.exports if entry.name == old.name]
    if not named:
        return _absence(old, step)
    heirs = [entry for entry in named if entry.kind in _AT_LEAST.get(old.kind, (old.kind,))]
    if not heirs:
        return _Loss("error", f"lost the kind `{old.kind}`", _RESTORE)
    if not old.shuts_out and all(heir.shuts_out for heir in heirs):
        fix = "Write the entry in `run_exports` with `pin_subpackage`, which follows the version."
        return _Loss("error", "excludes this very build, so consumers can't have it", fix)
    if all(_lost_build_pin(old, heir, step) for heir in heirs):
        return _Loss(
            # What was built against a serial build usually works with a parallel one.
            "warning" if "nompi" in old.build or "*" not in old.build else "error",
            "lost a build-string pin, so consumers may be installed with another variant",
            "End the entry in `run_exports` with its build string again, as in "
            f"`{old.name} ... {old.build}`.",
        )
    if old.capped and not any(heir.capped for heir in heirs):
        fix = "Write the entry in `run_exports` with `pin_subpackage` and an upper bound."
        return _Loss("warning", "lost an upper bound, so consumers admit any later release", fix)
    return None


def _absence(old: RunExport, step: Repackaging) -> _Loss | None:
    """Why it matters that no entry has this name any more."""
    before = {(one.name, e.name) for one in (step.old, *step.old_outputs) for e in one.exports}
    for other in step.new_outputs:
        if (other.name, old.name) not in before and any(e.name == old.name for e in other.exports):
            fix = f"Recipes that have {step.new.name} in `host:` must now name {other.name}."
            return _Loss("warning", f"moved to {other.name}", fix)
    if not step.new.exports:
        return _Loss("error", "is gone, so what is built against it won't depend on it", _RESTORE)
    added = {entry.name for entry in step.new.exports} - {e.name for e in step.old.exports}
    if added & {one.name for one in step.brought}:  # a library was split off, or renamed
        fix = f"See that {', '.join(sorted(added))} gives consumers all that they need."
        return _Loss("warning", "names another package than before", fix)
    dropped = old.name in step.old.depends - step.new.depends
    return _Loss("warning" if dropped else "error", "lost an entry", _RESTORE)


def _lost_build_pin(old: RunExport, new: RunExport, step: Repackaging) -> bool:
    """The pin is gone, or no longer holds a word that the build string still has."""
    before, after = (set(re.split(r"[_*]", entry.build)) for entry in (old, new))
    return bool(("*" in old.build and not new.build) or (before - after) & step.new.words)
