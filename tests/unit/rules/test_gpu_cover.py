"""Each kernel is judged by its own file. On an H100, exactly the shapes marked so launch."""

import ctypes.util
import sys

import pytest

from tests.support.toolchains import toolchain

KERNEL = """
__device__ int helper();
__global__ void NAME(int *p) { *p = VALUE; }
extern "C" int RUN() {
  int *p;
  cudaMalloc(&p, 4);
  NAME<<<1, 1>>>(p);
  return cudaGetLastError();
}
"""
CHOOSER = """
int cudaDeviceGetAttribute(int *, int, int), old(void), run(void);
int choose(void) {
  int major;
  cudaDeviceGetAttribute(&major, 75, 0);
  return major < 9 ? old() : run();
}
"""
BUILD = """set -e
sass='-gencode arch=compute_80,code=sm_80' both=-arch=sm_80
cu() { nvcc -Xcompiler -fPIC "$@"; }
echo '__device__ int helper() { return 7; }' >helper.cu
cu -c k.cu $sass -DNAME=k0 -DRUN=old -DVALUE=7 -o plain.o
cu -dc k.cu $both -DNAME=k1 -DRUN=run '-DVALUE=helper()' -o user.o
cu -dc helper.cu $both -o ptx.o
cu -dc helper.cu $sass -o sass.o
cu -dlink ptx.o $sass -o link_helper.o
cu -dlink user.o ptx.o $sass -o link_ptx.o
cu -dlink user.o sass.o $sass -o link_sass.o
echo '__device__ int value = 7;' >data.cu
echo 'extern __device__ int value;' >data.h
cu -dc data.cu $sass -o data.o
cu -dc k.cu $both -include data.h -DNAME=k2 -DRUN=run -DVALUE=value -o reader.o
cu -dlink reader.o data.o $sass -o link_data.o
gcc -fPIC -c choose.c
"""
SHAPES = [
    ("plain.o ptx.o link_helper.o", "old", "error"),
    ("plain.o user.o ptx.o link_ptx.o", "old", "error"),
    ("user.o sass.o link_sass.o", "run", "error"),
    ("reader.o data.o link_data.o", "run", "error"),
    ("user.o ptx.o link_ptx.o", "run", "note"),
    ("plain.o user.o ptx.o link_ptx.o choose.o", "choose", "warning"),
]


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cover")
    (folder / "k.cu").write_text(KERNEL)
    (folder / "choose.c").write_text(CHOOSER)
    toolchain("cuda13").run(["bash", "-c", BUILD], folder)
    return folder


def link(objects, members, library):
    tools = toolchain("cuda13")
    tools.run(
        f"g++ -shared {members} -L'{tools.prefix}/lib' -lcudart_static -o '{library}'", objects
    )
    return library


@pytest.mark.parametrize(("members", "_", "severity"), SHAPES)
def test_a_library_and_an_archive(objects, members, _, severity, hetval, tmp_path):
    toolchain("cuda13").run(f"ar rc '{tmp_path}/libk.a' {members}", objects)
    for file in (link(objects, members, tmp_path / "libk.so"), tmp_path / "libk.a"):
        findings = hetval("check", file, "--gpu-arch", "sm_90").findings("gpu-arch")
        assert [item["severity"] for item in findings] == [severity], file


@pytest.mark.skipif(not ctypes.util.find_library("cuda"), reason="needs a GPU after Ampere")
@pytest.mark.parametrize(("members", "entry", "severity"), SHAPES)
def test_a_real_launch_agrees(objects, members, entry, severity, tmp_path):
    script = f"import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).{entry}())"
    library = link(objects, members, tmp_path / "libk.so")
    status = toolchain("cuda13").run([sys.executable, "-c", script, library]).stdout
    assert (int(status) != 0) == (severity == "error")
