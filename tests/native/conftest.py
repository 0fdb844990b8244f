"""Builds of hetrun and hetsolve, each made once however many processes run the tests."""

import os
from pathlib import Path

import pytest
from filelock import FileLock

from tests.native.builds import Install, build
from tests.support.toolchains import Toolchain, toolchain

WARNINGS = "-Wall -Wextra -Werror"
CUDA_AND_MPI = (
    "-DNAME_CUDA=ON",
    "-DNAME_MPI=ON",
    "-DHETSOLVE_FORTRAN=ON",
    "-DCMAKE_CUDA_ARCHITECTURES=75",
    f"-DCMAKE_CXX_FLAGS={WARNINGS}",
    f"-DCMAKE_C_FLAGS={WARNINGS}",
)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent

    def once(name, tools, *options):
        prefix = shared / f"native-{name}"
        with FileLock(prefix.with_suffix(".lock")):
            if not (prefix / "lib/pkgconfig/hetsolve.pc").exists():
                build(tools, prefix, *options)
        return Install(prefix, tools)

    return once


@pytest.fixture(scope="session", params=["cuda12", pytest.param("cuda13", marks=pytest.mark.slow)])
def full(request, built):
    """With CUDA and MPI; or the installed packages in HETSOLVE_PREFIX, with the tools on PATH."""
    if prefix := os.environ.get("HETSOLVE_PREFIX"):
        return Install(Path(prefix), Toolchain(Path(prefix)))
    return built(request.param, toolchain(request.param), *CUDA_AND_MPI)


@pytest.fixture(scope="session")
def sanitized(built):
    """With neither CUDA nor MPI, under the address and undefined-behaviour sanitizers."""
    flags = f"{WARNINGS} -fsanitize=address,undefined -fno-sanitize-recover=all"
    return built(
        "sanitized",
        toolchain("gnu"),
        "-DCMAKE_BUILD_TYPE=None",
        f"-DCMAKE_CXX_FLAGS={flags} -D_GLIBCXX_ASSERTIONS",
        f"-DCMAKE_C_FLAGS={flags}",
    )
