"""A cross build compiles one library with the build machine's compiler."""

import json

TOOLCHAIN = "llvm"
RECORD = {"name": "mesh", "version": "1.0", "subdir": "linux-aarch64"}
FILES = {
    "mesh.c": "int mesh(void) { return 0; }",
    "out/conda-meta/mesh-1.0-0.json": json.dumps(
        RECORD | {"files": ["lib/libmesh.so", "lib/libgrid.so"]}
    ),
}
LINK = "clang -shared -nostdlib -fuse-ld=lld mesh.c"
BUILD = f"mkdir out/lib; {LINK} -target aarch64-linux-gnu -o out/lib/libmesh.so"
BROKEN = f"{LINK} -target x86_64-linux-gnu -o out/lib/libgrid.so"
FIXED = f"{LINK} -target aarch64-linux-gnu -o out/lib/libgrid.so"
EXPECT = ["lib/libgrid.so", "Linux on x86_64, but mesh is a linux-aarch64 package", "$CMAKE_ARGS"]
