"""`version-floor`: a symbol version is newer than the provider or the metadata gives."""

import functools
import re
from collections.abc import Collection, Iterator

from hetval.analysis.floors import bound_on
from hetval.analysis.loading.specs import dotted
from hetval.analysis.symbols.names import demangle
from hetval.groups import distinct, group
from hetval.knowledge import system
from hetval.knowledge.symbol_versions import OLDEST_GLIBC, Floor, Release, floor_of
from hetval.model.binary import Binary, Symbol
from hetval.model.packager import Topic
from hetval.model.report import Finding
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Link, Scene
from hetval.model.target import Package

VERSION_FLOOR = Rule(
    "version-floor",
    "package",
    "A symbol version is newer than the provider or the metadata gives",
    "The loader stops with `version GLIBC_2.34 not found`. Every needed version is held against "
    "the library that is loaded. In a conda package, those of glibc, libstdc++, libgcc and "
    "libgfortran are also held against the oldest release that its dependencies admit. Needing a "
    "glibc after 2.17 with no `__glibc` bound at all is a warning. The libraries that a package "
    "loads from its dependencies count too, if nothing in its environment declares their glibc. "
    "A wheel is held against its manylinux tag, which is a warning below glibc 2.17. "
    "With `--on`, what is taken from the machine is held against its glibc and runtimes.",
    "Build against the oldest release that you support, or raise the dependency's lower bound.",
)


def check(scene: Scene) -> Iterator[Fault]:
    """Hold each needed version against the library found, then against the metadata."""
    yield from _against_providers(scene)
    if scene.target.packager.self_contained and not scene.target.packager.for_python:
        yield from _against_metadata(scene)
        yield from _of_dependencies(scene)


def _against_providers(scene: Scene) -> Iterator[Fault]:
    seen = set()
    links = [(p.root, link) for p in scene.processes for link in p.direct]
    links += [(p.root, link) for p in scene.processes for link in p.links]
    for root, link in links:
        key = (link.needer, link.found)
        if key in seen or not link.found:
            continue
        seen.add(key)
        packager = scene.target.packager
        is_systems = system.is_glibc(link.name) or (
            packager.system_has(link.name) and not scene.owner(link.found)
        )
        if packager.self_contained and is_systems and scene.owner(link.needer):
            continue  # the user's counts, not this machine's
        lacking = set(link.needer.versions_needed.get(link.name, ())) - link.found.versions_defined
        if lacking:
            finding = _too_old(scene, root, link, link.found, lacking)
            if finding.severity == "error":
                yield scene.load_fault(root, finding)._replace(said=f"{link.name}: version `")
            else:
                yield scene.fault(root, finding)


def _too_old(scene: Scene, root: Binary, link: Link, found: Binary, lacking: set[str]) -> Finding:
    newest = max(lacking, key=_natural)
    family = newest.rstrip("0123456789._")
    same = [
        version
        for version in found.versions_defined
        if re.match(rf"{re.escape(family)}_?\d", version)
    ]
    has = f"goes up to {max(same, key=_natural)}" if same else "has no such version"
    floor, owner = floor_of(link.name, newest), scene.owner(found)
    fix = f"Use a {link.name} that has {newest}, or build against the older one."
    packager = scene.target.packager
    if floor and packager.self_contained:
        fix += packager.also("require", package=floor.packages[0], release=dotted(floor.release))
    elif owner:
        fix += f" Require a newer {owner.name} than {owner.version}."
    through = [] if link.needer is root else [f"needed by {scene.subject(link.needer)}"]
    return VERSION_FLOOR.finding(
        scene.subject(root),
        f"it needs {newest}, but {scene.subject(found)} {has}",
        evidence=[*through, *symbols_of(link.needer, lacking)],
        fix=fix,
        names=[symbol.name for symbol in using(link.needer, lacking)],
        # Of a library that defines no versions the loader complains, but goes on. If that library
        # needs none either, it has no version table, and the loader aborts at the first use.
        severity="warning" if found.versions_needed and not found.versions_defined else "error",
    )


def _against_metadata(scene: Scene) -> Iterator[Fault]:
    """One finding for each package and runtime, on the binary that needs the most."""
    excess: dict[tuple[Package, str], list[tuple[Floor, Binary, str]]] = {}
    declared = functools.cache(functools.partial(_declared, scene))
    for process in scene.processes:
        binary, owner = process.root, scene.owner(process.root)
        for link in process.direct if owner else ():
            if owner is None or (link.found and scene.owner(link.found) is owner):
                continue
            for version in binary.versions_needed.get(link.name, ()):
                floor = floor_of(link.name, version)
                if floor and floor.release > (declared(owner, floor.packages) or _assumed(floor)):
                    key = (owner, floor.packages[0])
                    excess.setdefault(key, []).append((floor, binary, version))
    for (owner, _), needs in excess.items():
        yield from _bound_too_low(scene, owner, needs)


def _of_dependencies(scene: Scene) -> Iterator[Fault]:
    """The solver installs it wherever every package's bound is met, so any bound will do."""
    package = scene.target.package
    bounds = (_bound(other, ("__glibc",)) for other in scene.target.packages if package)
    declared = max(bounds, default=())
    users = {b: p.root for p in reversed(scene.processes) if package for b in p.loaded[1:]}
    needs = [
        (owner, floor.release, library, version)
        for library in users
        if (owner := scene.owner(library)) and owner is not package
        for name, versions in library.versions_needed.items()
        for version in (versions if system.is_glibc(name) else ())
        if (floor := floor_of(name, version)) and floor.release > max(declared, OLDEST_GLIBC)
    ]
    for owner, same in group(needs, lambda need: need[0]).items():
        _, newest, library, version = max(same, key=lambda need: need[1])
        admits = f"admit {dotted(declared)}" if declared else "have no bound on it"
        finding = VERSION_FLOOR.finding(
            scene.subject(users[library]),
            f"it loads {library.name} of {owner.name} {owner.version}, which needs {version}, but "
            f"the package and its dependencies {admits}",
            evidence=symbols_of(library, {version}),
            fix=f"Have {owner.name} declare that glibc, or pin a build of it for an older one."
            + scene.target.packager.also("require", package="__glibc", release=dotted(newest)),
            severity="error" if declared else "warning",
            names=[symbol.name for symbol in using(library, {version})],
        )
        yield Fault(finding)


def _declared(scene: Scene, package: Package, names: Collection[str]) -> Release:
    """Its own bound, or that of a dependency which it pins to the very build."""
    pins = {tuple(spec.replace("==", "").split()) for spec in package.depends}
    pinned = filter(None, map(scene.target.builds.get, pins))
    return max(_bound(item, names) for item in (package, *pinned))


def _bound(package: Package, names: Collection[str]) -> Release:
    return bound_on(names, (*package.depends, *package.constrains))


def _assumed(floor: Floor) -> tuple[int, ...]:
    """With no bound, only glibc has a customary floor. Another runtime is undeclared altogether."""
    return OLDEST_GLIBC if floor.packages[0] == "__glibc" else floor.release


def _bound_too_low(
    scene: Scene, owner: Package, needs: list[tuple[Floor, Binary, str]]
) -> Iterator[Fault]:
    floor, binary, version = max(needs, key=lambda need: (need[0].release, _natural(need[2])))
    name, release, declared = (
        floor.packages[0],
        dotted(floor.release),
        _declared(scene, owner, floor.packages),
    )
    admits = f"admits {name} {dotted(declared)}" if declared else f"has no bound on {name}"
    topic: Topic = "raise-glibc" if name == "__glibc" else "raise-runtime"
    fix = scene.target.packager.say(topic, package=name, release=release)
    for file in distinct([binary], (other for _, other, _ in needs)):
        versions = {version for _, other, version in needs if other is file}
        finding = VERSION_FLOOR.finding(
            scene.subject(file),
            f"it needs {version} ({name} {release}), but {owner.name} {admits}",
            evidence=symbols_of(file, versions) if file is binary else (),
            fix=fix,
            severity="error" if declared else "warning",
            names=[symbol.name for symbol in using(file, versions)],
        )
        yield Fault(finding, (owner, name))


def using(binary: Binary, versions: Collection[str]) -> list[Symbol]:
    """The imports that have one of these versions."""
    return [symbol for symbol in binary.imports if symbol.version in versions]


def symbols_of(binary: Binary, versions: Collection[str]) -> list[str]:
    """The same, as evidence."""
    return sorted(f"{demangle(s.name)}@{s.version}" for s in using(binary, versions))[:50]


def _natural(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)]
