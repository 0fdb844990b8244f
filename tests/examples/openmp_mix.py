"""A program on GCC's OpenMP runtime calls a library on LLVM's, which sees none of its threads."""

from tests.support.toolchains import toolchain

TOOLCHAIN = "gnu"
LLVM = toolchain("llvm").prefix
FILES = {
    "team.c": "int omp_get_num_threads(void); int team(void) { return omp_get_num_threads(); }",
    "main.c": """
        int team(void);
        int main(void) {
            int seen = 0;
            #pragma omp parallel num_threads(2) reduction(max : seen)
            seen = team();
            return seen != 2;
        }
    """,
}
LIBRARY = "gcc -shared -fPIC team.c -o out/libteam.so"
MAIN = "gcc -fopenmp main.c -o out/main -Lout -lteam -Wl,--allow-shlib-undefined,-rpath,'$ORIGIN'"
BROKEN = f"{LIBRARY} '{LLVM}/lib/libomp.so' -Wl,-rpath,'{LLVM}/lib'\n{MAIN}"
FIXED = f"{LIBRARY} -fopenmp\n{MAIN}"
RUN = "out/main"
EXPECT = ["main needs libgomp.so.1", "libteam.so needs libomp.so"]
