"""A plugin lacks what only some of its users install."""

import re

from hetval.analysis.loading import roles
from hetval.analysis.loading.plugins import Plugins
from hetval.analysis.loading.specs import spec_name
from hetval.knowledge import system
from hetval.knowledge.providers import library_stem
from hetval.model.binary import Binary
from hetval.model.report import Basis
from hetval.model.rule import Excuse
from hetval.model.target import Package

OPTIONAL_PLUGIN = Excuse(
    "optional-plugin",
    "A plugin that is opened on demand lacks a library that its package lists as optional, which "
    "is proof and leaves a note; or one for a GPU or an interconnect that nothing promised, which "
    "remains a warning, as does whatever else it lacks. It may also load such a library "
    "undeclared, or use CUDA in a CPU variant. In a wheel it is a warning for a library or a "
    "program that lacks one, and that nothing there links or names.",
    risk="what looks like an optional plugin uses a library that its package doesn't declare",
    fix="Declare the library, as a dependency or as optional.",
)


def may_lack(plugins: Plugins, plugin: Binary, needed: str) -> Basis | None:
    """On what basis it is opened on demand, and this library is one that it can do without."""
    scene, owner = plugins.scene, plugins.scene.owner(plugin)
    if scene.target.packager.for_python:  # `spare_file` judges those
        return None
    if plugin.kind != "library" or not plugins.serves_only_plugins(plugin):
        return None
    is_listed = _is_listed(owner, needed)
    if roles.is_python_extension(plugin):
        return "proof" if is_listed else None
    promised = scene.target.claims.cuda or (owner and owner.claims.cuda) or "none"
    is_for_hardware = system.is_for_hardware(needed, cuda_too=promised == "none")
    if not (is_listed or is_for_hardware or system.is_driver(needed)):
        return None
    openers = (opener for opener in plugins.openers_with(plugin) if opener is not plugin)
    if plugins.is_private(plugin):
        return "proof" if is_listed else "guess" if any(openers) else None
    if any(roles.names(opener, plugin) for opener in openers):
        return "proof" if is_listed else "guess"
    return None


def _is_listed(package: Package | None, needed: str) -> bool:
    names = [spec_name(spec) for spec in (package.constrains if package else ())]
    if "cuda-version" in names and system.is_of_cuda(needed):  # which bounds the whole toolkit
        return True
    extras = (re.sub(r"^(lib|cuda-)", "", name) for name in names)
    return any(
        len(extra) > 2 and library_stem(needed).lower().startswith(extra) for extra in extras
    )
