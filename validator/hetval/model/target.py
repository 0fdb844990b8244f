"""Files on disk, ready to be judged."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hetval.model.gpu import Arch
from hetval.model.machine import Machine
from hetval.model.packager import Packager
from hetval.records import entity, record


@record
class Claims:
    """What a variant says of its binaries. `None` claims nothing; `"none"` claims absence."""

    cuda: str | None = None
    compiler: str | None = None
    mpi: str | None = None
    gpu_archs: tuple[Arch, ...] = ()
    fortran: str | None = None  # the pinned Fortran compiler, such as `gfortran 14` or `ifx`
    default_gpu_archs: tuple[Arch, ...] = ()  # the compiler's own list, which a build may ignore


@entity
class Package:
    """An installed package."""

    name: str
    version: str
    build: str
    root: Path  # the environment for conda, its own prefix for Spack
    files: tuple[str, ...]  # relative to root
    depends: tuple[str, ...] = ()  # conda match specs, or Spack package names
    external: bool = False  # provided by the site
    constrains: tuple[str, ...] = ()  # conda match specs of what it can use, if installed
    platform: str = ""  # conda's, such as linux-64
    claims: Claims = Claims()  # what its build string or Spack spec says for certain
    spec: str = ""  # what tells it from other builds to its packager, such as zlib@1.3.1/abcdefg
    is_absent: bool = False  # it should be installed, and was not found
    packager: Packager | None = None  # that installed it, in the environment of another
    site: Path | None = None  # of a wheel: where `import` finds its modules
    tags: tuple[str, ...] = ()  # that it promises to keep, such as cp312-abi3-manylinux_2_28_x86_64
    extras: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # not asked for, by name


class Clobber(NamedTuple):
    """A file that several packages wrote with different contents, or a library that is gone."""

    path: Path
    writers: tuple[Package, ...]
    kept: tuple[Package, ...]  # those whose file is there now
    is_gone: bool = False


@record
class External:
    """What a package was built with and the site provides, as recorded and as it is now."""

    name: str
    version: str  # as recorded
    spec: str
    root: Path | None
    modules: tuple[str, ...] = ()  # the environment modules that it comes with
    is_gone: bool = False
    found: str = ""  # the version that is there now, if its files tell
    witness: str = ""  # the file that tells that, or that is gone
    has_drifted: bool = False  # it is gone, or that version is not the recorded one


@record
class Target:
    """What `check` judges and `diff` compares."""

    label: str  # as the user named it
    packager: Packager
    root: Path  # subjects are shown relative to this
    files: tuple[Path, ...]  # only these are blamed
    packages: tuple[Package, ...] = ()  # everything installed, `package` included
    package: Package | None = None  # set when one package is judged in its own environment
    claims: Claims = Claims()  # given by the variant that was built, or by the user
    unsolved: str = ""  # why `package` is here without its dependencies, if it is
    unread: str = ""  # why none of its files is here, if that is so
    library_path: tuple[str, ...] = ()  # searched as LD_LIBRARY_PATH would be
    ignored_path: tuple[str, ...] = ()  # the LD_LIBRARY_PATH that is set, and is not searched
    # Lists the files of its environment, where its packages don't.
    environment: Callable[[], Iterable[str]] | None = None
    externals: tuple[External, ...] = ()
    clobbers: tuple[Clobber, ...] = ()
    python: Path | None = None  # the interpreter that imports its extensions, if that is known
    site: Path | None = None  # subjects in this folder are shown relative to it instead
    machines: tuple[Machine, ...] = ()  # where it is to run

    def subject(self, path: Path) -> str:
        """How a finding names a file: relative to the root when it is inside."""
        name = str(path).removeprefix(f"{self.site}/") if self.site else str(path)
        return name.removeprefix(f"{self.root}/")

    def owner(self, file: Path | str) -> Package | None:
        """The installed package that holds a file."""
        name = str(file)
        return self._owners.get(os.path.normpath(name) if "./" in name else name)

    @cached_property
    def builds(self) -> Mapping[tuple[str, ...], Package]:
        """The installed packages by name, version and build."""
        return {(one.name, one.version, one.build): one for one in self.packages}

    @cached_property
    def _owners(self) -> dict[str, Package]:
        return {f"{one.root}/{name}": one for one in self.packages for name in one.files}

    @property
    def is_environment(self) -> bool:
        """Whether it is many packages at once, too many for the costly questions."""
        return bool(self.packages) and not self.package
