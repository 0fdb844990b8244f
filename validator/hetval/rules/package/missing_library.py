"""`missing-library`: the loader won't find a needed library."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from hetval.analysis.loading.merging import merged
from hetval.analysis.loading.plugins import Plugins
from hetval.analysis.loading.python_modules import GUARDED, UNUSED
from hetval.analysis.symbols import evidence
from hetval.knowledge import system
from hetval.knowledge.providers import library_stem, provider_of_library
from hetval.model.binary import Binary
from hetval.model.report import Finding
from hetval.model.rule import Rule
from hetval.model.scene import Link, Process, Scene
from hetval.rules.symbols.diagnosis import diagnose_library, library_fix

MISSING_LIBRARY = Rule(
    "missing-library",
    "package",
    "The loader won't find a needed library",
    "The program doesn't start, or the library doesn't load. The search is the loader's own: "
    "RPATHs, which are inherited, then the RUNPATH, which is not, then the system's folders. A "
    "conda package gets only glibc and the GPU driver from the system. A library that loads "
    "within its program is not reported. A plugin that is opened on demand is a note if it lacks "
    "only a library for a GPU or an interconnect, or one that its package lists as optional. "
    "So is a Python module that its package imports under `except ImportError`. It is a warning "
    "if the package never imports the module, or if a program that starts or opens the file is "
    "in a position to supply the library.",
    "Depend on the package that has the library, or add its folder to the RPATH.",
)
_HELPERS = re.compile(r"(^|/)(libexec|lib(64)?/[^/]+)/")  # where no user's PATH leads


def check(scene: Scene) -> Iterator[Finding]:
    """Blame the binary that needs the library, or else the one of ours that loads that binary."""
    if scene.target.unsolved:
        return iter(())
    case = _Case(scene)
    broken = sorted((p for p in scene.processes if p.missing), key=lambda p: len(p.loaded))
    found, seen = [], set()
    for is_direct in (True, False):
        for process in broken:
            for link in process.missing:
                key = (link.needer, link.name)
                if (link.needer is process.root) == is_direct and (is_direct or key not in seen):
                    seen.add(key)
                    found.append((process.root, case.finding(process, link)))
    return merged(scene, found)


class _Case:
    def __init__(self, scene: Scene):
        self.scene = scene
        self.plugins = Plugins(scene)

    def finding(self, process: Process, link: Link) -> Finding:
        scene, root, name = self.scene, process.root, link.name
        subject = scene.subject(root)
        looked = [f"looked in {self._shown(folder)}" for folder in link.tried]
        if link.needer is not root:
            looked.insert(0, f"needed by {scene.subject(link.needer)}")
        if scene.target.package and scene.target.packager == "conda":
            looked.append("this machine's libraries don't count: a user may not have them")
        if link.path:
            return MISSING_LIBRARY.finding(
                subject,
                f"{name} is found, but is not a shared library that can be loaded",
                evidence=[f"the search ends at {self._shown(link.path)}"],
                fix="Replace that file: it is truncated, corrupt, a linker script or a program.",
            )
        if self.plugins.may_lack(root, name):
            return MISSING_LIBRARY.finding(
                subject,
                "an optional plugin is opened only where its libraries are installed",
                evidence=[f"{name} is not found"],
                fix="Nothing, unless the plugin should work without further packages.",
                severity="note",
            )
        spare = scene.dormant.get(root.path)
        if spare in (GUARDED, UNUSED) and self._is_absent(link):
            return MISSING_LIBRARY.finding(
                subject,
                f"a Python module can't be imported without further libraries; {spare}",
                evidence=[f"{name} is not found"],
                fix="If it is optional, list the packages that have them under `run_constrained`; "
                "if not, depend on them.",
                severity="note" if spare == GUARDED else "warning",
            )
        context = evidence.Link(subject, scene.target.packager, macos=root.format == "macho")
        finding = diagnose_library(context, name, looked) or MISSING_LIBRARY.finding(
            subject, f"{name} is not found", evidence=looked, fix=""
        )
        if system.is_desktop(name) and scene.target.packager == "conda":
            finding = replace(finding, severity="warning")
        elif remark := self._mitigation(process, link):
            finding = replace(finding, severity="warning", message=f"{finding.message}; {remark}")
        return replace(finding, fix=self._fix(root, link, library_fix(context, name)))

    def _is_absent(self, link: Link) -> bool:
        """Whether it is left out, and not misplaced, of another release, promised or a runtime."""
        provider = provider_of_library(link.name)
        promised = self.scene.target.claims.cuda not in (None, "none")
        if provider and (provider.runtime or (promised and provider.spack == "cuda")):
            return False
        return library_stem(link.name) not in self._libraries

    def _mitigation(self, process: Process, link: Link) -> str:
        """Why the file may work for its users all the same."""
        root = process.root
        if any(self.plugins.may_lack(root, other.name) for other in process.missing):
            return "only the users of this optional plugin need it"
        copies = self._libraries.get(library_stem(link.name), ())
        copies = [copy for copy in copies if copy.name == link.name]
        if copies and root.kind == "executable" and _HELPERS.search(self.scene.subject(root)):
            return "it runs only if the program that starts it sets the search path"
        if any(self.plugins.may_be_opened_first(copy, root) for copy in copies):
            return "it loads only if its host opens that first"
        return ""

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
        return (
            known
            or {
                "conda": f"In meta.yaml, list the package that has {base} under `host:`, and under "
                "`run:` too if it has no run_exports.",
                "spack": f"In package.py, have depends_on() for the package that has {base}.",
                "none": f"Install {base}, and link with -Wl,-rpath and its folder.",
            }[self.scene.target.packager]
        )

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
        is_temporary = self.scene.target.package and self.scene.target.packager == "conda"
        return (
            "$PREFIX" + path.removeprefix(root) if is_temporary and path.startswith(root) else path
        )

    @cached_property
    def _libraries(self) -> dict[str, list[Binary]]:
        found: dict[str, list[Binary]] = {}
        for binary in (*self.scene.binaries, *self.scene.surroundings()):
            if binary.kind == "library":
                found.setdefault(library_stem(binary.name), []).append(binary)
        return found
