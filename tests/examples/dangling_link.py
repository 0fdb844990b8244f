"""The link with the library's SONAME still leads to the last release's file."""

TOOLCHAIN = "gnu"
FILES = {
    "mesh.c": "int mesh(void) { return 0; }",
    "app.c": "int mesh(void); int main(void) { return mesh(); }",
}
BUILD = """gcc -shared -fPIC mesh.c -Wl,-soname,libmesh.so.1 -o out/libmesh.so.1.3
gcc app.c out/libmesh.so.1.3 -o app"""
BROKEN = "ln -s libmesh.so.1.2 out/libmesh.so.1"
FIXED = "ln -s libmesh.so.1.3 out/libmesh.so.1"
RUN = "LD_LIBRARY_PATH=out ./app"
EXPECT = ["a link to libmesh.so.1.2", "Point it at libmesh.so.1.3"]
