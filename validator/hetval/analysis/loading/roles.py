"""Whether a library is there for anybody to link, or for one program to open."""

import os
import re
from collections.abc import Hashable, Iterable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from hetval import patterns
from hetval.binary.mapped import places
from hetval.groups import group
from hetval.model.binary import Binary
from hetval.model.scene import Process, Scene
from hetval.model.target import Target

_OPENERS = ("dlopen", "dlmopen", "lt_dlopen", "lt_dlopenext", "lt_dlopenadvise", "g_module_open")
# A folder below a `lib`, other than Debian's lib/x86_64-linux-gnu, or one named for plugins.
_PRIVATE_FOLDER = patterns.lazy(
    r"/lib(?:64)?/(?![^/]+-linux-\w+/$).+|/(?:libexec|[^/]*(?:plug-?in|module|extension)s?)/"
)
_REST = patterns.lazy(rb"[^\0]*\0?")
_MOST_TEXT, _MOST_WORDS = 64 << 20, 1 << 20  # bytes searched, and bytes split into strings
_FEW = 20  # names, each of which is found faster than the text is split


class _Text(NamedTuple):
    """What of a binary's read-only data could name a library. It is read once for them all."""

    libraries: bytes  # its strings, from each `lib` on
    tails: set[bytes]  # and from their first underscore on


_texts: WeakKeyDictionary[Binary, _Text] = WeakKeyDictionary()
_entries: WeakKeyDictionary[Binary, dict[bytes, list[bytes]]] = WeakKeyDictionary()


def is_private(library: Binary, target: Target) -> bool:
    """Whether no `-l` flag would find it, by its name or its folder."""
    whole = f"{library.path.parent}/"
    folder = whole.removeprefix(str(target.root))
    if folder != whole and not target.packager.owns_files and not re.search("/lib(64)?/", folder):
        # The target may be a folder of plugins. What is further up, as /var/lib is, says nothing.
        folder = "/".join(("", *target.root.parts[-3:])) + folder
    return not library.path.name.startswith("lib") or bool(_PRIVATE_FOLDER.search(folder))


def is_versioned(library: Binary) -> bool:
    """Whether its SONAME has a number, as that of a library for anybody to link does."""
    return bool(re.search(r"\.so\.\d|\.\d+\.dylib", library.soname))


def is_python_extension(library: Binary) -> bool:
    """Whether it has the entry point that `import` calls."""
    module = library.path.name.partition(".")[0]
    names = library.exported
    if f"PyInit_{module}" in names or f"PyModExport_{module}" in names:
        return True
    return f"init{module}" in names and bool(library.imported.starting("Py_InitModule"))


def other_module(library: Binary) -> str:
    """The module that a file with an extension's name was compiled as, if that is another."""
    if not re.search(r"\.(cpython-[\w-]+|abi3)\.so$", library.path.name):
        return ""
    entries = library.exported.starting("PyInit_")
    return "" if is_python_extension(library) else min(entries, default="").removeprefix("PyInit_")


def is_python(binary: Binary) -> bool:
    """Whether it is the interpreter."""
    return binary.kind == "executable" and bool(re.fullmatch(r"python[\d.]*t?", binary.path.name))


def opens_plugins(binary: Binary) -> bool:
    """Whether it calls dlopen."""
    return any(name in _OPENERS for name in binary.imported.holding("open"))


def names(binary: Binary, library: Binary) -> bool:
    """Whether its text holds the library's name for dlopen, or an entry point for dlsym."""
    if binary is library:
        return False
    if binary not in _texts:
        data = _constants(binary)
        libraries = b"".join(_from_each_lib(data))
        _texts[binary] = _Text(libraries, set(re.findall(rb"_[^\0]*", data[:_MOST_WORDS])))
    libraries, tails = _texts[binary]
    stem = os.fsencode(re.sub(r"\.(so|dylib).*", "", library.name))
    if stem.startswith(b"lib"):
        is_named = stem + b"." in libraries or stem + b"\0" in libraries
    else:
        is_named = re.search(re.escape(stem) + rb"[.\0]", _constants(binary)) is not None
    return is_named or _names_entry(binary, library, tails)


def _from_each_lib(data: memoryview) -> Iterator[bytes]:
    end = 0
    for at in places(data, b"lib"):
        if at >= end and (rest := _REST.match(data, at)):
            end = rest.end()
            yield rest[0]


def _names_entry(binary: Binary, library: Binary, tails: set[bytes]) -> bool:
    if library not in _entries:
        inner = (os.fsencode(name) for name in library.exported if "_" in name.strip("_"))
        _entries[library] = group(inner, lambda name: name[name.index(b"_") :])
    entries = _entries[library]
    likely = {name for tail in entries.keys() & tails for name in entries[tail]}
    text = b"\0%b\0" % bytes(_constants(binary)[:_MOST_WORDS]) if likely else b""
    if len(likely) > _FEW:
        likely.intersection_update(text.split(b"\0"))
    else:
        likely = {name for name in likely if b"\0%b\0" % name in text}
    found = set(map(os.fsdecode, likely))
    return bool(found and found.difference(binary.imported) - binary.export_names)


def _constants(binary: Binary) -> memoryview:
    section = binary.section(".rodata") or binary.section("__cstring")
    return section.data[:_MOST_TEXT] if section else memoryview(b"")


def may_open(opener: Binary, plugin: Process, target: Target) -> bool:
    """Whether a caller of dlopen could be the host of a library that can't load alone."""
    library = plugin.root
    if is_python_extension(library) or is_python(opener):
        return is_python_extension(library) and is_python(opener)
    if opener.kind == "executable":
        return is_private(library, target) or not library.soname or names(opener, library)
    if any(link.name == opener.soname for link in plugin.missing) and is_private(library, target):
        return True  # what it lacks is its host, which is loaded already
    return opener.path.parent == library.path.parent and names(opener, library)


def related(scene: Scene, one: Binary, other: Binary) -> bool:
    """Whether two binaries ship together: in one package, or else in one target or folder."""
    return any(map(families(scene, one).__contains__, families(scene, other)))


def families(scene: Scene, binary: Binary) -> tuple[Hashable, ...]:
    """What it has in common with each binary that it is `related` to."""
    if owner := scene.owner(binary):
        return (owner,)
    folder = str(binary.path.parent)
    return (scene, folder) if binary in scene.own else (folder,)


def by_family(scene: Scene, binaries: Iterable[Binary]) -> dict[Hashable, list[Binary]]:
    """Each under all of its `families`."""
    found: dict[Hashable, list[Binary]] = {}
    for binary in binaries:
        for family in families(scene, binary):
            found.setdefault(family, []).append(binary)
    return found
