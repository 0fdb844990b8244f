"""An Arm library is linked for pages of 4 KiB, and the machine's have 64."""

TOOLCHAIN = "llvm"
FILES = {"count.c": "int next(void) { static int count; return ++count; }"}
BUILD = "clang -target aarch64-linux-gnu -fPIC -c count.c"
FIXED = "ld.lld -shared count.o -o out/libcount.so -z max-page-size=65536"
BROKEN = FIXED.replace("65536", "4096")
ARGS = ["--on", "cpu=grace,page-size=64k"]
EXPECT = ["at most 4 KiB", "64 KiB", "-Wl,-z,max-page-size=65536"]
