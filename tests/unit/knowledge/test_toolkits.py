"""The table of toolkit limits, held against the toolkits themselves."""

import subprocess

import pytest

from hetval.ecosystems.conda.solver import Solver, fetch, unpacked
from hetval.knowledge.toolkits import TOOLKITS, toolkit


def contents(name, version):
    record = Solver().search(f"{name} {version}.*")[-1]
    fetch([record])
    return unpacked(record)


def accepts(header, **macros):
    """Whether the header lets a compiler with these predefined macros through."""
    macros = {"__CUDACC__": 1, "__GNUC__": 4, **macros}
    defines = [
        word for name, value in macros.items() for word in (f"-U{name}", f"-D{name}={value}")
    ]
    command = ["cpp", "-D__CUDA_INCLUDE_COMPILER_INTERNAL_HEADERS__", *defines, header]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0 or "unsupported" in result.stderr or "not supp" in result.stderr
    return result.returncode == 0


@pytest.mark.parametrize("version", TOOLKITS)
def test_host_compilers_match_the_header(version):
    package = "cuda-nvcc-dev" if version in ("12.0", "12.1") else "cuda-crt-dev"
    (header,) = contents(f"{package}_linux-64", version).glob("**/crt/host_config.h")
    limits = TOOLKITS[version]

    def clang(major, **more):
        return accepts(header, __clang__=1, __clang_major__=major, __clang_minor__=0, **more)

    assert accepts(header, __GNUC__=limits.newest_gcc)
    assert not accepts(header, __GNUC__=limits.newest_gcc + 1)
    assert clang(limits.newest_clang)
    assert not clang(limits.newest_clang + 1)
    assert accepts(header, __ICC=2021, __LP64__=1) == limits.takes_icc
    assert clang(limits.newest_clang, __INTEL_LLVM_COMPILER=1, __INTEL_CLANG_COMPILER=1) == (
        not limits.refuses_icx
    )


@pytest.mark.parametrize(
    "version",
    [v if v in ("12.9", "13.0") else pytest.param(v, marks=pytest.mark.slow) for v in TOOLKITS],
)
def test_architectures_match_nvcc(version):
    nvcc = contents("cuda-nvcc-tools", version) / "bin/nvcc"
    listed = subprocess.check_output([nvcc, "--list-gpu-code"], text=True).split()
    assert sorted(int(name.removeprefix("sm_")) for name in listed) == [*TOOLKITS[version].archs]


def test_only_listed_versions_are_known():
    assert toolkit("12.9.86") is TOOLKITS["12.9"]
    assert toolkit("12.10") is None
    assert toolkit("12") is None
