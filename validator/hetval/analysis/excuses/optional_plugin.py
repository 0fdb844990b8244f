"""A plugin lacks what only some of its users install."""

import re

from hetval.analysis.loading import roles
from hetval.analysis.loading.plugins import Plugins
from hetval.analysis.loading.specs import spec_name
from hetval.knowledge import system
from hetval.knowledge.providers import library_stem
from hetval.model.binary import Binary
from hetval.model.rule import Excuse
from hetval.model.target import Package

OPTIONAL_PLUGIN = Excuse(
    "optional-plugin",
    "A plugin that is opened on demand lacks a library for a GPU or an interconnect that nothing "
    "promised, or one that its package lists as optional. It remains a note, and whatever else it "
    "lacks a warning. It may also load such a library undeclared, or use CUDA in a CPU variant.",
)


def may_lack(plugins: Plugins, plugin: Binary, needed: str) -> bool:
    """Whether it is opened on demand, and this library is one that it can do without."""
    scene, owner = plugins.scene, plugins.scene.owner(plugin)
    if plugin.kind != "library" or not plugins.serves_only_plugins(plugin):
        return False
    is_listed = _is_listed(owner, needed)
    if roles.is_python_extension(plugin):
        return is_listed
    promised = scene.target.claims.cuda or (owner and owner.claims.cuda) or "none"
    if not is_listed and not system.is_for_hardware(needed, cuda_too=promised == "none"):
        return False
    openers = (b for b in plugins.openers if b is not plugin and roles.related(scene, b, plugin))
    if plugins.is_private(plugin):
        return is_listed or any(openers)
    return any(roles.names(opener, plugin) for opener in openers)


def _is_listed(package: Package | None, needed: str) -> bool:
    specs = package.constrains if package else ()
    extras = (re.sub(r"^(lib|cuda-)", "", spec_name(spec)) for spec in specs)
    return any(
        len(extra) > 2 and library_stem(needed).lower().startswith(extra) for extra in extras
    )
