"""Machine code for Ampere alone, in a variant that promises Hopper too."""

TOOLCHAIN = "cuda12"
FILES = {"scale.cu": "__global__ void scale(float *x) { x[threadIdx.x] *= 2; }\n"}
BUILD = "mkdir -p out/lib"
NVCC = "nvcc -shared -Xcompiler -fPIC scale.cu -o out/lib/libscale.so"
BROKEN = f"{NVCC} -gencode arch=compute_80,code=sm_80"
FIXED = f"{BROKEN} -gencode arch=compute_90,code=sm_90"
ARGS = ["--gpu-arch", "sm_86,sm_90"]
EXPECT = ["for sm_90", "it holds sm_80", "90-real"]
