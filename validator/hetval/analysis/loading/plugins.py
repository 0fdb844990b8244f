"""Which libraries are plugins, and which of those may fail to load without harm."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from hetval.analysis.loading import roles
from hetval.analysis.loading.specs import spec_name
from hetval.knowledge.providers import library_stem
from hetval.knowledge.system import is_for_hardware
from hetval.model.binary import Binary
from hetval.model.scene import Scene


class Plugins:
    """The plugins of one scene."""

    def __init__(self, scene: Scene):
        self._scene = scene

    def is_private(self, library: Binary) -> bool:
        """Whether it is a plugin, or is there only for plugins that ship with it."""
        if roles.is_private(library, self._scene.target):
            return True
        return bool(self._tops[library]) and self._serves_only_plugins(library)

    def may_lack(self, plugin: Binary, needed: str) -> bool:
        """Whether it is opened on demand, and lacks what only some of its users install.

        That is a library for hardware that nothing promised, or one that is listed as optional.
        """
        scene, owner = self._scene, self._scene.owner(plugin)
        if plugin.kind != "library" or not self._serves_only_plugins(plugin):
            return False
        stem = library_stem(needed).lower()
        specs = owner.constrains if owner else ()
        extras = (re.sub(r"^(lib|cuda-)", "", spec_name(spec)) for spec in specs)
        listed = any(len(extra) > 2 and stem.startswith(extra) for extra in extras)
        if roles.is_python_extension(plugin):
            return listed
        promised = scene.target.claims.cuda or (owner and owner.claims.cuda) or "none"
        if not listed and not is_for_hardware(needed, cuda_too=promised == "none"):
            return False
        openers = (b for b in self._openers if b is not plugin and roles.related(scene, b, plugin))
        if self.is_private(plugin):
            return listed or any(openers)
        return any(roles.names(opener, plugin) for opener in openers)

    def may_be_opened_first(self, library: Binary, plugin: Binary) -> bool:
        """Whether nothing links either, and they lie in a private folder with one host.

        That host lies there too, or both link it.
        """
        folder = plugin.path.parent
        if library.path.parent != folder or self._tops[library] or self._tops[plugin]:
            return False
        if not roles.is_private(library, self._scene.target) or roles.is_python_extension(plugin):
            return False
        linked = set(library.needed) & set(plugin.needed)
        return any(
            (host.path.parent == folder and self._tops[host]) or host.soname in linked
            for host in self._openers
            if host not in (library, plugin) and self._one_release(host, plugin)
        )

    def _one_release(self, one: Binary, other: Binary) -> bool:
        """Whether they ship together, or in what look like outputs of one recipe."""
        owner, others = self._scene.owner(one), self._scene.owner(other)
        if owner and others:
            return owner.version == others.version
        return roles.related(self._scene, one, other)

    def await_host(self, libraries: Iterable[Binary]) -> list[Binary]:
        """Those that nothing links and that have one entry point, as one program's plugins do."""
        by_entry = defaultdict(list)
        for library in libraries:
            is_module = not library.soname or roles.is_private(library, self._scene.target)
            if is_module and not self._tops[library] and not roles.is_python_extension(library):
                for symbol in library.exports:
                    if symbol.kind == "function" and not (symbol.weak or symbol.name[0] == "_"):
                        by_entry[self._scene.owner(library), symbol.name].append(library)
        families = (
            family
            for family in by_entry.values()
            if sum(roles.is_private(member, self._scene.target) for member in family) > 1
        )
        return list(dict.fromkeys(member for family in families for member in family))

    def _serves_only_plugins(self, library: Binary) -> bool:
        return all(
            top.kind == "library"
            and roles.is_private(top, self._scene.target)
            and not roles.is_python_extension(top)
            and roles.related(self._scene, top, library)
            for top in self._tops[library]
        )

    @cached_property
    def _tops(self) -> dict[Binary, list[Binary]]:
        """For each library, those that load it and that nothing loads in turn."""
        processes = self._scene.processes
        if len(processes) == 1:  # a file by itself is judged among its neighbours
            processes = (*processes, *self._scene.neighbours())
        needed = {binary for process in processes for binary in process.loaded[1:]}
        tops = defaultdict(list)
        for process in processes:
            for binary in process.loaded[1:] if process.root not in needed else ():
                tops[binary].append(process.root)
        return tops

    @cached_property
    def _openers(self) -> list[Binary]:
        processes = (*self._scene.processes, *self._scene.neighbours())
        return [process.root for process in processes if roles.opens_plugins(process.root)]
