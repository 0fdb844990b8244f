"""MPI's three ABIs, and how to tell which one a library, symbol or package belongs to.

Intel MPI, MVAPICH and Cray MPICH share MPICH's. MPI 5 standardised a third, which each ships as
`libmpi_abi` beside its own. The tests hold this against Open MPI, MPICH, Intel MPI and MVAPICH.
"""

import functools
import re
from collections.abc import Iterable, Set
from typing import Literal

from hetval import patterns

Family = Literal["openmpi", "mpich", "abi"]

NAMES: dict[Family, str] = {"openmpi": "Open MPI", "mpich": "MPICH"}  # the implementations
TITLES: dict[Family, str] = {**NAMES, "abi": "the MPI standard ABI"}

# Predefined handles as numbers. In C, Open MPI's are addresses, so these are its Fortran ones.
HANDLES: dict[Family, dict[str, range]] = {
    "mpich": {
        "communicator": range(0x4400_0000, 0x4400_0002),
        "datatype": range(0x4C00_0000, 0x4C01_0000),
    },
    "abi": {"communicator": range(0x101, 0x103), "datatype": range(0x201, 0x300)},
    "openmpi": {"communicator": range(2), "datatype": range(1, 80)},
}
# The kind of handle that common functions take, by the argument's index.
TAKES: dict[str, dict[int, str]] = {
    f"MPI_{name}": handles
    for names, handles in (
        ("Comm_rank Comm_size Comm_dup Comm_split Barrier Abort", {0: "communicator"}),
        ("Send Recv Isend Irecv", {2: "datatype", 5: "communicator"}),
        ("Bcast", {2: "datatype", 4: "communicator"}),
        ("Allreduce", {3: "datatype", 5: "communicator"}),
        ("Reduce", {3: "datatype"}),
        ("Gather Allgather Scatter Alltoall", {2: "datatype", 5: "datatype"}),
    )
    for name in names.split()
}
# Common blocks that mpif.h and the mpi module put into whatever uses them.
COMMON_BLOCKS: dict[Family, str] = {"openmpi": "mpi_fortran_bottom_", "mpich": "mpipriv1_"}

# MVAPICH 4 is `libmpi.so.0`, as any MPI's unnumbered build may be, so that is no family's.
_LIBRARIES: dict[Family, str] = {
    "openmpi": r"libmpi\.(so\.)?(1|20|40)(\.|$)|libmpi_(mpifh|usempi\w*|cxx)\."
    r"|libopen-(pal|rte)\.|libmkl_blacs_openmpi_",
    "mpich": r"libmpi(_[a-z]+(_\d+)?)?\.(so\.)?12(\.|$)|lib(mpifort|mpicxx|mpich\w*)\."
    r"|libmkl_blacs_intelmpi_",
    "abi": r"libmpi_abi\.",
}
_WHEEL_HASH = patterns.lazy(r"-[0-9a-f]{8}(?=\.)")
_SYMBOLS: dict[Family, str] = {
    "openmpi": r"(ompi|opal|orte|mpi_fortran)_\w+$",
    # The exceptions are the debuggers' interface and ROMIO, which both have.
    "mpich": r"MPI(?:R|I|DI?)_(?!Breakpoint|proctable|being_debugged|debug_|i_am_starter"
    r"|attach_fifo|dll_name|executable_path|force_to_main|forward_|partial_attach"
    r"|server_arguments|MPIOInit)\w+$",
}
_PACKAGES: dict[Family, str] = {
    "openmpi": r"(openmpi|hpcx-mpi|spectrum-mpi)$",
    "mpich": r"(mpich|mvapich2?|impi(_rt|-devel)?|intel-(oneapi-)?mpi|cray-mpich)$",
}


@functools.lru_cache(maxsize=4096)
@functools.lru_cache(maxsize=4096)
def family_of_library(file: str) -> Family | None:
    """The family that a file's name suggests. A bare `libmpi.so` could be any."""
    return _family(_LIBRARIES, _WHEEL_HASH.sub("", file.rpartition("/")[2]))


def family_of_exports(names: Set[str]) -> Family | None:
    """The family that an MPI library's public names prove.

    Any MPI 5 has `MPI_Abi_get_version`, but the standard ABI leaves `MPI_Comm_f2c` out.
    """
    if "ompi_mpi_comm_world" in names:
        return "openmpi"
    if "MPIR_Dup_fn" in names:  # mpi.h's MPI_DUP_FN
        return "mpich"
    return "abi" if "MPI_Abi_get_version" in names and "MPI_Comm_f2c" not in names else None


def maker_of(names: Iterable[str]) -> Family | None:
    """The implementation that these are internal names of, if there is just one."""
    inner = ("ompi_", "MPIR_", "MPII_", "MPID")
    found = {family_of_symbol(name) for name in names if name.startswith(inner)}
    found.discard(None)
    return found.pop() if len(found) == 1 else None


@functools.lru_cache(maxsize=1 << 14)
def family_of_symbol(name: str) -> Family | None:
    """The family whose `mpi.h` makes a program refer to this name. `MPI_Send` could be either."""
    return _family(_SYMBOLS, name)


@functools.lru_cache(maxsize=4096)
def family_of_package(name: str) -> Family | None:
    """The family of a conda or Spack package."""
    return _family(_PACKAGES, name)


def _family(regexes: dict[Family, str], text: str) -> Family | None:
    return next((family for family, regex in regexes.items() if re.match(regex, text)), None)
