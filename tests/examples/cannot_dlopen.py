"""A plugin's thread-local buffer is compiled for a fixed offset, and doesn't fit."""

TOOLCHAIN = "gnu"
FILES = {
    "plugin.c": "__thread char scratch[1 << 16]; char *start(void) { return scratch; }",
    "host.c": """
        #include <dlfcn.h>
        int main(int argc, char **argv) { return !dlopen(argv[1], RTLD_NOW); }
    """,
}
BUILD = "gcc host.c -ldl -o out/host"
FIXED = "gcc -shared -fPIC plugin.c -o out/fast.so"
BROKEN = f"{FIXED} -ftls-model=initial-exec"
RUN = "out/host out/fast.so"
EXPECT = ["static TLS", "fast.so takes 65,536 bytes", "-ftls-model=initial-exec"]
