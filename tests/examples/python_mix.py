"""A macOS extension links libpython, and the interpreter beside it has Python built in."""

TOOLCHAIN = "llvm"
FILES = {
    "python.c": "void Py_Initialize(void) {} void *PyModule_Create2(void) { return 0; }",
    "main.c": "int main(void) { return 0; }",
    "fast.c": "void *PyModule_Create2(); void *PyInit_fast() { return PyModule_Create2(); }",
}
LINK = "ld64.lld -arch arm64 -platform_version macos 13.0 15.0 -fixup_chains"
BUILD = f"""clang -target arm64-apple-macos11 -c python.c main.c fast.c
mkdir -p out/bin out/lib/python3.12
{LINK} -dylib python.o -o out/lib/libpython3.12.dylib -install_name @rpath/libpython3.12.dylib
{LINK} -export_dynamic main.o python.o -o out/bin/python3.12"""
EXTENSION = f"{LINK} -bundle fast.o -o out/lib/python3.12/fast.cpython-312-darwin.so"
BROKEN = f"{EXTENSION} out/lib/libpython3.12.dylib -rpath @loader_path/.."
FIXED = f"{EXTENSION} -undefined dynamic_lookup"
EXPECT = ["libpython3.12.dylib", "bin/python3.12", "dynamic_lookup"]
