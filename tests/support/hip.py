"""HIP code without ROCm: clang needs only these few declarations."""

CLANG = "clang -x hip -nogpulib -nogpuinc -fPIC -mcode-object-version=6"


def source(kernel):
    return f"""
struct dim3 {{ unsigned x, y, z; }};
extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);
__attribute__((global)) void {kernel}(float *x) {{ x[0] *= 2; }}
"""


RUNTIME = "".join(
    f"void {name}(void) {{}}\n"
    for name in (
        *("hipLaunchKernel", "__hipPopCallConfiguration", "__hipRegisterFunction"),
        *("__hipRegisterFatBinary", "__hipUnregisterFatBinary"),
    )
)


def offload(*targets):
    return " ".join(f"--offload-arch={target}" for target in targets)
