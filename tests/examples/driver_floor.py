"""PTX from CUDA 12.9 alone, for a machine whose driver came with 12.2."""

TOOLCHAIN = "cuda12"
FILES = {"scale.cu": "__global__ void scale(float *x) { x[threadIdx.x] *= 2; }\n"}
NVCC = "nvcc -shared -Xcompiler -fPIC scale.cu -o out/libscale.so"
BROKEN = f"{NVCC} -gencode arch=compute_80,code=compute_80"
FIXED = f"{NVCC} -gencode arch=compute_80,code=sm_80"
ARGS = ["--on", "gpu=a100,driver=535.104.05"]
EXPECT = ["575 or later", "535.104.05", "only PTX for sm_80", "Add machine code for sm_80"]
