"""How a file in a Python package gets a library that no RPATH of its own leads to."""

import functools
import os
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from hetval.analysis.loading import roles
from hetval.analysis.loading.specs import spec_name
from hetval.analysis.python.startup import (
    Modules,
    entries,
    imported_by,
    is_importable,
    opens_libraries,
    quotes_library,
)
from hetval.analysis.python.statements import SURE
from hetval.groups import distinct, group, reachable
from hetval.knowledge.providers import library_stem
from hetval.model.binary import Binary
from hetval.model.devfiles import PythonPackage
from hetval.model.scene import Process
from hetval.model.target import Package, Target

_SEARCHES = (b"glob", b"listdir", b"scandir", b"iterdir", b"walk(", b"pathfinder", b"metadata")


class Preload(NamedTuple):
    """Libraries that are, or may be, in the process before a file is loaded."""

    libraries: Sequence[Binary]
    how: str
    proven: bool = False


class _Start(NamedTuple):
    """What happens between the user's import and the loading of one file."""

    brought: dict[str, Process]  # the extensions that are sure to be imported by then
    is_reached: bool  # the file is sure to be imported, so that `before` is all that can help it
    before: dict[str, bool]  # the modules that are imported by then, or only may be


class Preloading:
    """For one environment, in which each binary has been loaded by itself."""

    def __init__(
        self,
        target: Target,
        package_of: Callable[[Path], PythonPackage | None],
        everyone: Sequence[Process],
    ):
        self._target, self._package_of, self._everyone = target, package_of, everyone
        self._needs = functools.cache(self._needed_wheels)
        self._kinds = functools.cache(self._kinds_of)
        self._has_opener = functools.cache(opens_libraries)
        self._imports: dict[int, set[str]] = {}
        self._modules: dict[frozenset[int], Modules] = {}

    def copy_of(self, name: str, user: Binary) -> Binary | None:
        """The library that would answer to a needed name: its own package's, or a dependency's."""
        owner = self._target.owner(user.path)
        copies = [b for b in self._by_soname.get(name, ()) if b.machine == user.machine]
        near = self._needs(owner) if owner and copies[1:] else []

        def distance(copy: Binary) -> int:
            theirs = self._target.owner(copy.path)
            return near.index(theirs) if theirs and theirs in near else len(near)

        return min(copies, key=distance, default=None)

    def rivals_of(self, process: Process) -> list[Binary]:
        """Other wheels' libraries with the name of one that it needs, that lack what it uses."""
        found: list[Binary] = []
        for link in process.direct:
            own = link.found and self._target.owner(link.found.path)
            copies = self._by_soname.get(link.name, ())
            if link.found and own and any(copy is not link.found for copy in copies):
                used = list(filter(link.found.defines, process.root.imports))
                kinds = (
                    same for same in self._kinds(link.name) if not all(map(same[0].defines, used))
                )
                lacking = sorted(chain(*kinds), key=copies.index)
                found += (x for x in lacking if self._target.owner(x.path) not in (own, None))
        return found

    def _kinds_of(self, soname: str) -> list[list[Binary]]:
        """The libraries of one name, with those together that offer the same."""

        def offer(copy: Binary) -> Hashable:
            return frozenset((s.name, s.version, s.default) for s in copy.exports)

        return list(group(self._by_soname[soname], offer).values())

    def of(self, root: Binary, copies: Collection[Binary]) -> Preload | None:
        """How these may be loaded before `root`; nothing if they can't be."""
        package = self._package_of(root.path) if root.kind == "library" and copies else None
        if not package or not is_part(package, root):
            return None
        bringers = self._bringers(root, copies)
        starts = [self._start(root, package, entry, bringers, copies) for entry in entries(package)]
        for start in starts:
            loaded = distinct(*(process.loaded for process in start.brought.values()))
            if set(loaded).issuperset(copies):
                return Preload(
                    loaded, f"after {next(iter(start.brought))}, which is imported first", True
                )
        reached = [start for start in starts if start.is_reached]
        before = reached[0].before if reached and len(reached) == len(starts) else None
        how = self._guess(root, package, copies, bringers, before)
        return Preload(list(copies), how) if how else None

    def _start(
        self,
        root: Binary,
        package: PythonPackage,
        entry: str,
        bringers: dict[str, Process],
        copies: Collection[Binary],
    ) -> _Start:
        theirs = (self._package_of(process.root.path) for process in bringers.values())
        modules = self._modules_of([package, *filter(None, theirs)])
        name = package.module(root.path) if roles.is_python_extension(root) else ""
        brought: dict[str, Process] = {}
        lacking, before = set(copies), dict[str, bool]()
        for kind, module, file in modules.importing(entry):
            text = package.sources[file] if file and file in package.sources else b""
            if kind == "call":
                if not name and self._has_opener(text):
                    break  # it may be opening the file
            elif module == name and kind != "function":
                return _Start(brought, kind in SURE and is_importable(root), before)
            elif kind in SURE and module in bringers:
                brought[module] = bringers[module]
                if not (lacking := lacking - bringers[module].members):
                    break
            before[module] = kind in SURE
        return _Start(brought, False, before)

    def _guess(
        self,
        root: Binary,
        package: PythonPackage,
        copies: Collection[Binary],
        bringers: dict[str, Process],
        before: dict[str, bool] | None,
    ) -> str:
        """`before` are the only modules that count, if that is known."""
        texts: Iterable[bytes] = package.sources.values()
        if before is None:
            imported = self._imported(package)
        else:
            modules = self._modules_of([package])
            unread = [name for name, is_sure in before.items() if not is_sure]
            more = reachable(unread, lambda name: (step.module for step in modules.steps(name)))
            names = [*before, *more]
            imported = {name.partition(".")[0] for name in names} | bringers.keys() & set(names)
            if any(path.suffix == ".pth" for path in package.sources):
                return "if its .pth file opens that first, as it may"
            if self._extensions.keys().isdisjoint(names):  # which could run any of its code
                texts = list(map(modules.text, names))
        if any(map(self._has_opener, texts)) and self._may_mean(package, texts, copies):
            return "if its package opens that first, as it may"
        own = package.module(root.path).partition(".")[0]
        for name in bringers:
            top = name.partition(".")[0]
            is_bare = not package.sources and self._is_required(bringers[name].root, root)
            if is_bare or name in imported or (top in imported if top != own else before is None):
                return f"after {name if top == own else top} is imported"
        helpers = sorted(self._helpers(copies, imported - {own}, bringers.values()))
        if helpers:
            return f"if {helpers[0]} loads that first, as it may"
        is_named = (quotes_library(text, root.path.name) for text in package.sources.values())
        is_offered = package.is_whole and not roles.is_python_extension(root) and not any(is_named)
        return "if whoever opens it has loaded that first" * is_offered

    def _may_mean(
        self, package: PythonPackage, texts: Iterable[bytes], copies: Iterable[Binary]
    ) -> bool:
        """Whether a wheel's source names one of the libraries or its folder, or searches."""
        words = {library_stem(copy.name).partition(".")[0].partition("-")[0] for copy in copies}
        words |= {copy.path.parent.name for copy in copies} - {"lib", "lib64"}
        folders = (theirs.folder for copy in copies if (theirs := self._package_of(copy.path)))
        words |= {folder.name for folder in folders} - {package.folder.name, "lib", "lib64"}
        signs = [*map(os.fsencode, words), *_SEARCHES]
        return not package.is_whole or any(sign in text for text in texts for sign in signs)

    def _helpers(
        self, copies: Iterable[Binary], imported: set[str], bringers: Iterable[Process]
    ) -> Iterator[str]:
        """The other packages that it imports, and that could load a copy."""
        holders = {self._target.owner(copy.path) for copy in copies}
        brings = {self._target.owner(process.root.path) for process in bringers} - {None}
        for copy in copies:
            theirs = self._package_of(copy.path)
            if theirs and theirs.folder.name in imported and self._opens(theirs):
                yield theirs.folder.name
        named = {entry for top in imported for entry in self._by_top.get(top, ())}
        for _, wheel in sorted(named, key=itemgetter(0)):
            if not holders.isdisjoint(needs := self._needs(wheel)):
                theirs = self._package_of(wheel.root / wheel.files[0])
                if not brings.isdisjoint(needs[1:]) or (theirs and self._opens(theirs)):
                    yield wheel.name

    @functools.cached_property
    def _by_top(self) -> dict[str, list[tuple[int, Package]]]:
        """The wheels that have each top-level module, with their place among them all."""
        found: dict[str, list[tuple[int, Package]]] = {}
        for place, (wheel, tops) in enumerate(self._tops.items()):
            for top in tops:
                found.setdefault(top, []).append((place, wheel))
        return found

    def _bringers(self, root: Binary, copies: Collection[Binary]) -> dict[str, Process]:
        """By module, the extensions that work by themselves and load a copy."""
        return {
            name: process
            for name, process in self._extensions.items()
            if process.root is not root and not process.members.isdisjoint(copies)
        }

    def _is_required(self, binary: Binary, user: Binary) -> bool:
        owner = self._target.owner(user.path)
        return bool(owner) and self._target.owner(binary.path) in self._needs(owner)

    def _needed_wheels(self, wheel: Package) -> list[Package]:
        """Itself and all that it requires or can use, the nearest first."""

        def following(one: Package) -> Iterable[Package]:
            specs = (*one.depends, *(one.constrains if one is wheel else ()))
            return filter(None, (self._by_name.get(spec_name(spec)) for spec in specs))

        return reachable([wheel], following)

    def _modules_of(self, packages: Sequence[PythonPackage]) -> Modules:
        key = frozenset(id(package.sources) for package in packages)
        if key not in self._modules:
            self._modules[key] = Modules(packages)
        return self._modules[key]

    def _opens(self, package: PythonPackage) -> bool:
        return any(map(self._has_opener, package.sources.values()))

    def _imported(self, package: PythonPackage) -> set[str]:
        if id(package.sources) not in self._imports:
            self._imports[id(package.sources)] = imported_by(package)
        return self._imports[id(package.sources)]

    @cached_property
    def _by_soname(self) -> dict[str, list[Binary]]:
        libraries = (p.root for p in self._everyone if p.root.kind == "library")
        return group((b for b in libraries if "/stubs/" not in str(b.path)), lambda b: b.soname)

    @cached_property
    def _by_name(self) -> dict[str, Package]:
        return {package.name: package for package in self._target.packages}

    @cached_property
    def _tops(self) -> dict[Package, set[str]]:
        """The top-level names of each wheel that has Python code."""
        found = {}
        for wheel in self._target.packages:
            start = f"{wheel.site}/".removeprefix(f"{wheel.root}/")
            names = (n.removeprefix(start) for n in wheel.files if wheel.site and n.endswith(".py"))
            if tops := {name.partition("/")[0].removesuffix(".py") for name in names}:
                found[wheel] = tops
        return found

    @cached_property
    def _extensions(self) -> dict[str, Process]:
        whole = (p for p in self._everyone if not p.missing and is_importable(p.root))
        found = ((self._package_of(process.root.path), process) for process in whole)
        return {package.module(p.root.path): p for package, p in found if package}


def is_part(package: PythonPackage, library: Binary) -> bool:
    """Whether the code around a library is there to load it."""
    is_package = package.is_whole or package.folder / "__init__.py" in package.sources
    return is_package or roles.is_python_extension(library)
