"""`missing-library`: the loader won't find a needed library."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from hetval.analysis.excuses.optional_module import GUARDED, OPTIONAL_MODULE, spare_modules
from hetval.analysis.excuses.optional_plugin import OPTIONAL_PLUGIN, may_lack
from hetval.analysis.excuses.preloaded import PRELOADED, opened_from_elsewhere
from hetval.analysis.excuses.search_path import SEARCH_PATH, supplied_by_host
from hetval.analysis.excuses.system_library import SYSTEM_LIBRARY
from hetval.analysis.loading import roles
from hetval.analysis.loading.plugins import Plugins
from hetval.analysis.symbols import evidence
from hetval.groups import group
from hetval.knowledge import system
from hetval.knowledge.providers import library_stem, provider_of_library
from hetval.model.binary import Binary
from hetval.model.report import Excused, Finding, Part
from hetval.model.rule import Excuse, Fault, Rule
from hetval.model.scene import Link, Process, Scene

MISSING_LIBRARY = Rule(
    "missing-library",
    "package",
    "The loader won't find a needed library",
    "The program doesn't start, or the library doesn't load. The search is the loader's own: "
    "RPATHs, which are inherited, then the RUNPATH, which is not, then the system's folders. A "
    "conda package gets only glibc and the GPU driver from the system. A library that loads "
    "within its program is not reported. A plugin is a note if it lacks only what its package "
    "lists as optional, and so is a Python module that is imported under `except ImportError`. "
    "It is a warning for a plugin that lacks a GPU's or an interconnect's library, for a module "
    "that is imported only on demand, and where a host or a Python package may supply the library. "
    "With `--on`, the driver's libraries and an `external` MPI must be on that machine.",
    "Depend on the package that has the library, or add its folder to the RPATH.",
)


def check(scene: Scene) -> Iterator[Fault]:
    """Blame the binary that needs the library, or else those of ours that load that binary."""
    if scene.target.unsolved:
        return
    case = _Case(scene)
    broken = sorted((p for p in scene.processes if p.missing), key=lambda p: len(p.loaded))
    links = [(process, link) for process in broken for link in process.missing]
    is_error: dict[tuple[Binary, str], bool] = {}  # of the needer itself
    for process, link in sorted(links, key=lambda pair: pair[1].needer is not pair[0].root):
        key = link.needer, link.name
        if is_error.get(key):
            continue
        finding, excused = case.judge(process, link)
        if link.needer is process.root:
            is_error[key] = not excused
        elif excused and key in is_error:
            continue
        yield scene.load_fault(process.root, replace(finding, parts=(Part(link.name),)), excused)


class _Case:
    def __init__(self, scene: Scene):
        self.scene = scene
        self.plugins = Plugins(scene)

    def judge(self, process: Process, link: Link) -> tuple[Finding, Excused | None]:
        scene, root = self.scene, process.root
        subject, lacks = scene.subject(root), f"{link.name} is not found"

        def lowered(
            item: Finding, excuse: Excuse, why: str, proven: bool = False
        ) -> tuple[Finding, Excused]:
            line = f"{lacks}; {why}"
            return item, excuse.grant(subject, item.rule, line, proven=proven, leaves="note")

        if link.path:
            return MISSING_LIBRARY.finding(
                subject,
                f"{link.name} is found, but is not a shared library that can be loaded",
                evidence=[f"the search ends at {self._shown(link.path)}"],
                fix="Replace that file: it is truncated, corrupt, a linker script or a program.",
            ), None
        if basis := may_lack(self.plugins, root, link.name):
            message = "an optional plugin is opened only where its libraries are installed"
            fix = "Nothing." if basis == "proof" else scene.target.packager.say("optional")
            item = MISSING_LIBRARY.finding(subject, message, evidence=[lacks], fix=fix)
            return lowered(item, OPTIONAL_PLUGIN, "it is opened on demand", basis == "proof")
        if (why := self._spare_modules.get(root.path)) and self._is_absent(root, link):
            message = f"a Python module can't be imported without further libraries; {why}"
            fix = scene.target.packager.say("optional")
            item = MISSING_LIBRARY.finding(subject, message, evidence=[lacks], fix=fix)
            return lowered(item, OPTIONAL_MODULE, why, why == GUARDED)
        item = self._not_found(root, link)
        if system.is_desktop(link.name) and scene.target.packager.self_contained:
            return lowered(item, SYSTEM_LIBRARY, "every desktop has it")
        excuse, why = self._mitigation(process, link)
        if why:
            return lowered(replace(item, message=f"{item.message}; {why}"), excuse, why)
        return item, None

    def _mitigation(self, process: Process, link: Link) -> tuple[Excuse, str]:
        """Why the file may work for its users all the same, if it may."""
        if any(may_lack(self.plugins, process.root, other.name) for other in process.missing):
            return OPTIONAL_PLUGIN, "only the users of this optional plugin need it"
        copies = [
            b for b in self._libraries.get(library_stem(link.name), ()) if b.name == link.name
        ]
        if not (copies or self.scene.target.packager.for_python) and (
            why := opened_from_elsewhere(self.scene, process.root, link.name)
        ):
            return PRELOADED, why
        return SEARCH_PATH, supplied_by_host(self.plugins, process.root, copies)

    def _not_found(self, root: Binary, link: Link) -> Finding:
        from hetval.rules.symbols.causes import diagnose_library, library_fix  # late: seldom needed

        scene, target = self.scene, self.scene.target
        looked = [f"looked in {self._shown(folder)}" for folder in link.tried]
        if link.needer is not root:
            looked.insert(0, f"needed by {scene.subject(link.needer)}")
        if target.package and target.packager.self_contained:
            looked.append("this machine's libraries don't count: a user may not have them")
        context = evidence.Link(scene.subject(root), target.packager, macos=root.format == "macho")
        finding = diagnose_library(context, link.name, looked) or MISSING_LIBRARY.finding(
            context.subject, f"{link.name} is not found", evidence=looked, fix=""
        )
        return replace(finding, fix=self._fix(root, link, library_fix(context, link.name)))

    def _is_absent(self, module: Binary, link: Link) -> bool:
        """Whether it is left out, and not misplaced, of another release, promised or a runtime.

        Another release may be there for another of the package's modules.
        """
        provider = provider_of_library(link.name)
        promised = self.scene.target.claims.cuda not in (None, "none")
        is_runtime = provider and provider.runtime and not self.scene.target.packager.for_python
        if provider and (is_runtime or (promised and provider.family == "cuda")):
            return False
        here = self._libraries.get(library_stem(link.name), [])
        beside = (p for p in self.scene.processes if p.root.path.parent == module.path.parent)
        used = {b for p in beside if roles.is_python_extension(p.root) for b in p.loaded}
        return all(other in used and other.name != link.name for other in here)

    def _fix(self, root: Binary, link: Link, known: str) -> str:
        needer, base = link.needer, link.name.rpartition("/")[2]
        if link.name == root.interpreter:
            return "Link it for the system's loader: drop -Wl,--dynamic-linker, or use patchelf."
        copies = [b for b in self._libraries.get(library_stem(base), ()) if b is not needer]
        same = [b for b in copies if base in (b.name, b.path.name) and b.machine == needer.machine]
        if same:
            return self._rpath_fix(link, same[0])
        others = sorted({copy.name for copy in copies} - {base})
        if others:
            return (
                f"Only {', '.join(others)} is here. Rebuild against that, or require the release "
                f"that has {base}."
            )
        return known or self.scene.target.packager.say("find-library", library=base)

    def _rpath_fix(self, link: Link, library: Binary) -> str:
        needer = link.needer
        where = f"It is at {self.scene.subject(library)}."
        if str(library.path.parent) in link.tried:
            return f"{where} Install a link to it named {link.name.rpartition('/')[2]}."
        is_path = needer.format == "macho" or "/" in link.name  # so no RPATH is searched
        if is_path and not link.name.startswith("@rpath/"):
            flag = "-install_name @rpath/" if needer.format == "macho" else "-Wl,-soname,"
            return f"{where} Link that with {flag}{library.path.name}, then link its users again."
        start = "@loader_path" if needer.format == "macho" else "$ORIGIN"
        relative = os.path.relpath(library.path.parent, needer.path.parent)
        folder = start if relative == "." else f"{start}/{relative}"
        return f"{where} Link the file that needs it with -Wl,-rpath,'{folder}'."

    def _shown(self, path: str) -> str:
        root = str(self.scene.target.root)
        is_temporary = self.scene.target.package and self.scene.target.packager.self_contained
        return (
            "$PREFIX" + path.removeprefix(root) if is_temporary and path.startswith(root) else path
        )

    @cached_property
    def _spare_modules(self) -> dict[Path, str]:
        return spare_modules(self.scene)

    @cached_property
    def _libraries(self) -> dict[str, list[Binary]]:
        nearby = (*self.scene.binaries, *self.scene.surroundings())
        return group((b for b in nearby if b.kind == "library"), lambda b: library_stem(b.name))
