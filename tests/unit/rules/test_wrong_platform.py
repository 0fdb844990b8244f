"""Binaries for several platforms, in the places where packages keep them."""

import json
import shutil

import pytest

from tests.support.packages import make_package
from tests.support.toolchains import toolchain

BUILD = """set -e
echo 'int PyInit_fast(void) { return 0; } void _start(void) {}' >a.c
for cpu in x86_64 aarch64 powerpc64le i386 arm; do
  cc="clang -target $cpu-linux-gnu -nostdlib -fuse-ld=lld -fPIC a.c"
  $cc -c -o $cpu.o 2>/dev/null; $cc -shared -o $cpu.so; $cc -static -o $cpu.exe
  llvm-ar rc $cpu.a $cpu.o
done
for cpu in x86_64 arm64; do
  clang -target $cpu-apple-macos11 -c a.c -o mac-$cpu.o
  ld64.lld -arch $cpu -platform_version macos 11.0 11.0 -dylib mac-$cpu.o -o $cpu.dylib
  llvm-ar rc mac-$cpu.a mac-$cpu.o
done
llvm-lipo -create x86_64.dylib arm64.dylib -output fat.dylib
llvm-ar rc mixed.a aarch64.o x86_64.o
clang -target amdgcn-amd-amdhsa -mcpu=gfx90a -nogpulib a.c -o gpu.so
"""
SITE = "lib/python3.12/site-packages/mesh"
RIGHT = {
    "linux-64": "x86_64.so",
    "linux-aarch64": "aarch64.so",
    "linux-ppc64le": "powerpc64le.so",
    "osx-64": "x86_64.dylib",
    "osx-arm64": "arm64.dylib",
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("platforms")
    toolchain("llvm").run(BUILD, cwd=folder)
    return folder


@pytest.fixture
def judged(built, hetval, tmp_path):
    """The rule's findings for an installed package with these files. `->` starts a link."""

    def judge(subdir, files):
        for path, source in files.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            if source.startswith("->"):
                (tmp_path / path).symlink_to(source[2:])
            else:
                shutil.copy(built / source, tmp_path / path)
        record = {"name": "mesh", "version": "1", "subdir": subdir, "files": list(files)}
        (tmp_path / "conda-meta").mkdir()
        (tmp_path / "conda-meta/mesh-1-0.json").write_text(json.dumps(record))
        found = hetval("check", tmp_path).findings("wrong-platform")
        return [(item["severity"], item["subject"]) for item in found]

    return judge


@pytest.mark.parametrize("subdir", RIGHT)
@pytest.mark.parametrize("other", RIGHT)
def test_one_library_among_right_ones(judged, subdir, other):
    found = judged(subdir, {"lib/liba.so": RIGHT[subdir], "lib/libb.so": RIGHT[other]})
    assert found == [("error", "lib/libb.so")] * (subdir != other)


@pytest.mark.parametrize(
    ("path", "source", "severity"),
    [
        ("bin/tool", "x86_64.exe", "error"),
        ("lib/libb.a", "x86_64.a", "error"),
        (f"{SITE}/fast.cpython-312-x86_64-linux-gnu.so", "x86_64.so", "error"),
        (f"{SITE}/fast.so", "x86_64.so", "error"),
        ("lib/mesh/plugin.so", "x86_64.so", "warning"),
        ("libexec/helper", "x86_64.exe", "warning"),
        ("lib/librt-x86_64.so", "x86_64.so", "warning"),
        ("lib/gcc/x86_64-conda-linux-gnu/14/libgcc.a", "x86_64.a", None),
        ("x86_64-conda-linux-gnu/lib/libgomp.so", "x86_64.so", None),
        (f"{SITE}/data/osx_launcher", "arm64.dylib", None),
        (f"{SITE}/attach_linux_amd64.so", "x86_64.so", None),
        (f"{SITE}/tests/fast.so", "x86_64.so", None),
        ("share/mesh/firmware.elf", "arm.exe", None),
        ("lib/kernels.so", "gpu.so", None),
    ],
)
def test_by_its_place(judged, path, source, severity):
    found = judged("linux-aarch64", {"lib/liba.so": "aarch64.so", path: source})
    assert found == [(severity, path)] * bool(severity)


@pytest.mark.parametrize(
    ("subdir", "files", "severity"),
    [
        ("osx-64", {"lib/liba.dylib": "fat.dylib"}, None),
        ("osx-arm64", {"lib/liba.dylib": "fat.dylib"}, None),
        ("linux-64", {"lib/liba.dylib": "fat.dylib"}, "error"),
        ("linux-64", {"bin/tool": "i386.exe"}, "warning"),
        ("linux-aarch64", {"lib/R/library/a/libs/a.so": "x86_64.so"}, "error"),
        ("linux-aarch64", {"x86_64/a.so": "x86_64.so", "lib/liba.so": "->../x86_64/a.so"}, "error"),
        ("linux-64", {"bin/a-linux-arm64": "aarch64.exe", "bin/a-linux-amd64": "x86_64.exe"}, None),
        ("noarch", {f"{SITE}/fast.abi3.so": "x86_64.so"}, "error"),
        ("noarch", {"bin/tool": "x86_64.exe"}, "error"),
        ("noarch", {"bin/a-aarch64": "aarch64.exe", "bin/a-x86_64": "x86_64.exe"}, None),
        ("noarch", {"targets/x86_64-linux/lib/liba.so": "x86_64.so"}, None),
    ],
)
def test_whole_packages(judged, subdir, files, severity):
    assert judged(subdir, files) == [(severity, next(iter(files)))] * bool(severity)


@pytest.mark.parametrize(
    ("subdir", "source", "words"),
    [
        ("linux-aarch64", "mixed.a", "Linux on x86_64"),
        ("linux-64", "mac-x86_64.a", "macOS on x86_64"),
        ("osx-arm64", "x86_64.dylib", "macOS on x86_64"),
    ],
)
def test_a_package_file_is_one_finding(built, hetval, tmp_path, subdir, source, words):
    files = {f"lib/lib{name}": built / source for name in "ab"}
    outcome = hetval("check", make_package(tmp_path, "mesh", files=files, subdir=subdir))
    (finding,) = outcome.findings()
    assert (outcome.status, finding["files"]) == (1, list(files))
    assert finding["message"] == f"it is built for {words}, but mesh is a {subdir} package"
    assert outcome.json["excused"] == []
