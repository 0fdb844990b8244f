"""The packages of a conda environment, from its conda-meta folder."""

from pathlib import Path

from hetval import patterns, stored
from hetval.ecosystems.conda.packager import META_YAML
from hetval.errors import InputError
from hetval.model.packager import Packager
from hetval.model.target import Claims, Package, Target
from hetval.records import record

META = "conda-meta"
# A base environment keeps other environments and its package cache in these.
NOT_INSTALLED = (META, "envs", "pkgs", "conda-bld")

_MPI = patterns.lazy(r"(?:^|_)(?:mpi_(openmpi|mpich|mvapich|impi)|(nompi))(?![a-z])")
_CUDA = patterns.lazy(r"(?:^|_)cuda_?(1\d)(?:[._]?(\d))?(?![\d])")
_NO_CUDA = patterns.lazy(r"(?:^|_)(?:cpu|nocuda)_")
_COMPILER = patterns.lazy(r"(?:^|_)(gcc|clang|icx|intel(?=_[a-z]))\d*_")


def read_packages(prefix: Path) -> tuple[Package, ...]:
    """Every installed package, by name."""
    return tuple(_package(prefix, path) for path in sorted((prefix / META).glob("*.json")))


def conda_target(prefix: Path, name: str, packager: Packager = META_YAML) -> Target:
    """One package of an environment that was installed for it. Only its own files are blamed."""
    root = prefix.resolve()
    packages = read_packages(root)
    own = next((package for package in packages if package.name == name), None)
    if own is None:
        raise InputError(f"{name} is not installed in {prefix}")
    files = tuple(root / file for file in sorted(own.files))
    return Target(name, packager, root, files, packages, own)


def claims_of(build: str) -> Claims:
    """What a build string says by conda-forge's conventions, such as `cuda129_mpi_mpich_h1_0`."""
    mpi, cuda, compiler = _MPI.search(build), _CUDA.search(build), _COMPILER.search(build)
    without_cuda = "none" if _NO_CUDA.search(build) else None
    return Claims(
        cuda=".".join(filter(None, cuda.groups())) if cuda else without_cuda,
        compiler=compiler[1] if compiler else None,
        mpi=(mpi[1] or "none") if mpi else None,
    )


@record
class _Record:
    name: str
    version: str
    build: str = ""
    subdir: str | None = None
    files: tuple[str, ...] | None = None
    depends: tuple[str, ...] | None = None
    constrains: tuple[str, ...] | None = None


def _package(prefix: Path, path: Path) -> Package:
    try:
        record = stored.load(path, _Record)
    except ValueError as error:
        raise InputError(f"{path} is not a conda package's record: {error}") from error
    return Package(
        record.name,
        record.version,
        record.build,
        prefix,
        files=record.files or (),
        depends=record.depends or (),
        external=record.build.startswith("external"),
        constrains=record.constrains or (),
        platform=record.subdir or "",
        claims=claims_of(record.build),
    )
