"""Load each binary of a target on paper, the way that its users will."""

import os
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path

from hetval.analysis.excuses.preloaded import PRELOADED
from hetval.analysis.excuses.search_path import Openers, Way, other_ways
from hetval.analysis.loading.roles import is_python, opens_plugins
from hetval.analysis.python.preloading import Preloading
from hetval.binary.loader.ldso import THIS_MACHINE, Loader, Source
from hetval.binary.read import Reader
from hetval.groups import distinct
from hetval.knowledge import mpi, system
from hetval.knowledge.manylinux import is_everywhere
from hetval.model.binary import Binary
from hetval.model.devfiles import PythonPackage
from hetval.model.report import Excused
from hetval.model.scene import Link, Process
from hetval.model.target import Target

_USERS_TRIED = 3  # for a library that loads alone too


class TargetLoader:
    """Chooses the loader, and what it may take from this machine."""

    def __init__(
        self, target: Target, read: Reader, python_package: Callable[[Path], PythonPackage | None]
    ):
        self._target, self._python_package = target, python_package
        self._read = read
        self.excused: list[Excused] = []  # by `in_context`
        self._loader = Loader(read, self._source, target.library_path)
        self._lenient = Loader(read, _from_machine, target.library_path)
        self._with_more: dict[tuple[str, ...], Loader] = {}
        externals = (package.name for package in target.packages if package.external)
        self._site_mpi = set(map(mpi.family_of_package, externals)) - {None}

    def alone(self, binaries: Iterable[Binary]) -> list[Process]:
        """Each executable and library, loaded by itself."""
        processes = [self._load(b) for b in binaries if b.kind in ("executable", "library")]
        loaders = (p.root.interpreter for p in processes if p.root.kind == "executable")
        if any(loader and not system.is_usual_loader(loader) for loader in loaders):
            return processes
        return list(map(self._after_libc, processes))

    def in_context(
        self,
        processes: Sequence[Process],
        neighbours: Callable[[], Sequence[Process]],
        folders: Mapping[Binary, Iterable[str]],
    ) -> Iterator[Process]:
        """Each process at its best: a library may count on the RPATH of the program that uses it.

        `folders` are those that hold a link to a binary.
        """
        any_broken = any(p.missing and p.root.kind == "library" for p in processes)
        for_python = self._target.packager.for_python
        everyone = [*processes, *(neighbours() if any_broken or for_python else ())]
        preloading = Preloading(self._target, self._python_package, everyone)
        callers = (p for p in everyone if opens_plugins(p.root) or is_python(p.root))
        openers = Openers(list(callers) if any_broken else [], self._target)
        users: dict[Binary, list[Process]] = defaultdict(list)
        for process in sorted(everyone, key=lambda process: process.root.kind != "executable"):
            for binary in process.loaded[1:]:
                users[binary].append(process)
        for process in processes:
            root = process.root
            # One that loads may have found the machine's copy of what its program brings along.
            tried = users[root] if process.missing else users[root][:_USERS_TRIED]
            ways: Iterable[Way] = (
                Way(user.part(root), f"within {user.root.name}, which needs it", True)
                for user in tried
            )
            if process.missing and root.format == "elf":
                loaders = self._loader, self._lenient
                others = other_ways(process, self._target, openers, folders.get(root, ()), loaders)
                ways = chain(ways, self._preloaded(process, preloading), others)
            elif for_python and root.format == "elf":
                preload = preloading.of(root, preloading.rivals_of(process))
                if preload and preload.proven:  # the loader then searches for no other of that name
                    yield self._loader.load(root, first=preload.libraries)
                    continue
                ways = chain(ways, self._preloaded(process, preloading))
            yield self._best(process, ways)

    def load_with(self, binary: Binary, folders: tuple[str, ...]) -> Process:
        """By itself, with more folders on LD_LIBRARY_PATH."""
        if folders not in self._with_more:
            path = (*self._target.library_path, *folders)
            self._with_more[folders] = Loader(self._read, self._source, path)
        return self._with_more[folders].load(binary)

    def c_library(self) -> list[Binary]:
        """This machine's libc and libm."""
        return [*self._lenient.installed("libc.so.6"), *self._lenient.installed("libm.so.6")]

    def this_python(self) -> list[Binary]:
        """The running interpreter and its libraries."""
        programs = self._read(os.path.abspath(sys.executable))
        return [binary for program in programs for binary in self._lenient.load(program).loaded]

    def _preloaded(self, alone: Process, preloading: Preloading) -> Iterator[Way]:
        """With the environment's copies of what it lacks, or took from this machine."""
        root, process = alone.root, alone
        copies: dict[Binary, None] = {}
        while True:
            names = (link.name for link in process.links if link.missing or self._is_stand_in(link))
            found = (preloading.copy_of(name, root) for name in names)
            if not (more := [copy for copy in found if copy and copy not in copies]):
                break
            copies.update(dict.fromkeys(more))
            process = self._loader.load(root, first=copies)
        if preload := preloading.of(root, copies):
            process = self._loader.load(root, first=preload.libraries)
            yield Way(process, preload.how, preload.proven, PRELOADED)

    def _is_stand_in(self, link: Link) -> bool:
        """Whether this machine has a library that a wheel may bring too, as it has CUDA's."""
        if not (link.found and self._target.packager.for_python) or system.is_glibc(link.name):
            return False
        return not (is_everywhere(link.name) or link.path.startswith(f"{self._target.root}/"))

    def _after_libc(self, process: Process) -> Process:
        """A library that brings a libc still gets the one that its process started with."""
        root = process.root
        libc = next((b for b in process.loaded[1:] if b.soname == system.LIBC), None)
        if root.kind != "library" or not libc or system.is_glibc(root.name):
            return process
        usual = next(iter(self._lenient.installed(system.LIBC)), libc)
        if libc is usual or not libc.path.is_relative_to(self._target.root):
            return process
        return self._loader.load(root, self._lenient.load(usual))

    def _load(self, binary: Binary) -> Process:
        if binary.format == "macho":
            from hetval.binary.loader import dyld

            return dyld.load(binary, self._read)
        home = [str(binary.path.parent)] if system.is_glibc(binary.name) else []  # one build's
        return self._loader.load(binary, rpath=home)

    def _best(self, alone: Process, ways: Iterable[Way]) -> Process:
        best, least = Way(alone, "", True), self._shortfall(alone)
        for way in ways if any(least) else ():
            shortfall = self._shortfall(way.process)
            if (shortfall, not way.proven) < (least, not best.proven):
                best, least = way, shortfall
            if not any(least) and best.proven:
                break
        if len(best.process.missing) < len(alone.missing):
            left = {link.name for link in best.process.missing}
            names = distinct(link.name for link in alone.missing if link.name not in left)
            subject = self._target.subject(alone.root.path)
            why = f"{alone.root.name} finds {', '.join(names) or 'more'} {best.how}"
            self.excused.append(
                best.excuse.grant(subject, "missing-library", why, proven=best.proven)
            )
        return best.process

    def _shortfall(self, process: Process) -> tuple[int, int, int]:
        """How many libraries it lacks, how many its root does, and how many come from outside."""
        inside = f"{self._target.root}/"
        outside = (b for b in process.loaded if not str(b.path).startswith(inside))
        direct = sum(link.needer is process.root for link in process.missing)
        return len(process.missing), direct, sum(not system.is_glibc(b.name) for b in outside)

    def _is_only_there(self, name: str, needer: Binary) -> bool:
        """Whether the machines that were asked about have what this one can't stand in for."""
        machines = self._target.machines
        if not machines or needer.machine != THIS_MACHINE:
            return bool(machines)
        if not all(system.is_on(machine, name) for machine in machines):
            return False
        needed = set(needer.versions_needed.get(name, ()))
        return not any(needed <= own.versions_defined for own in self._lenient.installed(name))

    def _source(self, name: str, needer: Binary) -> Source:
        if not self._target.packager.self_contained and self._is_only_there(name, needer):
            return "assumed"
        if not self._target.packager.self_contained or system.is_driver(name):
            return _from_machine(name, needer)
        if system.is_glibc(name) or self._target.packager.system_has(name):
            return "any system"
        return "assumed" if mpi.family_of_library(name) in self._site_mpi else "nowhere"


def _from_machine(name: str, _: Binary) -> Source:
    return "assumed" if system.is_driver(name) else "machine"
