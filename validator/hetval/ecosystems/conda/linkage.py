"""Which libraries a package's binaries need, and which they can do without."""

import re

from hetval.binary.read import read_binaries
from hetval.model.binary import Binary
from hetval.model.release import Linkage
from hetval.model.target import Target

_LIBRARY = re.compile(rb"(lib[\w+-]{1,80}(?:\.so[.\d]{0,20}|[.\d]{0,20}\.dylib))\0")
_TOOLCHAINS = ("_", "pthread_")  # weak references that compilers and their headers add


def linkage_of(target: Target) -> dict[str, Linkage]:
    """By path in the package."""
    files = (path for path in target.files if path.is_file() and not path.is_symlink())
    return {
        str(path.relative_to(target.root)): _linkage(binary)
        for path in files
        for binary in read_binaries(path)
        if binary.kind in ("library", "executable")
    }


def _linkage(binary: Binary) -> Linkage:
    opens = any(symbol.name == "dlopen" for symbol in binary.imports)
    text = (binary.section(".rodata") or binary.section("__cstring")) if opens else None
    named = {name.decode() for name in _LIBRARY.findall(text.data)} if text else set()
    weak = (s.name for s in binary.imports if s.weak and not s.name.startswith(_TOOLCHAINS))
    return Linkage(
        tuple(name for name in binary.needed if name not in binary.optional),
        tuple(sorted(named.union(binary.optional))),
        tuple(sorted(weak)),
    )
