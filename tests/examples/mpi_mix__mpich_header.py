"""Compiled with MPICH's mpi.h, which leaves no symbol, and linked with Open MPI's library."""

from tests.support.toolchains import toolchain

TOOLCHAIN = "cuda12"  # it has Open MPI
FILES = {
    "main.c": """
        #include <mpi.h>
        int main(void) {
            int rank;
            MPI_Init(0, 0);
            MPI_Comm_rank(MPI_COMM_WORLD, &rank);
            return MPI_Finalize();
        }
    """,
}
BROKEN = f"gcc -c main.c -I'{toolchain('cuda13').prefix}/include' && mpicc main.o -o out/main"
FIXED = "mpicc main.c -o out/main"
RUN = "out/main"
EXPECT = ["MPICH's mpi.h", "Open MPI's library"]
