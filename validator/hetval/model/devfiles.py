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
    """The Python code around a binary, without its tests."""

    folder: Path  # the top-level package that holds the binary, or else the binary's folder
    sources: Mapping[Path, bytes]  # that folder's, or all of a wheel's; read on first use
    site: Path  # where `import` finds them
    is_whole: bool = False  # they are all of a wheel's

    def module(self, path: Path) -> str:
        """The name by which one of its files is imported."""
        folder = str(path.parent).removeprefix(str(self.site)).strip("/")
        name = f"{folder.replace('/', '.')}.{path.name.partition('.')[0]}"
        return name.removeprefix(".").removesuffix(".__init__")


class Packed(NamedTuple):
    """A kind of archive that is not read."""

    kind: str
    unpack: str  # the command
    is_package: bool = False  # it is there to be installed, rather than as data or source

    def __str__(self) -> str:
        return f"{self.kind}, which hetval doesn't read; unpack it with `{self.unpack}`"
