"""A Fortran program is compiled with MPICH's mpif.h and linked with Open MPI's libraries."""

from tests.support.toolchains import toolchain

TOOLCHAIN = "cuda12"  # it has Open MPI
FILES = {
    "main.f90": """
        include 'mpif.h'
        call mpi_init(i)
        call mpi_comm_rank(MPI_COMM_WORLD, k, i)
        call mpi_finalize(i)
        end
    """,
}
BROKEN = f"""gfortran -c main.f90 -I'{toolchain("cuda13").prefix}/include'
mpifort main.o -o out/main"""
FIXED = "mpifort main.f90 -o out/main"
RUN = "out/main"
EXPECT = ["MPICH's mpif.h", "Open MPI's library", "mpipriv1_"]
