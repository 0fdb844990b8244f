"""What Spack's packages promise, and fixes in the terms of package.py and spack.yaml."""

import re
from collections.abc import Mapping
from pathlib import Path

from hetval.model.packager import Packager, Topic

_PHRASES: Mapping[Topic, str] = {
    "add-architectures": "Pass `cuda_arch=$targets` on to the build, in package.py.",
    "add-gfx": "Pass `amdgpu_target=$targets` on to the build, in package.py.",
    "architecture-list": "cuda_arch",
    "claim": "$package's spec",
    "declare": "In package.py, have depends_on() for $package.",
    "depend": 'In package.py, have depends_on("$package").',
    "find-library": "In package.py, have depends_on() for the package that has $library.",
    "ilp64": 'In package.py, ILP64 is depends_on("openblas +ilp64 symbol_suffix=64_").',
    "one-cuda": 'In package.py, have depends_on("cuda") in each package that links it.',
    "one-mpi": 'In package.py, have depends_on("mpi") and compile with spec["mpi"].mpicc.',
    "one-openmp": "In spack.yaml, require one compiler for both packages.",
    "one-rocm": 'In package.py, have depends_on("hip") in each package that links it.',
    "older-cuda": 'with depends_on("cuda@:$previous")',
    "older-host": "In spack.yaml, pair `^cuda@$cuda` with an older `%$package`, or list this pair "
    "under the matrix's `exclude:`.",
    "other-host": 'In package.py, add `depends_on("gcc", type="build", when="+cuda")` and set '
    "CUDAHOSTCXX to its g++ in `setup_build_environment`.",
    "pair-host": "In spack.yaml, require that compiler version for the specs with this CUDA.",
    "re-record": "Restore that version; or correct $package's entry in packages.yaml, concretize "
    "with `--fresh` and rebuild what `spack dependents --installed $spec` lists.",
}


class SpackPackager(Packager):
    """A package may use the machine's libraries, and lives in a prefix of its own."""

    name, title = "spack", "Spack"
    owns_files = adds_runtimes = claims_bind = splices = True
    phrases = _PHRASES

    def say(self, topic: Topic, **values: object) -> str:
        if family := values.get("family"):
            values["package"] = "llvm" if family == "clang" else family
        return super().say(topic, **values)

    def asks_for(self, flag: str, family: str, runtime: bool) -> str:
        kind = ', type="build"' if runtime else ""
        package = flag.removeprefix("-l") if family == "rocm" else family
        package = "hip" if package in ("amdhip64", "hiprtc") else package
        return f' In package.py, have depends_on("{package}"{kind}).'

    def is_package_file(self, path: Path) -> bool:
        return re.search(r"-[a-z2-7]{32}/", str(path)) is not None

    def fortran_compiler(self, package: str) -> tuple[str, str] | None:
        return ("gfortran", "the spec's compiler") if package == "gcc-runtime" else None


PACKAGE_PY = SpackPackager()
