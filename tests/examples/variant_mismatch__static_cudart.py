"""The CUDA 12 variant was compiled by CUDA 13's nvcc, which links cudart statically."""

from tests.support.toolchains import toolchain

TOOLCHAIN = "cuda12"
FILES = {"scale.cu": "__global__ void scale(float *x) { x[threadIdx.x] *= 2; }\n"}
FIXED = "nvcc -shared -Xcompiler -fPIC -gencode arch=compute_80,code=sm_80 scale.cu -o out/libs.so"
BROKEN = f"export PATH='{toolchain('cuda13').env['PATH']}'\n{FIXED}"
ARGS = ["--cuda", "12.9"]
EXPECT = ["says CUDA 12", "uses CUDA 13", "holds GPU code from CUDA 13"]
