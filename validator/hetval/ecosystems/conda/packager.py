"""What conda's packages promise, and fixes in the terms of meta.yaml or recipe.yaml."""

import re
from collections.abc import Mapping
from pathlib import Path

from hetval.ecosystems.conda import microarch
from hetval.model.packager import Packager, Topic
from hetval.model.target import Package

_PHRASES: Mapping[Topic, str] = {
    "architecture-list": "CUDAARCHS or CMAKE_CUDA_ARCHITECTURES in the build script",
    "claim": "$package's build string $build",
    "declare": "In meta.yaml, list $package under `host:`, and `run:` too if it has no "
    "run_exports.",
    "depend": "In meta.yaml, list `$package` under `host:`.",
    "find-library": "In meta.yaml, list the package that has $library under `host:`, and under "
    "`run:` too if it has no run_exports.",
    "glibc-floor": "In a conda recipe that is c_stdlib_version, with {{ stdlib('c') }} in "
    "`build:`.",
    "hash": "h{{ PKG_HASH }}",
    "ilp64": "In meta.yaml, host takes libblas for LP64 and openblas-ilp64 for ILP64.",
    "one-cuda": "In meta.yaml, list `cuda-version {{ cuda_compiler_version }}` under `host:`.",
    "one-mpi": "In meta.yaml, pin each MPI-aware dependency: `hdf5 * mpi_{{ mpi }}_*`.",
    "one-openmp": "In meta.yaml, require `_openmp_mutex * *_llvm` to make libgomp a link to "
    "libomp.",
    "one-rocm": "In meta.yaml, pin one major of `hip-runtime-amd` under `host:`.",
    "older-cuda": "with `cuda-version <$major` under `host:`",
    "older-host": "Pin `c_compiler_version` and `cxx_compiler_version` to $newest for this CUDA, "
    "by putting them in one `zip_keys` group with `cuda_compiler_version`.",
    "other-host": "Add `gxx_{{ target_platform }} $newest.*` to `build:` and give nvcc that "
    'compiler: `export CUDAHOSTCXX="$GXX" NVCC_PREPEND_FLAGS=""`.',
    "pair-host": "In conda_build_config.yaml, zip cxx_compiler_version with cuda_compiler_version.",
    "raise-bound": "In meta.yaml, raise the lower bound of `$package`.",
    "raise-cpu": "Or, in meta.yaml, require `_x86_64-microarch-level >=$level` under `run:`.",
    "raise-glibc": "In meta.yaml, list `{{ stdlib('c') }}` under `build:` and compile against "
    "that sysroot, not the machine's; or set c_stdlib_version to $release or later.",
    "raise-runtime": "In meta.yaml, require `$package >=$release` under `run:`, or use an older "
    "compiler.",
    "require": "In meta.yaml, require `$package >=$release`.",
}
# How recipe.yaml spells what meta.yaml does.
_RESPELLED = {
    "meta.yaml": "recipe.yaml",
    "{{": "${{",
    "PKG_HASH": "hash",
    "run_constrained": "run_constraints",
}
# The package for each `-l` name, where that is not `libNAME`, or `libNAME-dev` for CUDA's.
_PACKAGES = {
    "cudart": "cuda-cudart-dev",
    "cublasLt": "libcublas-dev",
    "cusolverMg": "libcusolver-dev",
    "nvrtc": "cuda-nvrtc-dev",
    "cupti": "cuda-cupti-dev",
    "nvidia-ml": "cuda-nvml-dev",
    "cuda": "cuda-driver-dev",
    "amdhip64": "hip-runtime-amd",
    "hiprtc": "hip-runtime-amd",
    "open-pal": "openmpi",
    **{name: name for name in ("cudnn", "nccl", "scalapack")},
}


class CondaPackager(Packager):
    """One for each format of recipe."""

    name = title = "conda"
    owns_files = self_contained = declares_cpu = True
    phrases = _PHRASES

    def __init__(self, respelled: Mapping[str, str]) -> None:
        self._respelled = respelled

    def say(self, topic: Topic, **values: object) -> str:
        return self._spell(super().say(topic, **values))

    def asks_for(self, flag: str, family: str, runtime: bool) -> str:
        if runtime:
            return self._spell(
                f" In meta.yaml, list `{{{{ compiler('{family}') }}}}` under `build:`."
            )
        library = flag.removeprefix("-l")
        usual = f"lib{library.lower()}{'-dev' * (family == 'cuda')}"
        usual = library if family == "rocm" else usual
        package = "{{ mpi }}" if family == "mpi" else _PACKAGES.get(library, usual)
        return self.also("depend", package=package)

    def declared_cpu(self, package: Package) -> tuple[str, frozenset[str]] | None:
        return microarch.declared_cpu(package)

    def fortran_compiler(self, package: str) -> tuple[str, str] | None:
        match = re.fullmatch(r"(gfortran|ifx|flang)(_impl)?(_(linux|osx)-\w+)?", package)
        return (match[1], "which is installed beside it") if match else None

    def compiler(self) -> list[str]:
        from hetval.ecosystems.conda.solver import tool_environment

        return [str(tool_environment("header-probe", ("gcc", "gxx")) / "bin" / "gcc")]

    def _spell(self, text: str) -> str:
        for old, new in self._respelled.items():
            text = text.replace(old, new)
        return text


META_YAML, RECIPE_YAML = CondaPackager({}), CondaPackager(_RESPELLED)


def packager_for(recipe: Path | str) -> CondaPackager:
    """The one that speaks of this recipe file."""
    return RECIPE_YAML if Path(recipe).name == "recipe.yaml" else META_YAML
