"""glibc's search for libraries, as in ld.so(8) and elf/dl-load.c. Nothing is run.

It reads no environment variable, and searches no folder that depends on the working directory.
It knows no processor, so of a library's builds it takes the one that the most processors load:
glibc-hwcaps folders come last, and the lowest level first.
"""

import os
import re
import struct
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from hetval import patterns
from hetval.binary.read import Reader
from hetval.errors import InputError
from hetval.groups import distinct
from hetval.knowledge import system
from hetval.model.binary import Binary
from hetval.model.scene import Link, Process

# Where a needed name may come from, besides the folders that the binaries name. What is `assumed`
# is on the user's system, which we can't look at; for `any system`, this machine's may stand in.
Source = Literal["machine", "nowhere", "assumed", "any system"]

THIS_MACHINE = os.uname().machine.replace("arm64", "aarch64")
MAX_LOADED = 1000
LD_SO_CACHE = Path("/etc/ld.so.cache")
_CACHE_MAGIC = b"glibc-ld.so.cache1.1"
_CACHE_HWCAPS = 1 << 62  # marks an entry in a glibc-hwcaps folder
# From each architecture's dl-hwcaps-subdirs.c.
_HWCAPS = {
    "x86_64": ("x86-64-v2", "x86-64-v3", "x86-64-v4"),
    "ppc64le": ("power9", "power10"),
    "s390x": ("z13", "z14", "z15", "z16"),
}
_TOKEN = patterns.lazy(r"\$(?:(ORIGIN|LIB|PLATFORM)(?!\w)|\{(ORIGIN|LIB|PLATFORM)\})")


class _Loaded(NamedTuple):
    binary: Binary
    origin: str  # the folder that it was found in; the loader resolves no link for a library
    inherited: tuple[str, ...]  # the RPATHs of those that loaded it, nearest first


class Loader:
    """Loads ELF binaries on paper."""

    def __init__(
        self,
        read: Reader,
        source: Callable[[str, Binary], Source] = lambda name, needer: "machine",
        library_path: Sequence[str] = (),
    ):
        self._read = read
        self._source = source
        self._library_path = tuple(library_path)
        self._is_folder = cache(os.path.isdir)
        self._rpath = cache(self._own_rpath)
        self._here: dict[tuple[str, str, bool], Link] = {}
        self._search = cache(self._search_needed)

    def load(
        self,
        root: Binary,
        host: Process | None = None,
        origin: str = "",
        rpath: Sequence[str] = (),
        first: Iterable[Binary] = (),
    ) -> Process:
        """Load a binary breadth first: by itself, or as `host` would with dlopen.

        `origin` is the folder that it is opened in, and `rpath` is that of an unknown program.
        The libraries `first` have been opened already.
        """
        by_name = {one.soname: Link(root, one.soname, one, str(one.path)) for one in first}
        by_name |= self._loaded_first(root, host)
        inherited = tuple(rpath)
        if host:
            inherited += self._rpath(host.root, str(host.root.path.parent))
        queue = [_Loaded(root, origin or str(root.path.parent), distinct(inherited))]
        seen, links = {root}, list(self._interpreter(root))
        for binary, origin, inherited in queue:
            if binary.rpath:
                inherited = tuple(dict.fromkeys(self._rpath(binary, origin) + inherited))
            for link in self._search(binary, origin, () if binary.runpath else inherited):
                known = by_name.get(link.name)  # what is loaded already is not searched for
                if known and known.found is not link.found:
                    link = Link(binary, link.name, known.found, known.path)
                links.append(link)
                if link.found:
                    by_name.setdefault(link.name, link)
                    if link.found not in seen:
                        seen.add(link.found)
                        by_name.setdefault(link.found.soname or link.name, link)
                        queue.append(_Loaded(link.found, link.path.rpartition("/")[0], inherited))
            if len(queue) > MAX_LOADED:
                raise InputError(f"{root.path} loads more libraries than the limit, {MAX_LOADED}")
        return Process(root, tuple(item.binary for item in queue), tuple(links))

    def installed(self, name: str) -> tuple[Binary, ...]:
        """This machine's library of this name, if it has one."""
        found = (binary for path in self._cache.get(name, ()) for binary in self._read(path))
        return tuple(binary for binary in found if binary.machine == THIS_MACHINE)[:1]

    def installed_names(self) -> Iterable[str]:
        """The libraries that ldconfig has listed on this machine."""
        return self._cache.keys()

    def _loaded_first(self, root: Binary, host: Process | None) -> dict[str, Link]:
        """What answers to a name before any search."""
        by_name = {link.name: link for link in host.links if link.found} if host else {}
        for top in (root, host.root) if host else (root,):
            by_name.setdefault(top.soname, Link(top, top.soname, top, str(top.path)))
        for loader in self._read(root.interpreter) if root.kind == "executable" else ():
            by_name[loader.soname] = Link(root, loader.soname, loader, root.interpreter)
        return by_name

    def _on_this_machine(self, name: str, needer: Binary) -> Link:
        """Look in the loader's cache and its default folders."""
        key = (name, needer.machine, needer.default_paths)
        if key not in self._here:
            self._here[key] = self._search_machine(name, needer)
        return Link(needer, *self._here[key][1:])

    def _search_machine(self, name: str, needer: Binary) -> Link:
        folders = _default_folders(needer.machine)
        paths = [*self._cache.get(name, ()), *self._paths(folders, name, needer)]
        if not needer.default_paths:
            paths = [path for path in paths if not path.startswith(tuple(f"{f}/" for f in folders))]
        return self._first(needer, name, paths) or Link(
            needer, name, None, tried=(str(LD_SO_CACHE), *(folders if needer.default_paths else ()))
        )

    def _interpreter(self, root: Binary) -> Iterable[Link]:
        """A link only if it is missing: otherwise libc brings the loader in."""
        name = root.interpreter
        is_lost = root.kind == "executable" and name and not self._read(name)
        if is_lost and (not system.is_usual_loader(name) or self._source(name, root) == "machine"):
            yield Link(root, name, None, tried=("the program's interpreter (PT_INTERP)",))

    def _own_rpath(self, binary: Binary, origin: str) -> tuple[str, ...]:
        return self._folders(() if binary.runpath else binary.rpath, origin, binary)

    def _expand(self, entries: Iterable[str], origin: str, binary: Binary) -> tuple[str, ...]:
        def value(token: re.Match[str]) -> str:
            name = token[1] or token[2]
            if name == "LIB":
                return _default_folders(binary.machine)[0][1:]
            return origin if name == "ORIGIN" else binary.machine

        expanded = (_TOKEN.sub(value, entry) for entry in entries)
        return tuple(entry for entry in expanded if entry.startswith("/"))

    def _folders(self, entries: Iterable[str], origin: str, binary: Binary) -> tuple[str, ...]:
        """Resolved, so that `lib/../lib` does not grow along a chain of libraries."""
        return tuple(map(self._read.real_folder, self._expand(entries, origin, binary)))

    def _search_needed(self, binary: Binary, origin: str, rpaths: tuple[str, ...]) -> list[Link]:
        """Each needed name's link, were nothing loaded yet."""
        folders = (*rpaths, *self._library_path, *self._folders(binary.runpath, origin, binary))
        return [self._find(binary, name, origin, folders) for name in distinct(binary.needed)]

    def _find(self, needer: Binary, name: str, origin: str, folders: tuple[str, ...]) -> Link:
        if "/" in name:
            paths = self._expand([name], origin, needer)
            tried = paths or ("a path relative to the working directory",)
            return self._first(needer, name, paths) or Link(needer, name, None, tried=tried)
        link = self._first(needer, name, self._paths(folders, name, needer))
        if link:
            return link
        source = self._source(name, needer)
        link = self._on_this_machine(name, needer) if source in ("machine", "any system") else None
        if link and link.found:
            return link
        if source in ("assumed", "any system"):
            return Link(needer, name, None, system=True)
        return Link(needer, name, None, tried=distinct(folders, link.tried if link else ()))

    def _paths(self, folders: Sequence[str], name: str, needer: Binary) -> Iterator[str]:
        yield from (f"{folder}/{name}" for folder in folders)
        tuned = [folder for folder in folders if self._is_folder(f"{folder}/glibc-hwcaps")]
        for level in _HWCAPS.get(needer.machine, ()):
            yield from (f"{folder}/glibc-hwcaps/{level}/{name}" for folder in tuned)

    def _first(self, needer: Binary, name: str, paths: Iterable[str]) -> Link | None:
        """The loader passes over another machine's file, but stops at any other that won't load."""
        for path in paths:
            found = next(iter(self._read(path)), None)
            if found and found.format == "elf":
                if _processor(found) != _processor(needer):
                    continue
                if (found.kind, found.machine) == ("library", needer.machine):
                    return Link(needer, name, found, path)
            if self._read.exists(path):
                return Link(needer, name, None, path, tried=(os.path.normpath(path),))
        return None

    @cached_property
    def _cache(self) -> dict[str, list[str]]:
        """ldconfig's cache, in the format of glibc 2.2 and later: each name's files, best first."""
        data = LD_SO_CACHE.read_bytes() if LD_SO_CACHE.is_file() else b""
        data = data[data.find(_CACHE_MAGIC) :]
        if not data.startswith(_CACHE_MAGIC):
            return {}
        (count,) = struct.unpack_from("=I", data, len(_CACHE_MAGIC))
        found: dict[str, list[str]] = {}
        entries = struct.iter_unpack("=4xII4xQ", data[48 : 48 + 24 * count])
        for *places, processor in sorted(entries, key=lambda entry: bool(entry[2])):
            if not processor or processor & _CACHE_HWCAPS:
                name, path = (os.fsdecode(data[at : data.index(0, at)]) for at in places)
                found.setdefault(name, []).append(path)
        return found


def _processor(binary: Binary) -> str:
    """Its machine, without the note that another operating system's file has."""
    return binary.machine.partition(",")[0]


@cache
def _default_folders(machine: str) -> tuple[str, ...]:
    """Distributions compile in different ones; a file for another machine is passed over."""
    multiarch = f"lib/{machine.replace('ppc', 'powerpc')}-linux-gnu"
    names = (multiarch, "lib") if os.path.isdir(f"/usr/{multiarch}") else ("lib64", "lib")
    return tuple(f"{top}/{name}" for name in names for top in ("", "/usr"))
