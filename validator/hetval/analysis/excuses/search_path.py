"""A library that isn't found by itself is found where the file is used."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from hetval import patterns
from hetval.analysis.loading import roles
from hetval.analysis.loading.plugins import Plugins
from hetval.binary.loader.ldso import Loader
from hetval.groups import group
from hetval.model.binary import Binary
from hetval.model.rule import Excuse
from hetval.model.scene import Process, Scene
from hetval.model.target import Target

SEARCH_PATH = Excuse(
    "search-path",
    "The file can't load alone, but does with the RPATH of a program that needs it or of the "
    "Python that imports it, through a link in another folder, with this machine's libraries, or "
    "as the plugin of a library that it needs. Those are proven. It remains a warning if it loads "
    "only in a program that might open it, or if the library is here and its host must set the "
    "path, or open it first, or if it belongs to a Spack external that comes with a module.",
    risk="it can't be loaded by itself; it can in a process that may or may not be its host",
    fix="Give it an RPATH to the libraries that it needs, such as -Wl,-rpath,'$ORIGIN'.",
)

_HELPERS = patterns.lazy(r"(^|/)(libexec|lib(64)?/[^/]+)/")  # where no user's PATH leads


class Way(NamedTuple):
    """One way to load a file."""

    process: Process
    how: str
    proven: bool = False
    excuse: Excuse = SEARCH_PATH


class Openers:
    """The processes that call dlopen, or are a Python."""

    def __init__(self, processes: Sequence[Process], target: Target):
        self._all, self._target = processes, target

    def of(self, plugin: Process) -> Iterator[Process]:
        """Those that could open it. Any program could open a private one, and many are alike."""
        is_for_any = roles.is_private(plugin.root, self._target)
        hosts = self._unlike if is_for_any else self._all
        return (host for host in hosts if roles.may_open(host.root, plugin, self._target))

    @cached_property
    def _unlike(self) -> list[Process]:
        return [same[0] for same in group(self._all, _as_host).values()]


def _as_host(process: Process) -> Hashable:
    """All of a program that bears on what it opens."""
    root = process.root
    if root.kind != "executable" or root.soname or roles.is_python(root):
        return process
    links = tuple((link.name, link.found, link.path, link.missing) for link in process.links)
    return links, root.machine, root.rpath and (root.rpath, root.runpath, root.path.parent)


def other_ways(
    alone: Process,
    target: Target,
    openers: Openers,
    folders: Iterable[str],
    loaders: tuple[Loader, Loader],
) -> Iterator[Way]:
    """For an ELF file that no user of it rescues. The second loader may use the machine's files."""
    root, (loader, lenient) = alone.root, loaders
    is_here = target.packager.self_contained and not target.package  # a package is used anywhere
    if root.kind == "library":
        for folder in sorted(set(folders) - {str(root.path.parent)}):
            inside = os.path.relpath(folder, target.root)
            yield Way(loader.load(root, origin=folder), f"through its link in {inside}", True)
        # Whoever loads a library of such an environment has an RPATH to its folder.
        home = [str(root.path.parent)] if target.packager.self_contained else []
        for host in openers.of(alone):
            rpath, how = (
                home if host.root.kind == "library" else [],
                f"if {host.root.name} opens it",
            )
            proven = _is_its_host(host.root, root, target)
            yield Way(loader.load(root, host, rpath=rpath), how, proven)
            if is_here and host.missing:
                yield Way(lenient.load(root, host, rpath=rpath), f"on this machine, {how}", proven)
    if is_here:
        yield Way(lenient.load(root), "on this machine", True)


def _is_its_host(opener: Binary, plugin: Binary, target: Target) -> bool:
    """It is the extension's Python, or a plugin needs it and no linker would find that plugin."""
    if roles.is_python(opener):
        return opener.path == target.python or plugin.path.is_relative_to(
            opener.path.parent.parent / "lib" / opener.path.name
        )
    return opener.soname in plugin.needed and roles.is_private(plugin, target)


def supplied_by_host(plugins: Plugins, root: Binary, copies: Sequence[Binary]) -> str:
    """How the file may get one of these copies of the library that it lacks; empty if it can't."""
    if copies and root.kind == "executable":
        if _HELPERS.search(str(root.path).removeprefix(f"{plugins.scene.target.root}/")):
            return "it runs only if the program that starts it sets the search path"
        for script in plugins.scene.launchers():
            is_twin = root.path.name.startswith(script.path.stem)  # as in `exec "$0.bin"`
            if is_twin or re.search(rf"/{re.escape(root.path.name)}(?![\w.-])", script.text):
                return f"it runs only through {plugins.scene.subject(script.path)}"
    if any(_may_be_opened_first(plugins, copy, root) for copy in copies):
        return "it loads only if its host opens that first"
    return ""


def _may_be_opened_first(plugins: Plugins, library: Binary, plugin: Binary) -> bool:
    """Nothing links either, and they lie in a private folder with a host, or both link one."""
    scene, folder = plugins.scene, plugin.path.parent
    if library.path.parent != folder or plugins.tops[library] or plugins.tops[plugin]:
        return False
    if not roles.is_private(library, scene.target) or roles.is_python_extension(plugin):
        return False
    linked = set(library.needed) & set(plugin.needed)
    return any(
        (host.path.parent == folder and plugins.tops[host]) or host.soname in linked
        for host in plugins.openers
        if host not in (library, plugin) and _one_release(scene, host, plugin)
    )


def _one_release(scene: Scene, one: Binary, other: Binary) -> bool:
    """Whether they ship together, or in what look like outputs of one recipe."""
    owner, others = scene.owner(one), scene.owner(other)
    return owner.version == others.version if owner and others else roles.related(scene, one, other)
