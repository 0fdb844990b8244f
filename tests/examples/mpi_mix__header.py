"""Compiled with Open MPI's mpi.h, linked with MPICH's library."""

from tests.support.toolchains import toolchain

TOOLCHAIN = "cuda13"  # it has MPICH
FILES = {
    "rank.c": """
        #include <mpi.h>
        int rank(void) { int r; MPI_Comm_rank(MPI_COMM_WORLD, &r); return r; }
    """,
    "main.c": "int rank(void); int main(void) { return rank(); }",
}
FIXED = "mpicc -shared -fPIC rank.c -o out/librank.so"
BROKEN = f"""gcc -fPIC -c rank.c -I'{toolchain("cuda12").prefix}/include'
mpicc -shared rank.o -o out/librank.so"""
RUN = "mpicc main.c -Lout -lrank"
EXPECT = ["Open MPI's mpi.h", "MPICH's library", "ompi_mpi_comm_world"]
