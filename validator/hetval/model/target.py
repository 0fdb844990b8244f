"""Files on disk, ready to be judged."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from hetval.model.gpu import Arch
from hetval.model.packager import Packager


@dataclass(frozen=True)
class Claims:
    """What a variant says of its binaries. `None` claims nothing; `"none"` claims absence."""

    cuda: str | None = None
    compiler: str | None = None
    mpi: str | None = None
    gpu_archs: tuple[Arch, ...] = ()
    fortran: str | None = None  # the pinned Fortran compiler, such as `gfortran 14` or `ifx`
    default_gpu_archs: tuple[Arch, ...] = ()  # the compiler's own list, which a build may ignore


@dataclass(frozen=True, eq=False)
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


@dataclass(frozen=True)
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
    # For loose files inside an environment: lists that environment's files.
    environment: Callable[[], Iterable[str]] | None = None

    @property
    def is_environment(self) -> bool:
        """Whether it is many packages at once, too many for the costly questions."""
        return bool(self.packages) and not self.package
