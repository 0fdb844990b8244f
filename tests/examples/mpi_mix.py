"""An Open MPI program loads a library built with MPICH."""

from tests.support.toolchains import toolchain

TOOLCHAIN = "cuda12"  # it has Open MPI
MPICH = toolchain("cuda13").prefix
FILES = {
    "rank.c": """
        #include <mpi.h>
        int rank(void) { int r; MPI_Comm_rank(MPI_COMM_WORLD, &r); return r; }
    """,
    "main.c": """
        #include <mpi.h>
        int rank(void);
        int main(void) { MPI_Init(0, 0); int r = rank(); MPI_Finalize(); return r; }
    """,
}
LIBRARY = "-shared -fPIC rank.c -o out/librank.so"
MAIN = "mpicc main.c -o out/main -lmpi -Lout -lrank -Wl,-rpath,'$ORIGIN'"
BROKEN = f"'{MPICH}/bin/mpicc' {LIBRARY}\n{MAIN}"
FIXED = f"mpicc {LIBRARY}\n{MAIN}"
RUN = "out/main"
EXPECT = ["Open MPI and MPICH", "main needs libmpi.so.40", "librank.so needs libmpi.so.12"]
