"""`package-regression` for a dependency that was optional."""

import re
from collections.abc import Iterator

from hetval.groups import distinct, group
from hetval.knowledge.system import is_driver, is_glibc
from hetval.model.release import Linkage, Repackaging
from hetval.model.report import Finding
from hetval.rules.release.lost_files import unversioned
from hetval.rules.release.package_regression import PACKAGE_REGRESSION

_DRIVER_PACKAGE = "__cuda"


def check(step: Repackaging) -> Iterator[Finding]:
    """Needing the driver fails on machines without one. Other needs only weigh on the user."""
    old, new = step.old, step.new
    added = new.depends - old.depends
    linked = list(_newly_linked(step))
    driver = [(name, why) for name, why in linked if is_driver(name)]
    others = [(name, why) for name, why in linked if not is_driver(name)]
    if _DRIVER_PACKAGE in added:
        driver.append((_DRIVER_PACKAGE, f"it now depends on {_DRIVER_PACKAGE}"))
    promoted = sorted(name for name in added & old.constrains if not name.startswith("__"))
    others += [(name, f"{name} was only constrained, and is now in `run:`") for name in promoted]
    if driver and _DRIVER_PACKAGE not in old.depends:
        served = step.has_cpu_variant and _DRIVER_PACKAGE in new.depends
        yield PACKAGE_REGRESSION.finding(
            new.name,
            f"It now needs the GPU driver, which {old.version} did without.",
            evidence=[why for _, why in driver],
            fix="Open the driver with dlopen or from a plugin, and keep `__cuda` out of `run:`; "
            "or offer a variant without CUDA beside one that depends on `__cuda`.",
            severity="warning" if served else "error",
            names=distinct(name for name, _ in driver),
        )
    if others:
        yield PACKAGE_REGRESSION.finding(
            new.name,
            f"It now requires what was optional in {old.version}.",
            evidence=[why for _, why in others],
            fix="Restore the build option that loads it on demand, and list it in "
            "`run_constrained` (`run_constraints` in recipe.yaml) rather than `run:`.",
            severity="warning",
            names=distinct(name for name, _ in others),
        )


def _newly_linked(step: Repackaging) -> Iterator[tuple[str, str]]:
    """Each library that a binary did without and now needs, with a line that says so."""
    earlier = group(step.old_binaries, _role)
    own = {_stem(path) for path in step.new.files}
    for path, new in step.new_binaries.items():
        twins = [path] if path in step.old_binaries else earlier.get(_role(path), [])
        olds = [step.old_binaries[twin] for twin in twins]
        known = own | {_stem(name) for old in olds for name in old.needed}
        for name in new.needed if olds else ():
            if _stem(name) not in known and (how := _was_optional(name, olds[0], new, step)):
                yield name, f"{path} now links {name}, {how}"


def _was_optional(name: str, old: Linkage, new: Linkage, step: Repackaging) -> str:
    stem = _stem(name)
    if is_glibc(name):
        return ""
    if stem in map(_stem, old.optional):
        return "which it opened on demand"
    if {stem, stem.removeprefix("lib")} & (step.old.constrains - step.old.depends):
        return "whose package was only constrained"
    if hardened := sorted(set(old.weak) - set(new.weak)):
        return f"and its reference to {hardened[0]} was weak"
    return "which comes with the driver" if is_driver(name) else ""


def _stem(library: str) -> str:
    return library.rpartition("/")[2].partition(".")[0]


def _role(path: str) -> str:
    """What a binary's path keeps from one release to the next."""
    return unversioned(re.sub(r"\.so\.[\d.]+$", ".so", path))
