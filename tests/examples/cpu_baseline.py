"""A stripped library was built for the machine that built it, and the cluster has older ones."""

TOOLCHAIN = "gnu"
FILES = {
    "axpy.c": "void axpy(int n, double a, double *x, double *y) { while (n--) y[n] += a * x[n]; }"
}
BROKEN = "gcc -O3 -march=skylake-avx512 -shared -fPIC -s axpy.c -o out/libaxpy.so"
FIXED = BROKEN.replace("skylake-avx512", "x86-64-v2")
ARGS = ["--on", "cpu=nehalem"]
EXPECT = ["avx", "fma", "reached from axpy", "-march"]
