"""Built conda packages: collecting them, and offering them to the solver."""

import functools
import re
import shutil
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from rattler import RepoDataRecord

from hetval.ecosystems.backend import Step
from hetval.ecosystems.conda.axes import COMPILER_KEYS, CUDA_KEYS, MPI_KEYS
from hetval.ecosystems.conda.builder import own_keys
from hetval.ecosystems.conda.package import is_package, read_json, record_for, vet
from hetval.ecosystems.conda.solver import PLATFORM
from hetval.errors import InputError, ToolError, UnavailableError
from hetval.files import sha256_file
from hetval.knowledge.gpus import arch_named
from hetval.model.recipe import Output, Rendering
from hetval.model.target import Claims
from hetval.model.variant import Artifact, Variant, distinct_artifacts

_NOT_PRODUCTS = ("src_cache", "broken")  # a build folder's source archives, and its rejects


def artifact_for(path: Path) -> Artifact:
    """The package file's identity."""
    index = read_json(path, "index.json")
    if not {"name", "version", "build"} <= index.keys():
        raise InputError(f"{path} is not a conda package: info/index.json doesn't name it")
    name, version, build = (str(index[key]) for key in ("name", "version", "build"))
    return Artifact(name, version, build, str(path.absolute()), sha256_file(path))


def collect(channel: Path, rendering: Rendering) -> list[Artifact]:
    """The variant's own packages in the builder's output folder."""
    names = {output.name for output in rendering.packages}
    files = [
        path for subdir in (PLATFORM, "noarch") for path in sorted(channel.glob(f"{subdir}/*"))
    ]
    found = [a for path in files if is_package(path) and (a := artifact_for(path)).package in names]
    if absent := names - {artifact.package for artifact in found}:
        raise ToolError(f"the build gave no package for {', '.join(sorted(absent))}")
    for artifact in found:  # a damaged one must not be kept as a finished build
        vet(Path(artifact.path))
    return found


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


class Prebuilt:
    """A folder of packages that were built elsewhere, at any depth."""

    def __init__(self, folder: Path) -> None:
        files = [
            path
            for path in sorted(folder.rglob("*"))
            if is_package(path) and path.is_file() and path.parent.name not in _NOT_PRODUCTS
        ]
        if not files:
            raise InputError(f"{folder} holds no .conda or .tar.bz2 package")
        self._folder = folder
        self._packages = [
            (artifact_for(path), read_json(path, "hash_input.json"))
            for path in files
            if read_json(path, "index.json").get("subdir") in (PLATFORM, "noarch")
        ]

    def of(self, rendering: Rendering) -> list[Artifact]:
        """The variant's packages: those whose name, version, build string and keys fit."""
        found = {}
        for output in rendering.packages:
            fits = [one for one, hashed in self._packages if _fits(one, hashed, output)]
            exact = [one for one in fits if one.build == output.build_string]
            choices = exact or fits
            # Of a .conda and a .tar.bz2, the first is what clients take.
            choices = [one for one in choices if one.path.endswith(".conda")] or choices
            # Each job that shares an output builds its own copy, under the same name.
            shared = own_keys(output) != rendering.keys
            if len({one.build if shared else one.sha256 for one in choices}) != 1:
                count = "several packages" if choices else "no package"
                raise UnavailableError(
                    f"{self._folder} has {count} of {output.name} for this variant"
                )
            found[output.name, output.build_string] = choices[0]
        return list(found.values())

    def copies(self, rendering: Rendering, step: Step) -> list[Artifact]:
        """The variant's packages, copied as if they had just been built."""
        found = self.of(rendering)
        step.log.write_text("".join(f"Built elsewhere: {Path(a.path).name}\n" for a in found))
        return [replace(one, path=shutil.copy(one.path, str(step.work))) for one in found]


def _fits(artifact: Artifact, hashed: dict[str, object], output: Output) -> bool:
    def unhashed(build: str) -> str:
        return re.sub("h[0-9a-f]{7}", "", build)

    return (
        (artifact.package, artifact.version) == (output.name, output.version)
        and unhashed(artifact.build) == unhashed(output.build_string)
        and all(
            str(hashed.get(key, value)) == value
            for key, value in output.keys.items()
            if key != "target_platform"
        )
    )


@functools.cache
def _record(artifact: Artifact) -> RepoDataRecord:
    return record_for(Path(artifact.path))
