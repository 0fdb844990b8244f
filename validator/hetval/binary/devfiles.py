"""Find and read the Fortran modules, `.pc` files, CMake files and compiler wrappers in a list."""

import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from hetval import patterns
from hetval.model.devfiles import BuildFile, FortranModule

MAX_TEXT = 4 << 20

_GFORTRAN = patterns.lazy(rb"GFORTRAN module version '(\d{1,4})'")
_OTHER_MODULES = {
    "ifx": patterns.lazy(rb"(?s)..\x01\x00.{0,64}k820309"),
    "flang": patterns.lazy(rb"(\xef\xbb\xbf)?!mod\$ v\d"),
    "nvfortran": patterns.lazy(rb"V\d+ :0x[0-9a-f]+ "),
}
_SHELL = patterns.lazy(rb"#![^\n]*[/ ](ba|da|k|z)?sh\b")
_CMAKE_ITSELF = patterns.lazy(r"/share/cmake-\d")


def fortran_modules(files: Iterable[Path]) -> Iterator[FortranModule]:
    """The modules among these files. Many other things are named `.mod` too."""
    for path in files:
        if not str(path).endswith(".mod"):
            continue
        start = _start(path, 1024)
        if start.startswith(b"\x1f\x8b"):
            try:
                start = zlib.decompressobj(wbits=31).decompress(start, 256)
            except zlib.error:
                continue
        if match := _GFORTRAN.match(start):
            yield FortranModule(path, "gfortran", int(match[1]))
        for compiler, signature in _OTHER_MODULES.items():
            if signature.match(start):
                yield FortranModule(path, compiler)


def build_files(files: Iterable[Path]) -> Iterator[BuildFile]:
    """The files among these that pkg-config, CMake or a compiler wrapper would read."""
    for path in files:
        name = str(path)
        if name.endswith(".pc"):
            yield BuildFile(path, "pkg-config", _text(path))
        elif name.endswith(".cmake") and not _CMAKE_ITSELF.search(name):
            yield BuildFile(path, "cmake", _text(path))
        elif name.endswith("-wrapper-data.txt"):
            # These lie in share/NAME/, and some packages ship them without their program.
            program = path.name.removesuffix("-wrapper-data.txt")
            if os.path.lexists(path.parent.parent.parent / "bin" / program):
                yield BuildFile(path, "wrapper-data", _text(path))
        elif name.rpartition("/")[0].endswith("/bin") and (start := _start(path, 512))[:2] == b"#!":
            # Of another language, only the line that names the interpreter is understood.
            first = start.partition(b"\n")[0].decode(errors="replace")
            yield BuildFile(path, "script", _text(path) if _SHELL.match(start) else first)


def launchers(files: Iterable[Path]) -> Iterator[BuildFile]:
    """The scripts among these files that set the loader's search path."""
    for path in files:
        if path.suffix in ("", ".sh") and _start(path, 2) == b"#!":
            text = _text(path)
            yield from [BuildFile(path, "script", text)] * ("LD_LIBRARY_PATH=" in text)


def _text(path: Path) -> str:
    return _start(path, MAX_TEXT).decode("utf-8-sig", errors="replace")


def _start(path: Path, size: int) -> bytes:
    """A file that can't be opened is reported where binaries are read."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return b""
    with open(path, "rb") as file:
        return file.read(min(size, os.path.getsize(path)))  # room for all `size` is slow to get
