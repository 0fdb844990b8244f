"""The clang variant was compiled by GCC, as when gfortran's activation overwrites CC."""

from tests.support.toolchains import toolchain

TOOLCHAIN = "llvm"
FILES = {"grid.c": "int grid(void) { return 0; }"}
BROKEN = f"'{toolchain('gnu').prefix}/bin/gcc' -shared -fPIC grid.c -o out/libgrid.so"
FIXED = "clang -shared -fPIC grid.c -o out/libgrid.so"
ARGS = ["--compiler", "clang"]
EXPECT = ["says clang", "compiled by gcc", "CC"]
