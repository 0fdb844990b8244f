"""`undeclared-dependency`: it loads a library from a package that it doesn't depend on."""

import functools
import os
from collections.abc import Callable, Iterator
from dataclasses import replace

from hetval.analysis.excuses.optional_plugin import OPTIONAL_PLUGIN, may_lack
from hetval.analysis.excuses.preloaded import PRELOADED
from hetval.analysis.excuses.recipe_output import RECIPE_OUTPUT, wholes_of
from hetval.analysis.excuses.system_library import SYSTEM_LIBRARY
from hetval.analysis.loading.plugins import Plugins
from hetval.analysis.loading.specs import is_exact, spec_name
from hetval.groups import reachable
from hetval.knowledge import system
from hetval.knowledge.providers import provider_of_library
from hetval.model.binary import Binary
from hetval.model.report import Excused, Severity
from hetval.model.rule import Fault, Result, Rule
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
_LIBCS = ("glibc", "musl")


def check(scene: Scene) -> Iterator[Result]:
    """Look at who owns each library that a package's binaries need."""
    case = _Case(scene)
    # What a package looks for by itself, as mpi4py does for any MPI, is the user's to supply.
    chosen = {x.subject for x in scene.excused if (x.excuse, x.basis) == (PRELOADED.name, "guess")}
    for process in scene.processes:
        if scene.target.is_environment and scene.subject(process.root) in chosen:
            continue
        if user := scene.owner(process.root):
            for link in process.direct:
                if link.found and (result := case.judge(user, link, link.found)):
                    yield result


class _Case:
    def __init__(self, scene: Scene):
        self.scene = scene
        self.plugins = Plugins(scene)
        self.by_name = {package.name: package for package in scene.target.packages}
        self.declared = functools.cache(self._declared)
        self.reachable = functools.cache(lambda package: self._closure(package, lambda *_: True))
        self.has_libraries = functools.cache(_has_libraries)

    def judge(self, user: Package, link: Link, library: Binary) -> Fault | Excused | None:
        scene = self.scene
        # With a switch such as libblas, the link and the file belong to different packages.
        owners = [owner for owner in (scene.owner(link.path), scene.owner(library)) if owner]
        if self._is_declared(user, link, library, owners):
            return None
        subject, rule = scene.subject(link.needer), UNDECLARED_DEPENDENCY.name
        if basis := may_lack(self.plugins, link.needer, link.name):
            why = f"it is opened on demand, and loads {link.name}"
            return OPTIONAL_PLUGIN.grant(subject, rule, why, proven=basis == "proof")
        for whole in wholes_of(scene.target, user):
            if not self.declared(whole).isdisjoint(owners):
                why = f"{whole.name} brings {link.name}"
                return RECIPE_OUTPUT.grant(subject, rule, why, proven=True)
        if owners:
            return self._from_another(user, link, library, owners)
        return self._from_outside(user, link, library)

    def _is_declared(
        self, user: Package, link: Link, library: Binary, owners: list[Package]
    ) -> bool:
        target, declared = self.scene.target, self.declared(user)
        if not declared.isdisjoint(owners) or (
            target.packager.adds_runtimes and _is_runtime(link.name)
        ):
            return True
        if owners:  # a wheel can't require another manager's package
            hosts = (one for one in target.packages if user.site and not one.site)
            return any(_also_ships(package, link.path) for package in (*declared, *hosts))
        if system.is_glibc(link.name) or target.packager.system_has(link.name):
            return True
        # Every spec has the C library as an external, whose prefix is the whole system.
        externals = (p.root for p in self.reachable(user) if p.external and p.name not in _LIBCS)
        return any(map(library.path.is_relative_to, (target.root, *externals)))

    def _from_another(
        self, user: Package, link: Link, library: Binary, owners: list[Package]
    ) -> Fault:
        is_there = not self.reachable(user).isdisjoint(owners)
        how = "depends on only through other packages" if is_there else "doesn't depend on"
        # In a whole environment, what works and will go on working is not worth a warning each.
        if_there: Severity = "warning" if self.scene.target.package else "note"
        # pip leaves in place what nothing requires, so an environment that works goes on working.
        if_not: Severity = "warning" if user.site and not self.scene.target.package else "error"
        message = f"it loads a library of {owners[0].name}, which {user.name} {how}"
        fault = self._fault(
            link, library, message, owners[0].name, if_there if is_there else if_not
        )
        is_usual = _is_runtime(link.name) or system.is_desktop(link.name)
        return _nearly_everywhere(fault, link, if_there) if is_usual and not is_there else fault

    def _from_outside(self, user: Package, link: Link, library: Binary) -> Fault:
        target, packager = self.scene.target, self.scene.target.packager
        # Where a package may use the system, another package would still not come along with it.
        is_fatal = (
            target.package if packager.self_contained else packager.is_package_file(library.path)
        )
        severity: Severity = "error" if is_fatal else "warning"
        message = f"it loads {link.name} from outside {user.name} and its dependencies"
        fault = self._fault(link, library, message, f"the package that has {link.name}", severity)
        return _nearly_everywhere(fault, link, "note") if system.is_desktop(link.name) else fault

    def _fault(
        self, link: Link, library: Binary, message: str, package: str, severity: Severity
    ) -> Fault:
        finding = UNDECLARED_DEPENDENCY.finding(
            self.scene.subject(link.needer),
            message,
            evidence=[f"{link.name} is {self.scene.subject(library)}"],
            fix=self.scene.target.packager.say("declare", package=package),
            severity=severity,
            names=[link.name],
        )
        return self.scene.fault(link.needer, finding)

    def _declared(self, user: Package) -> frozenset[Package]:
        pinned = {spec_name(spec) for spec in user.depends if is_exact(spec)}

        def passes_on(package: Package, spec: str) -> bool:
            is_mutex = spec_name(spec).startswith("_") or package.name.startswith("_")
            is_part = package is user or (
                package.name in pinned and package.version == user.version
            )
            return is_part or is_mutex or is_exact(spec) or not self.has_libraries(package)

        return self._closure(user, passes_on)

    def _closure(self, user: Package, follow: Callable[[Package, str], bool]) -> frozenset[Package]:
        def followed(package: Package) -> Iterator[Package]:
            for spec in package.depends:
                if (dependency := self.by_name.get(spec_name(spec))) and follow(package, spec):
                    yield dependency

        optional = filter(None, (self.by_name.get(spec_name(spec)) for spec in user.constrains))
        return frozenset(reachable([user, *optional], followed))


def _nearly_everywhere(fault: Fault, link: Link, if_harmless: Severity) -> Fault:
    """An error is lowered on that guess. A mere risk is worth less."""
    if fault.finding.severity != "error":
        return fault._replace(finding=replace(fault.finding, severity=if_harmless))
    subject, why = fault.finding.subject, f"nearly every user has {link.name}"
    return fault._replace(excused=SYSTEM_LIBRARY.grant(subject, fault.finding.rule, why))


def _also_ships(package: Package, path: str) -> bool:
    """Whether it has this file too, though another package's copy was installed over it."""
    name = os.path.relpath(path, package.root)
    return name in package.files or f"__clobbers__/{package.name}/{name}" in package.files


def _is_runtime(name: str) -> bool:
    provider = provider_of_library(name)
    return bool(provider and provider.runtime)


def _has_libraries(package: Package) -> bool:
    """Or, if it is a wheel, any code: such a one may change what it requires at any time."""
    endings = (".so", ".dylib", *[".py"] * bool(package.site))
    return any(".so." in name or name.endswith(endings) for name in package.files)
