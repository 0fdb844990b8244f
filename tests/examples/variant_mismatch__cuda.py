"""The CUDA 13 variant found CUDA 12's toolkit first."""

from tests.support.toolchains import toolchain


def link(name):
    return f"gcc -shared -fPIC grid.c -o out/libgrid.so -L'{name}' -Wl,-rpath,'{name}' -lcudart"


TOOLCHAIN = "gnu"
FILES = {"grid.c": "int cudaFree(void *); int grid(void) { return cudaFree(0); }"}
BROKEN = link(toolchain("cuda12").prefix / "lib")
FIXED = link(toolchain("cuda13").prefix / "lib")
ARGS = ["--cuda", "13.0"]
EXPECT = ["says CUDA 13", "uses CUDA 12", "libcudart.so.12"]
