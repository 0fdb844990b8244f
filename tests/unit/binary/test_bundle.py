"""The reader of AMD's GPU code, held against clang and clang-offload-bundler."""

import re
import struct
import tracemalloc
import zlib

import pytest
import zstandard
from hypothesis import given
from hypothesis import strategies as st

from hetval.binary.gpu.bundle import parse_bundles
from hetval.binary.gpu.fatbin import gpu_code
from hetval.binary.gpu.read import kernels
from hetval.binary.read import read_binary
from tests.support import hip
from tests.support.toolchains import toolchain

TARGETS = ("gfx906", "gfx90a:sramecc+:xnack-", "gfx90a:sramecc+:xnack+", "gfx11-generic")


def held(path):
    return [{image.arch.name for image in unit.images} for unit in kernels(read_binary(path))]


def parsed(data):
    return [{image.arch.name for image in u.images} for u in parse_bundles(memoryview(data))]


@pytest.fixture(params=["hip", pytest.param("hip22", marks=pytest.mark.slow)])
def run(request, tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.hip").write_text(hip.source(name))
    return lambda command: toolchain(request.param).run(f"set -e; {command}", cwd=tmp_path).stdout


@pytest.mark.parametrize("version", [None, 2, 3])
def test_it_lists_what_the_bundler_lists(run, tmp_path, version):
    clang = hip.CLANG
    if version == 3 and run("clang -dumpversion").startswith("19"):
        pytest.skip("clang 19 can't write version 3")
    if version:
        clang = f"COMPRESSED_BUNDLE_FORMAT_VERSION={version} {clang} --offload-compress"
    run(f"{clang} {hip.offload(*TARGETS)} --cuda-device-only -c a.hip -o a.co")
    if version:
        assert (tmp_path / "a.co").read_bytes()[:5] == b"CCOB" + bytes([version])
    listed = set(re.findall(r"gfx\S+", run("clang-offload-bundler --list --type=o --input=a.co")))
    assert held(tmp_path / "a.co") == [listed] == [set(TARGETS)]


def test_objects_archives_and_libraries_keep_their_source_files_apart(run, tmp_path):
    run(f"{hip.CLANG} {hip.offload('gfx90a', 'gfx942')} --offload-compress -c a.hip")
    run(f"{hip.CLANG} {hip.offload('gfx1100')} -c b.hip")
    run(f"{hip.CLANG} {hip.offload('gfx908:xnack-')} -fgpu-rdc -c b.hip -o rdc.o")
    run("ar rc all.a a.o b.o rdc.o; ar rc one.a a.o; clang -shared a.o b.o -s -o lib.so")
    both = [{"gfx90a", "gfx942"}, {"gfx1100"}]
    assert held(tmp_path / "a.o") == held(tmp_path / "one.a") == both[:1]
    assert held(tmp_path / "lib.so") == both
    assert held(tmp_path / "all.a") == [*both, {"gfx908:xnack-"}]


def test_a_code_object_of_each_processor_is_named_as_clang_names_it(run, tmp_path):
    clang = "clang --target=amdgcn-amd-amdhsa -nogpulib -mcode-object-version=6"
    targets = [*re.findall(r"gfx\S+", run(f"{clang} --print-supported-cpus")), *TARGETS]
    assert len(targets) > 45
    for target in targets:
        run(f"{clang} -mcpu={target} -x c -c /dev/null -o code.hsaco")
        assert gpu_code(kernels(read_binary(tmp_path / "code.hsaco"))) == (target,)


def bundle(targets, code=b"code"):
    ids = [b"host-x86_64-unknown-linux-gnu-"]
    ids += [f"hipv4-amdgcn-amd-amdhsa--{target}".encode() for target in targets]
    table = b"".join(struct.pack("<QQQ", 4096, len(code), len(name)) + name for name in ids)
    start = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(ids))
    return (start + table).ljust(4096, b"\0") + code


def packed(data, version, method):
    stream = zstandard.compress(data) if method else zlib.compress(data)
    sizes = {
        1: struct.pack("<I", len(data)),
        2: struct.pack("<II", 24 + len(stream), len(data)),
        3: struct.pack("<QQ", 32 + len(stream), len(data)),
    }
    return b"CCOB" + struct.pack("<HH", version, method) + sizes[version] + bytes(8) + stream


@pytest.mark.parametrize("method", [0, 1])
def test_the_bundler_reads_the_first_version_as_we_do(run, tmp_path, method):
    (tmp_path / "old.co").write_bytes(packed(bundle(TARGETS), 1, method))
    listed = run("clang-offload-bundler --list --type=o --input=old.co")
    assert held(tmp_path / "old.co") == [set(re.findall(r"gfx\S+", listed))]


BUNDLES = st.lists(
    st.tuples(
        st.sets(st.sampled_from(TARGETS), min_size=1),
        st.binary(min_size=1, max_size=60) | st.just(b"CCOB\1\0\1\0__CLANG_OFFLOAD_BUNDLE__"),
        st.integers(0, 3),
        st.integers(0, 1),
    ),
    min_size=1,
    max_size=4,
)


def section(bundles):
    data = b""
    for targets, code, version, method in bundles:
        plain = bundle(sorted(targets), code)
        data += bytes(-len(data) % 4096) + (packed(plain, version, method) if version else plain)
    return data


@given(BUNDLES)
def test_any_sequence_of_bundles_is_read_back(bundles):
    assert parsed(section(bundles) + b"\0") == [targets for targets, *_ in bundles]


@given(BUNDLES, st.integers(0, 200), st.binary(max_size=8), st.integers(1, 9000))
def test_damage_gives_an_answer_or_a_reason(bundles, at, junk, length):
    data = section(bundles)
    try:
        found = parsed((data[:at] + junk + data[at + len(junk) :])[:length])
    except ValueError as error:
        assert "bundle" in str(error)
    else:
        assert len(found) <= len(bundles)


@pytest.mark.parametrize("method", [0, 1])
def test_only_the_table_is_unpacked(method):
    data = packed(bundle(["gfx942"], bytes(32 << 20)), 3, method)
    tracemalloc.start()
    found = parsed(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == [{"gfx942"}]
    assert peak < 1 << 20


def test_text_that_starts_like_a_bundle_is_no_binary(tmp_path):
    (tmp_path / "notes").write_text("CCOB is the magic of a compressed bundle\n")
    assert read_binary(tmp_path / "notes") is None
