"""Built conda packages: collecting them, and offering them to the solver."""

import functools
from collections.abc import Iterable, Sequence
from pathlib import Path

from rattler import RepoDataRecord

from hetval.ecosystems.conda import provenance
from hetval.ecosystems.conda.axes import COMPILER_KEYS, CUDA_KEYS, MPI_KEYS
from hetval.ecosystems.conda.package import is_package, read_json, record_for, vet
from hetval.errors import InputError, ToolError
from hetval.files import sha256_file
from hetval.knowledge.gpus import arch_named
from hetval.model.recipe import Rendering
from hetval.model.target import Claims
from hetval.model.variant import Artifact, Variant, distinct_artifacts


def artifact_for(path: Path) -> Artifact:
    """The package file's identity."""
    index = read_json(path, "index.json")
    if not {"name", "version", "build"} <= index.keys():
        raise InputError(f"{path} is not a conda package: info/index.json doesn't name it")
    name, version, build = (str(index[key]) for key in ("name", "version", "build"))
    subdir = str(index.get("subdir", ""))
    return Artifact(name, version, build, str(path.absolute()), sha256_file(path), subdir)


def collect(channel: Path, rendering: Rendering, sources: Sequence[str]) -> list[Artifact]:
    """The variant's own packages in the builder's output folder, as built from `sources`."""
    names = {output.name for output in rendering.packages}
    subdirs = (rendering.recipe.platform, "noarch")
    files = [path for subdir in subdirs for path in sorted(channel.glob(f"{subdir}/*"))]
    found = [a for path in files if is_package(path) and (a := artifact_for(path)).package in names]
    if absent := names - {artifact.package for artifact in found}:
        raise ToolError(f"the build gave no package for {', '.join(sorted(absent))}")
    for artifact in found:  # a damaged one must not be kept as a finished build
        vet(file := Path(artifact.path))
        if file.suffix == ".conda":
            provenance.clean(file, sources)
    return [artifact_for(Path(artifact.path)) for artifact in found]


def exact_spec(artifact: Artifact) -> str:
    """The spec that selects this build and no other."""
    return f"{artifact.package} =={artifact.version} {artifact.build}"


def records(variants: Iterable[Variant]) -> list[RepoDataRecord]:
    """The variants' packages as the solver takes them. A shared output is offered once."""
    return [_record(artifact) for artifact in distinct_artifacts(variants)]


def claims(variant: Variant, rendering: Rendering, artifact: Artifact) -> Claims:
    """What the variant says of this package: only the axes whose keys its output uses."""
    outputs = [o for o in rendering.outputs if o.name == artifact.package or not o.packaged]
    keys = rendering.keys
    # A feedstock's file may give a key several values, and then the variant claims none of them.
    used = {
        key for output in outputs for key, value in output.keys.items() if keys.get(key) == value
    }
    fortran = f"{keys.get('fortran_compiler')} {keys.get('fortran_compiler_version', '')}"
    return Claims(
        fortran=fortran.strip() if "fortran_compiler" in used else None,
        cuda=variant.cuda if used.intersection(CUDA_KEYS) else None,
        compiler=variant.compiler if used.intersection(COMPILER_KEYS) else None,
        mpi=variant.mpi if used.intersection(MPI_KEYS) else None,
        gpu_archs=tuple(map(arch_named, variant.gpu_archs)),
    )


@functools.cache
def _record(artifact: Artifact) -> RepoDataRecord:
    return record_for(Path(artifact.path))
