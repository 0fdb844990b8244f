"""Real compilers for the tests, installed from conda-forge into hetval's cache on first use.

Under `--quick` there is only "gnu", and it is this machine's gcc, g++ and binutils.
"""

import atexit
import functools
import os
import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from hetval.ecosystems.conda.solver import tool_environment
from tests.support import quick

GNU = ("gcc 14.*", "gxx 14.*", "gfortran 14.*", "binutils", "cmake", "ninja", "pkg-config")
NVCC = ("cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cuobjdump")

TOOLCHAINS = {
    "gnu": GNU,
    "cuda12": (*GNU, *NVCC, "cuda-version 12.9.*", "openmpi 5.*"),
    "cuda13": (*GNU, *NVCC, "cuda-version 13.0.*", "mpich 4.*"),
    "llvm": ("clang 19.*", "clangxx 19.*", "lld 19.*", "llvm-tools 19.*"),
    # These build for AMD's GPUs without ROCm. The newer is for tests marked slow.
    "hip": ("clang 19.*", "clang-tools 19.*", "lld 19.*"),
    "hip22": ("clang 22.*", "clang-tools 22.*", "lld 22.*"),
    # About 1 GB each: for tests marked slow.
    "icx": (*GNU, "dpcpp_impl_linux-64 2025.3.*"),
    "ifx": (*GNU, "ifx_impl_linux-64 2026.2.0.*"),
}

# What "gnu" has and a machine with gcc need not have.
BEYOND_GCC = re.compile(r"(?<![\w./-])(gfortran|cmake|ninja|pkg-config|-print-sysroot)(?![\w./-])")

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
        return {**os.environ, **MPI_SETTINGS, **self._linker_settings, "PATH": path}

    @functools.cached_property
    def _linker_settings(self):
        """Have gcc and clang link through linker/ld."""
        linker = next(self.prefix.glob("bin/*-conda-*-ld"), None)
        if not linker or not self.prefix.name.startswith("test-"):
            return {}
        return {
            "COMPILER_PATH": str(Path(__file__).with_name("linker")),
            "TOOLS_LD": str(linker),
            "TOOLS_LINK": str(_tools_link(self.prefix.parent.resolve())),
        }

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


class MachineToolchain(Toolchain):
    """This machine's gcc. A test that asks for more is left out of the quick run."""

    def __init__(self):
        pass

    def __repr__(self):
        return "MachineToolchain()"

    @property
    def prefix(self):
        quick.leave_out("it uses the toolchain's own files")

    @property
    def env(self):
        return dict(os.environ)

    def run(self, command, *arguments, **options):
        if tool := BEYOND_GCC.search(str(command)):
            quick.leave_out(f"it needs {tool[0]}")
        return super().run(command, *arguments, **options)


@functools.cache
def _tools_link(tools):
    """A name for the toolchains' folder that says nothing about where the cache is.

    conda-forge's compilers and MPI wrappers write their own prefix into every RPATH. Under /tmp
    or a folder named `build`, that is a true `path-leak`, but not the fault that a test planted.
    """
    folder = tempfile.mkdtemp(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None)
    atexit.register(shutil.rmtree, folder)
    link = Path(folder, "toolchains")
    link.symlink_to(tools)
    return link


@functools.cache
def toolchain(name, *specs):
    """One of TOOLCHAINS, or an environment of the given specs cached under this name."""
    if quick.enabled:
        return MachineToolchain() if name == "gnu" else quick.leave_out(f"it needs {name}")
    return Toolchain(tool_environment(f"test-{name}", specs or TOOLCHAINS[name]))
