"""What dyld would load for a Mach-O binary, after dyld(1) and dyld's `Loader.cpp`.

Environment variables are not read. Nor are the fallback folders searched, which dyld dropped for
binaries built with the SDK of macOS 14 or later. Since macOS 12 it ignores compatibility versions.
"""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from hetval.groups import distinct
from hetval.model.binary import Binary
from hetval.model.scene import Link, Process

# These live in the shared cache: since macOS 11 they are not on disk even on a Mac.
_SYSTEM = ("/usr/lib/", "/System/")
# An RPATH into /usr/lib finds only what macOS ships. These are the ones linked through @rpath.
_SYSTEM_BY_RPATH = ("/System/", "/usr/lib/swift/libswift", "/usr/lib/libc++", "/usr/lib/libz.")
_PROGRAM_FOLDERS = ("bin", "MacOS")

Read = Callable[[Path], tuple[Binary, ...]]


def load(root: Binary, read: Read) -> Process:
    """Load `root` and all that it needs. `read` gives a file's slices, or none."""
    program = _program_folder(root)
    by_name = {root.soname: root}  # a loaded library answers to its install name
    links, done = [], set()
    # dyld loads all that an image needs, then descends into each of those in turn.
    stack: list[tuple[Binary, tuple[str, ...]]] = [(root, ())]
    while stack:
        needer, inherited = stack.pop()
        if needer in done:
            continue
        done.add(needer)
        # Each image searches its own RPATHs, then those of the images that led to it.
        rpaths = distinct(_rpaths(needer, program), inherited)
        children = []
        for name in distinct(needer.needed):
            if name in by_name and not name.startswith(("@loader_path", "@executable_path")):
                link = Link(needer, name, by_name[name], str(by_name[name].path))
            else:
                link = _search(needer, name, rpaths, program, read)
            links.append(link)
            if link.found:
                by_name.setdefault(link.found.soname, link.found)
                children.append((link.found, rpaths))
        stack += reversed(children)
    loaded = distinct([root], (link.found for link in links if link.found))
    return Process(root, loaded, tuple(links))


def _search(needer: Binary, name: str, rpaths: tuple[str, ...], program: str, read: Read) -> Link:
    if name.startswith(_SYSTEM):
        return Link(needer, name, None, name, system=True)
    tried = []
    for path in _candidates(needer, name, rpaths, program):
        if path.startswith(_SYSTEM_BY_RPATH):
            return Link(needer, name, None, path, system=True)
        for found in () if path.startswith(_SYSTEM) else read(Path(path)):
            is_dylib = (found.format, found.kind) == ("macho", "library") and found.soname
            if is_dylib and found.machine == needer.machine:  # a bundle has no install name
                return Link(needer, name, found, path)
        tried.append(os.path.normpath(os.path.dirname(path)))
    if not name.startswith(("/", "@")):
        tried.append("a path relative to the working directory")
    return Link(needer, name, None, tried=distinct(tried))


def _candidates(needer: Binary, name: str, rpaths: tuple[str, ...], program: str) -> Iterator[str]:
    """Only dlopen tries a relative name on the RPATHs. The working folder doesn't count."""
    path = _expand(name, needer, program)
    if path.startswith("/"):
        yield path
    elif name.startswith("@rpath/"):
        yield from (os.path.join(folder, name.removeprefix("@rpath/")) for folder in rpaths)


def _rpaths(binary: Binary, program: str) -> tuple[str, ...]:
    folders = (_expand(entry, binary, program) for entry in binary.rpath)
    return tuple(folder for folder in folders if folder.startswith("/"))


def _expand(path: str, binary: Binary, program: str) -> str:
    first, slash, rest = path.partition("/")
    start = {"@loader_path": str(binary.path.parent), "@executable_path": program}
    return start.get(first, first) + slash + rest


def _program_folder(root: Binary) -> str:
    """@executable_path. A library is taken to be loaded by a program of its prefix or bundle."""
    if root.kind != "executable":
        for folder in root.path.parents[:-1]:
            for name in _PROGRAM_FOLDERS:
                if os.path.isdir(folder / name):
                    return str(folder / name)
    return str(root.path.parent)
