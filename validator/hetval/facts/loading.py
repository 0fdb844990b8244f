"""Load each binary of a target on paper, the way that its users will."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from hetval.analysis.loading.roles import is_python, may_open, opens_plugins
from hetval.binary.loader.ldso import Loader, Source
from hetval.binary.read import Reader
from hetval.knowledge import mpi, system
from hetval.model.binary import Binary
from hetval.model.scene import Process
from hetval.model.target import Target

_USERS_TRIED = 3  # for a library that loads alone too


class TargetLoader:
    """Chooses the loader, and what it may take from this machine."""

    def __init__(self, target: Target, read: Reader):
        self._target = target
        self._read = read
        self._loader = Loader(read, self._source, target.library_path)
        self._lenient = Loader(read, _from_machine, target.library_path)
        externals = (package.name for package in target.packages if package.external)
        self._site_mpi = set(map(mpi.family_of_package, externals)) - {None}

    def alone(self, binaries: Iterable[Binary]) -> list[Process]:
        """Each executable and library, loaded by itself."""
        return [self._load(b) for b in binaries if b.kind in ("executable", "library")]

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
        everyone = [*processes, *(neighbours() if any_broken else ())]
        openers = (
            [p for p in everyone if opens_plugins(p.root) or is_python(p.root)]
            if any_broken
            else []
        )
        users: dict[Binary, list[Process]] = defaultdict(list)
        for process in sorted(everyone, key=lambda process: process.root.kind != "executable"):
            for binary in process.loaded[1:]:
                users[binary].append(process)
        for process in processes:
            root = process.root
            if process.missing:
                ways = self._other_ways(process, users[root], openers, folders[root])
            else:  # it may have found the machine's copy of what its program brings along
                ways = (user.part(root) for user in users[root][:_USERS_TRIED])
            best = self._shortfall(process)
            for way in ways if any(best) else ():
                if (shortfall := self._shortfall(way)) < best:
                    process, best = way, shortfall
                if not any(best):
                    break
            yield process

    def c_library(self) -> list[Binary]:
        """This machine's libc and libm."""
        return [*self._lenient.installed("libc.so.6"), *self._lenient.installed("libm.so.6")]

    def _load(self, binary: Binary) -> Process:
        if binary.format == "macho":
            from hetval.binary.loader import dyld

            return dyld.load(binary, self._read)
        return self._loader.load(binary)

    def _other_ways(
        self, alone: Process, users: list[Process], openers: list[Process], folders: Iterable[str]
    ) -> Iterator[Process]:
        root = alone.root
        yield from (user.part(root) for user in users)
        if root.format != "elf":
            return
        # An environment is used here; a package, anywhere.
        is_here = self._target.packager == "conda" and not self._target.package
        if root.kind == "library":
            for folder in sorted(set(folders) - {str(root.path.parent)}):
                yield self._loader.load(root, origin=folder)
            # Whoever loads a library of a conda environment has an RPATH to its folder.
            home = [str(root.path.parent)] if self._target.packager == "conda" else []
            for host in openers:
                if may_open(host.root, alone, self._target):
                    rpath = home if host.root.kind == "library" else []
                    yield self._loader.load(root, host, rpath=rpath)
                    if is_here and host.missing:
                        yield self._lenient.load(root, host, rpath=rpath)
        if is_here:
            yield self._lenient.load(root)

    def _shortfall(self, process: Process) -> tuple[int, int, int]:
        """How many libraries it lacks, how many its root does, and how many come from outside."""
        inside = f"{self._target.root}/"
        outside = (b for b in process.loaded if not str(b.path).startswith(inside))
        direct = sum(link.needer is process.root for link in process.missing)
        return len(process.missing), direct, sum(not system.is_glibc(b.name) for b in outside)

    def _source(self, name: str, needer: Binary) -> Source:
        if self._target.packager != "conda" or system.is_driver(name):
            return _from_machine(name, needer)
        if system.is_glibc(name):
            return "any system"
        return "assumed" if mpi.family_of_library(name) in self._site_mpi else "nowhere"


def _from_machine(name: str, _: Binary) -> Source:
    return "assumed" if system.is_driver(name) else "machine"
