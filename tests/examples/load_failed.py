"""A library's constructor reads a setting that only its build machine had."""

TOOLCHAIN = "gnu"
FILES = {
    "mesh.c": """
        #include <stdlib.h>
        int level;
        __attribute__((constructor)) static void start(void) {
            const char *text = getenv("MESH_LEVEL");
            level = CHECKED && !text ? 0 : atoi(text);
        }
    """,
}
BROKEN = "gcc -shared -fPIC mesh.c -DCHECKED=0 -o out/libmesh.so"
FIXED = "gcc -shared -fPIC mesh.c -DCHECKED=1 -o out/libmesh.so"
RUN = "LD_PRELOAD=out/libmesh.so /bin/true"
ARGS = ["--confirm"]
EXPECT = ["it can't be loaded", "SIGSEGV"]
