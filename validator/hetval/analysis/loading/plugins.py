"""Which libraries are plugins, and who could open one."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from functools import cached_property

from hetval.analysis.loading import roles
from hetval.knowledge.providers import library_stem
from hetval.model.binary import Binary
from hetval.model.scene import Process, Scene


class Plugins:
    """The plugins of one scene."""

    def __init__(self, scene: Scene):
        self.scene = scene
        self._loaded: dict[Hashable, frozenset[Binary]] = {}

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
        return not is_linkable or any(self.openers_with(library))

    def is_offered(self, library: Binary) -> bool:
        """Whether a .pc file offers it for linking, wherever it lies."""
        if not library.path.name.startswith("lib"):
            return False
        flag = f"-l{library_stem(library.name)}"
        files = (file for file in self.scene.build_files if file.kind == "pkg-config")
        return any(flag in file.text.split() for file in files)

    def openers_with(self, plugin: Binary) -> Iterator[Binary]:
        """The callers of dlopen that ship with it. One may come twice."""
        for family in roles.families(self.scene, plugin):
            yield from self._openers_by_family.get(family, ())

    def loaded_before(self, plugin: Binary) -> frozenset[Binary]:
        """All that is loaded by a Python, or else by a program that holds one of those callers."""
        is_extension = roles.is_python_extension(plugin)
        key = None if is_extension else roles.families(self.scene, plugin)
        if key not in self._loaded:
            if is_extension:
                hosts = {host for host in self.programs if roles.is_python(host.root)}
            else:
                callers = set(self.openers_with(plugin))
                hosts = {host for caller in callers for host in self._programs_with[caller]}
            self._loaded[key] = frozenset().union(*(host.loaded for host in hosts))
        return self._loaded[key]

    @cached_property
    def _openers_by_family(self) -> Mapping[Hashable, list[Binary]]:
        return roles.by_family(self.scene, self.openers)

    @cached_property
    def _programs_with(self) -> Mapping[Binary, list[Process]]:
        found = defaultdict(list)
        for program in self.programs:
            for binary in program.loaded:
                found[binary].append(program)
        return found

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
