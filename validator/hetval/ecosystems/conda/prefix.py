"""The packages of a conda environment, from its conda-meta folder."""

import json
import re
from pathlib import Path
from typing import Any

from hetval.errors import InputError
from hetval.model.target import Claims, Package, Target

META = "conda-meta"
# A base environment keeps other environments and its package cache in these.
NOT_INSTALLED = (META, "envs", "pkgs", "conda-bld")

_MPI = re.compile(r"(?:^|_)(?:mpi_(openmpi|mpich|mvapich|impi)|(nompi))(?![a-z])")
_CUDA = re.compile(r"(?:^|_)cuda_?(1\d)(?:[._]?(\d))?(?![\d])")
_NO_CUDA = re.compile(r"(?:^|_)(?:cpu|nocuda)_")
_COMPILER = re.compile(r"(?:^|_)(gcc|clang|icx|intel(?=_[a-z]))\d*_")


def is_environment(folder: Path) -> bool:
    """Whether conda, mamba or pixi installed into this folder."""
    return (folder / META).is_dir()


def read_packages(prefix: Path) -> tuple[Package, ...]:
    """Every installed package, by name."""
    return tuple(_package(prefix, path) for path in sorted((prefix / META).glob("*.json")))


def conda_target(prefix: Path, name: str, claims: Claims | None = None, label: str = "") -> Target:
    """One package of an environment that was installed for it. Only its own files are blamed."""
    root = prefix.resolve()
    packages = read_packages(root)
    own = next((package for package in packages if package.name == name), None)
    if own is None:
        raise InputError(f"{name} is not installed in {prefix}")
    files = tuple(root / file for file in sorted(own.files))
    return Target(label or name, "conda", root, files, packages, own, claims or Claims())


def claims_of(build: str) -> Claims:
    """What a build string says by conda-forge's conventions, such as `cuda129_mpi_mpich_h1_0`."""
    mpi, cuda, compiler = _MPI.search(build), _CUDA.search(build), _COMPILER.search(build)
    without_cuda = "none" if _NO_CUDA.search(build) else None
    return Claims(
        cuda=".".join(filter(None, cuda.groups())) if cuda else without_cuda,
        compiler=compiler[1] if compiler else None,
        mpi=(mpi[1] or "none") if mpi else None,
    )


def _package(prefix: Path, path: Path) -> Package:
    try:
        record = json.loads(path.read_bytes())
        name, version, build = _texts([record["name"], record["version"], record.get("build", "")])
        return Package(
            name,
            version,
            build,
            prefix,
            files=_texts(record.get("files")),
            depends=_texts(record.get("depends")),
            external=build.startswith("external"),
            constrains=_texts(record.get("constrains")),
            platform=str(record.get("subdir", "")),
            claims=claims_of(build),
        )
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(f"{path} is not a conda package's record: {error}") from error


def _texts(values: Any) -> tuple[str, ...]:
    if values is None:
        return ()
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise TypeError("it has something else where text belongs")
    return tuple(values)
