"""A library built for CUDA 13 loads one built for CUDA 12."""

from tests.support.toolchains import toolchain


def library(name, cuda, more=""):
    folder = toolchain(cuda).prefix / "lib"
    flags = f"-L'{folder}' -Wl,-rpath,'{folder}:$ORIGIN' -lcudart"
    return f"gcc -shared -fPIC {name}.c -o out/lib{name}.so {more} {flags}"


TOOLCHAIN = "gnu"
FILES = {
    "mesh.c": "int cudaFree(void *); int mesh(void) { return cudaFree(0); }",
    "solver.c": "int cudaFree(void *), mesh(void); int solve(void) { return cudaFree(0)+mesh(); }",
}
SOLVER = library("solver", "cuda13", "-Lout -lmesh")
BROKEN = f"{library('mesh', 'cuda12')}\n{SOLVER}"
FIXED = f"{library('mesh', 'cuda13')}\n{SOLVER}"
EXPECT = [
    "CUDA 12 and 13",
    "libmesh.so needs libcudart.so.12",
    "libsolver.so needs libcudart.so.13",
]
