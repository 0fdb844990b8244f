"""Which libraries are plugins, and who could open one."""

from collections import defaultdict
from functools import cached_property

from hetval.analysis.loading import roles
from hetval.knowledge.providers import library_stem
from hetval.model.binary import Binary
from hetval.model.scene import Process, Scene


class Plugins:
    """The plugins of one scene."""

    def __init__(self, scene: Scene):
        self.scene = scene

    def is_private(self, library: Binary) -> bool:
        """Whether it is a plugin, or is there only for plugins that ship with it."""
        if roles.is_private(library, self.scene.target):
            return True
        return bool(self.tops[library]) and self.serves_only_plugins(library)

    def serves_only_plugins(self, library: Binary) -> bool:
        """Whether nothing but its own package's plugins loads it, if anything does."""
        return all(
            top.kind == "library"
            and roles.is_private(top, self.scene.target)
            and not roles.is_python_extension(top)
            and roles.related(self.scene, top, library)
            for top in self.tops[library]
        )

    def is_only_opened(self, library: Binary) -> bool:
        """Whether nothing here links it, and it is for no linker or has a host beside it."""
        if self.tops[library] or not roles.is_private(library, self.scene.target):
            return False
        if not library.path.name.startswith("lib") and roles.is_versioned(library):
            return False  # it is linked by its path
        is_linkable = library.path.name.startswith("lib")
        return not is_linkable or any(roles.related(self.scene, b, library) for b in self.openers)

    def is_offered(self, library: Binary) -> bool:
        """Whether a .pc file offers it for linking, wherever it lies."""
        if not library.path.name.startswith("lib"):
            return False
        flag = f"-l{library_stem(library.name)}"
        files = (file for file in self.scene.build_files if file.kind == "pkg-config")
        return any(flag in file.text.split() for file in files)

    def may_open(self, host: Process, plugin: Binary) -> bool:
        """Whether a process holds a caller of dlopen that ships with the plugin."""
        callers = host.members.intersection(self.openers)
        return any(roles.related(self.scene, caller, plugin) for caller in callers)

    @cached_property
    def tops(self) -> dict[Binary, list[Binary]]:
        """For each library, those that load it and that nothing loads in turn."""
        processes = self.scene.processes
        if len(processes) == 1:  # a file by itself is judged among its neighbours
            processes = (*processes, *self.scene.neighbours())
        needed = {binary for process in processes for binary in process.loaded[1:]}
        tops = defaultdict(list)
        for process in processes:
            for binary in process.loaded[1:] if process.root not in needed else ():
                tops[binary].append(process.root)
        return tops

    @cached_property
    def programs(self) -> list[Process]:
        """The process of every executable of the environment."""
        processes = (*self.scene.processes, *self.scene.neighbours())
        return [process for process in processes if process.root.kind == "executable"]

    @cached_property
    def openers(self) -> list[Binary]:
        """Every binary of the environment that calls dlopen."""
        processes = (*self.scene.processes, *self.scene.neighbours())
        return [process.root for process in processes if roles.opens_plugins(process.root)]
