import re
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval.binary.gpu.fatbin import fatbins, gpu_code, loadable, parse_fatbins
from hetval.binary.read import read_binary
from hetval.cache import cache_dir
from hetval.ecosystems.conda.solver import Solver, install
from hetval.errors import InputError
from tests.support.toolchains import toolchain

BUILD = """set -e
echo '__global__ void kernel(int *p) { *p = 1; }' > k.cu
echo 'int host_only() { return 1; }' > host.cu
nvcc -c -Xcompiler -fPIC k.cu -o k.o -gencode arch=compute_90a,code=sm_90a \
    -gencode arch=compute_100f,code=[sm_100f,compute_100f] -Xfatbin -compress-all
nvcc -c -Xcompiler -fPIC host.cu -o host.o -gencode arch=compute_86,code=[sm_86,compute_86] \
    -Xfatbin -compress-all --compress-mode=speed
nvcc -shared k.o host.o -o libk.so -cudart shared -Wno-deprecated-gpu-targets
nvcc -shared -rdc=true -Xcompiler -fPIC k.cu -o librdc.so -arch=sm_80 -cudart shared \
    --compress-mode=speed
ar rc libk.a k.o host.o
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fatbin")
    toolchain("cuda13").run(BUILD, folder)
    return folder


def ours(path):
    return Counter(image.arch.name for unit in fatbins(read_binary(path)) for image in unit.images)


def cuobjdump(path):
    text = toolchain("cuda13").run(["cuobjdump", "-all", path]).stdout
    found = re.findall(r"Fatbin (elf|ptx) code:\n=+\narch = sm_(\w+)", text)
    return Counter(f"{'sm' if kind == 'elf' else 'compute'}_{arch}" for kind, arch in found)


@pytest.mark.parametrize("name", ["k.o", "libk.so", "librdc.so", "libk.a"])
def test_agrees_with_cuobjdump(built, name):
    assert ours(built / name) == cuobjdump(built / name) != Counter()


@pytest.mark.parametrize("name", ["libk.so", "libk.a"])
def test_fatbins_without_kernels_promise_nothing(built, name):
    assert "sm_86" in ours(built / name)
    assert gpu_code(loadable(read_binary(built / name))) == ("sm_90a", "sm_100f", "compute_100f")


def test_device_linked_code_keeps_its_ptx(built):
    assert gpu_code(loadable(read_binary(built / "librdc.so"))) == ("sm_80", "compute_80")


def test_the_driver_that_it_needs(built):
    (unit,) = loadable(read_binary(built / "libk.so"))
    needs = {image.arch.name: image.cuda for image in unit.images}
    assert needs == {"sm_90a": (12, 4), "sm_100f": (12, 4), "compute_100f": (13, 0)}


def test_a_damaged_fatbin_is_a_corrupt_binary(built, tmp_path):
    whole = (built / "libk.so").read_bytes()
    (tmp_path / "bad.so").write_bytes(whole.replace(bytes.fromhex("50ed55ba"), b"junk"))
    with pytest.raises(InputError, match=r"corrupt: in \.nv_fatbin"):
        gpu_code(loadable(read_binary(tmp_path / "bad.so")))


@given(st.data())
def test_damage_raises_only_value_error(built, data):
    section = bytearray(read_binary(built / "libk.so").section(".nv_fatbin").data)
    first_size = 16 + int.from_bytes(section[8:16], "little")
    with pytest.raises(ValueError, match="cut off"):
        list(parse_fatbins(memoryview(section[: data.draw(st.integers(1, first_size - 1))])))
    places = st.integers(0, 200) | st.integers(0, len(section) - 1)
    for at, byte in data.draw(st.dictionaries(places, st.integers(0, 255), max_size=8)).items():
        section[at] = byte
    try:
        units = list(parse_fatbins(memoryview(section)))
    except ValueError:
        return
    assert all(re.fullmatch(r"(sm|compute)_\d+[af]?", i.arch.name) for u in units for i in u.images)


def published_library(spec):
    record = Solver().search(spec)[-1]
    prefix = cache_dir("tools", f"test-{record.name.normalized}-{record.version}")
    install([record], prefix)
    return max(prefix.rglob("*.so*"), key=lambda path: path.lstat().st_size)


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec", ["libnvjpeg 12.4.*", "libnvjpeg 13.*", "libcurand", "libcudss 0.5.*"]
)
def test_agrees_with_cuobjdump_on_nvidias_libraries(spec):
    library = published_library(spec)
    assert ours(library) == cuobjdump(library) != Counter()


@pytest.mark.slow
def test_libmagma_agrees_with_cuobjdump_in_little_memory():
    library = published_library("libmagma 2.9.0 hd93470c_6")
    assert ours(library) == cuobjdump(library) != Counter()
    script = (
        "import pathlib, sys; from hetval.binary import read; from hetval.binary.gpu import fatbin;"
        "fatbin.loadable(read.read_binary(pathlib.Path(sys.argv[1])));"
        "print(open('/proc/self/status').read())"
    )
    status = subprocess.check_output([sys.executable, "-c", script, library], text=True)
    assert int(re.search(r"VmHWM:\s+(\d+)", status)[1]) < 100 << 10
