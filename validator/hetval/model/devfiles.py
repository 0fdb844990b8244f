"""A target's files other than its binaries."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple


class FortranModule(NamedTuple):
    """A compiled Fortran module."""

    path: Path
    compiler: str  # gfortran, ifx (or ifort), flang or nvfortran
    version: int = 0  # of gfortran's format


class BuildFile(NamedTuple):
    """A text that tells a consumer's build how to use the package."""

    path: Path
    kind: Literal["pkg-config", "cmake", "script", "wrapper-data"]
    text: str


class PythonPackage(NamedTuple):
    """A top-level package, or a folder of plain modules. Its tests are left out."""

    folder: Path
    sources: Mapping[Path, bytes]


class Packed(NamedTuple):
    """A kind of archive that is not read."""

    kind: str
    unpack: str  # the command
    is_package: bool = False  # it is there to be installed, rather than as data or source

    def __str__(self) -> str:
        return f"{self.kind}, which hetval doesn't read; unpack it with `{self.unpack}`"
