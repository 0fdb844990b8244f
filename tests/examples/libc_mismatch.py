"""A bundle takes along its build machine's libc, and is started by the user's loader."""

TOOLCHAIN = "gnu"
FILES = {"app.c": "int main(void) { return 0; }"}
FIXED = "gcc app.c -Wl,-rpath,'$ORIGIN' -o out/app"
BROKEN = f'{FIXED}; cp "$(gcc -print-sysroot)/lib64/libc.so.6" out'
RUN = "out/app"
EXPECT = ["it brings its own glibc", "it loads libc.so.6", "Don't bundle glibc"]
