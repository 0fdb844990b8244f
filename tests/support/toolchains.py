"""Real compilers for the tests, installed from conda-forge into hetval's cache on first use."""

import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from hetval.ecosystems.conda.solver import tool_environment

GNU = ("gcc 14.*", "gxx 14.*", "gfortran 14.*", "binutils", "cmake", "ninja", "pkg-config")
NVCC = ("cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cuobjdump")

TOOLCHAINS = {
    "gnu": GNU,
    "cuda12": (*GNU, *NVCC, "cuda-version 12.9.*", "openmpi 5.*"),
    "cuda13": (*GNU, *NVCC, "cuda-version 13.0.*", "mpich 4.*"),
    "llvm": ("clang 19.*", "clangxx 19.*", "lld 19.*", "llvm-tools 19.*"),
    # About 1 GB each: for tests marked slow.
    "icx": (*GNU, "dpcpp_impl_linux-64 2025.3.*"),
    "ifx": (*GNU, "ifx_impl_linux-64 2026.2.0.*"),
}

# Open MPI stays off the network, and accepts root and more ranks than cores.
MPI_SETTINGS = {
    "OMPI_MCA_btl": "self,sm",
    "OMPI_MCA_pml": "ob1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_CC": "gcc",
    "OMPI_CXX": "g++",
    "OMPI_FC": "gfortran",
    "MPICH_CC": "gcc",
    "MPICH_CXX": "g++",
    "MPICH_FC": "gfortran",
}


@dataclass(frozen=True)
class Toolchain:
    prefix: Path

    @property
    def env(self):
        path = f"{self.prefix}/bin:{self.prefix}/nvvm/bin:{os.environ['PATH']}"
        return {**os.environ, **MPI_SETTINGS, "PATH": path}

    def run(self, command, cwd=None, check=True, env=None):
        """Run a shell command line or an argument list. Both outputs are in `.stdout`."""
        result = subprocess.run(
            command,
            shell=isinstance(command, str),
            cwd=cwd,
            env={**self.env, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=900,
        )
        assert not check or result.returncode == 0, f"{command}\n{result.stdout}"
        return result


@functools.cache
def toolchain(name, *specs):
    """One of TOOLCHAINS, or an environment of the given specs cached under this name."""
    return Toolchain(tool_environment(f"test-{name}", specs or TOOLCHAINS[name]))
