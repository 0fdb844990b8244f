"""`external-drift`: the site has changed what a package was built with."""

from collections.abc import Iterator

from hetval.model.report import Finding, Unchecked
from hetval.model.rule import Rule
from hetval.model.scene import Scene
from hetval.model.target import External

EXTERNAL_DRIFT = Rule(
    "external-drift",
    "package",
    "An external is no longer what the spec recorded",
    "Spack records an external, such as the system's MPI, CUDA or compiler, by its path and "
    "version, and does not notice when that is upgraded or removed. The spec then runs with "
    "something that it was not built with, and new builds link against it under the old version's "
    "name. It is a warning: what does fail to load has its own error. Versions are compared as "
    "far as both go, and a later glibc is accepted. An external whose files state no version is "
    "listed as unchecked.",
    "Record the external's present version and rebuild what depends on it, or restore the old one.",
)


def check(scene: Scene) -> Iterator[Finding | Unchecked]:
    """Look at those that it needs at run time, and at its compilers."""
    for external in scene.target.externals:
        if external.has_drifted:
            yield _finding(scene, external)
        elif not external.found:
            why = "no file of this external is known to state its version"
            yield Unchecked(external.spec, EXTERNAL_DRIFT.name, why)
    for package in scene.target.packages:
        if package.is_absent:
            why = "this dependency is not installed, or is in a store that no record leads to"
            yield Unchecked(package.spec, "its files", why)


def _finding(scene: Scene, external: External) -> Finding:
    recorded = f"the external {external.name} was recorded as {external.version}"
    if external.is_gone:
        message, evidence = f"{recorded}, and is gone", f"{external.witness} does not exist"
    else:
        message = f"{recorded}, and is now {external.found}"
        evidence = f"{external.witness} says {external.found}"
    return EXTERNAL_DRIFT.finding(
        external.spec,
        message,
        evidence=[evidence],
        fix=scene.target.packager.say("re-record", package=external.name, spec=external.spec),
        severity="warning",
        names=[external.name],
    )
