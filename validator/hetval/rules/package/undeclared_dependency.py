"""`undeclared-dependency`: it loads a library from a package that it doesn't depend on."""

import functools
import os
import re
from collections.abc import Callable, Iterator

from hetval.analysis.loading.merging import merged
from hetval.analysis.loading.plugins import Plugins
from hetval.analysis.loading.specs import is_exact, spec_name
from hetval.knowledge import system
from hetval.knowledge.providers import provider_of_library
from hetval.model.binary import Binary
from hetval.model.report import Finding, Severity
from hetval.model.rule import Rule
from hetval.model.scene import Link, Scene
from hetval.model.target import Package

UNDECLARED_DEPENDENCY = Rule(
    "undeclared-dependency",
    "package",
    "It loads a library from a package that it doesn't depend on",
    "It works only where that package, or the machine's own copy, happens to be installed. A "
    "library that comes with a dependency's dependency is a warning: it is there today, in a "
    "version that nothing pins. What a metapackage, a mutex or another output of the same recipe "
    "brings counts as declared, and so does a package that is listed as optional.",
    "Add the package to the recipe's dependencies.",
)


def check(scene: Scene) -> Iterator[Finding]:
    """Look at who owns each library that a package's binaries need."""
    return merged(scene, _Case(scene).findings())


class _Case:
    def __init__(self, scene: Scene):
        self.scene = scene
        self.plugins = Plugins(scene)
        self.by_name = {package.name: package for package in scene.target.packages}
        self.declared = functools.cache(self._declared)
        self.reachable = functools.cache(lambda package: self._closure(package, lambda *_: True))
        self.has_libraries = functools.cache(_has_libraries)

    def findings(self) -> Iterator[tuple[Binary, Finding]]:
        for process in self.scene.processes:
            user = self.scene.owner(process.root)
            for link in process.direct if user else ():
                if user and link.found and (finding := self._judge(user, link, link.found)):
                    yield process.root, finding

    def _judge(self, user: Package, link: Link, library: Binary) -> Finding | None:
        scene = self.scene
        # With a switch such as libblas, the link and the file belong to different packages.
        owners = [owner for owner in (scene.owner(link.path), scene.owner(library)) if owner]
        if not self.declared(user).isdisjoint(owners) or (
            not owners and system.is_glibc(link.name)
        ):
            return None
        if scene.target.packager == "spack" and _is_runtime(link.name):  # Spack's to declare
            return None
        if self.plugins.may_lack(link.needer, link.name):
            return None
        if not owners:
            return self._from_outside(user, link, library)
        if any(_also_ships(package, link.path) for package in self.declared(user)):
            return None
        # A part of a recipe, which users get through the output that pins it and completes it.
        if any(not self.declared(whole).isdisjoint(owners) for whole in self._pinning(user)):
            return None
        owner = owners[0]
        is_there = not self.reachable(user).isdisjoint(owners)
        how = "depends on only through other packages" if is_there else "doesn't depend on"
        # In a whole environment, what works and will go on working is not worth a warning each.
        if_there: Severity = "warning" if scene.target.package else "note"
        # Nearly every environment has a runtime, and every desktop has OpenGL.
        is_there |= _is_runtime(link.name) or system.is_desktop(link.name)
        return UNDECLARED_DEPENDENCY.finding(
            scene.subject(link.needer),
            f"it loads a library of {owner.name}, which {user.name} {how}",
            evidence=[f"{link.name} is {scene.subject(library)}"],
            fix=self._fix(owner.name),
            severity=if_there if is_there else "error",
        )

    def _from_outside(self, user: Package, link: Link, library: Binary) -> Finding | None:
        target = self.scene.target
        if library.path.is_relative_to(target.root):
            return None
        externals = (package.root for package in self.reachable(user) if package.external)
        if any(map(library.path.is_relative_to, externals)):
            return None
        # Spack lets a package use the system, but would not install another prefix along with it.
        in_spack = re.search(r"-[a-z2-7]{32}/", str(library.path))
        is_fatal = in_spack if target.packager == "spack" else target.package
        severity: Severity = "error" if is_fatal else "warning"
        return UNDECLARED_DEPENDENCY.finding(
            self.scene.subject(link.needer),
            f"it loads {link.name} from outside {user.name} and its dependencies",
            evidence=[f"{link.name} is {library.path}"],
            fix=self._fix(f"the package that has {link.name}"),
            severity="note" if system.is_desktop(link.name) else severity,
        )

    def _pinning(self, part: Package) -> Iterator[Package]:
        for package in self.scene.target.packages if not self.scene.target.package else ():
            specs = (spec for spec in package.depends if spec_name(spec) == part.name)
            if package.version == part.version and any(map(is_exact, specs)):
                yield package

    def _fix(self, name: str) -> str:
        if self.scene.target.packager == "spack":
            return f"In package.py, have depends_on() for {name}."
        return f"In meta.yaml, list {name} under `host:`, and `run:` too if it has no run_exports."

    def _declared(self, user: Package) -> frozenset[Package]:
        pinned = {spec_name(spec) for spec in user.depends if is_exact(spec)}

        def passes_on(package: Package, spec: str) -> bool:
            is_mutex = spec_name(spec).startswith("_") or package.name.startswith("_")
            is_part = package is user or (
                package.name in pinned and package.version == user.version
            )
            return is_part or is_mutex or is_exact(spec) or not self.has_libraries(package)

        optional = (self.by_name.get(spec_name(spec)) for spec in user.constrains)
        return self._closure(user, passes_on) | {package for package in optional if package}

    def _closure(self, user: Package, follow: Callable[[Package, str], bool]) -> frozenset[Package]:
        found, seen = [user], {user}
        for package in found:
            for spec in package.depends:
                dependency = self.by_name.get(spec_name(spec))
                if dependency and dependency not in seen and follow(package, spec):
                    seen.add(dependency)
                    found.append(dependency)
        return frozenset(found)


def _also_ships(package: Package, path: str) -> bool:
    """Whether it has this file too, though another package's copy was installed over it."""
    name = os.path.relpath(path, package.root)
    return name in package.files or f"__clobbers__/{package.name}/{name}" in package.files


def _is_runtime(name: str) -> bool:
    provider = provider_of_library(name)
    return bool(provider and provider.runtime)


def _has_libraries(package: Package) -> bool:
    return any(".so." in name or name.endswith((".so", ".dylib")) for name in package.files)
