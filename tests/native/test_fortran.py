"""Fortran programs against a CUDA build, linked with what pkg-config or CMake gives."""

import re

import pytest

from tests.native.builds import CONSUMERS, PROGRAMS, RECIPES, Install
from tests.support.toolchains import toolchain

SOLUTION = "1.000000 2.000000 3.000000\n"
PROJECT = """
cmake_minimum_required(VERSION 3.24)
project(only_fortran LANGUAGES Fortran)
find_package(hetsolve REQUIRED)
add_executable(modern "${CONSUMERS}/consumer.f90")
target_link_libraries(modern PRIVATE hetsolve::fortran)
add_executable(old "${CONSUMERS}/consumer77.f")
target_link_libraries(old PRIVATE hetsolve::hetsolve)
"""

COMPILERS = ["gfortran", pytest.param("ifx", marks=pytest.mark.slow)]


def using(compiler, install):
    return Install(install.prefix, toolchain("ifx" if compiler.startswith("ifx") else "gnu"))


def test_installed_module(full, tmp_path):
    source = CONSUMERS / "consumer.f90"
    program = using("gfortran", full).compile(
        "gfortran", source, package="hetsolve", folder=tmp_path
    )
    assert full.run([program]) == SOLUTION


@pytest.mark.parametrize("compiler", COMPILERS)
def test_module_source_with_pkg_config(compiler, full, tmp_path):
    install = using(compiler, full)
    module = install.run("pkg-config --variable=fortran_source hetsolve").strip()
    sources = (module, CONSUMERS / "consumer.f90")
    program = install.compile(compiler, *sources, package="hetsolve", folder=tmp_path)
    assert install.run([program]) == SOLUTION


@pytest.mark.parametrize("compiler", COMPILERS)
def test_cmake_project_in_fortran_alone(compiler, full, tmp_path):
    install = using(compiler, full)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    options = [f"-DCMAKE_Fortran_COMPILER={compiler}", f"-DCONSUMERS={CONSUMERS}"]
    install.run(["cmake", "-G", "Ninja", "-B", "build", *options], tmp_path)
    install.run("cmake --build build", tmp_path)
    assert install.run("build/modern && build/old", tmp_path) == SOLUTION * 2


@pytest.mark.parametrize(
    ("compiler", "symbol"),
    [
        ("gfortran", "hetsolve_f77_"),
        ("gfortran -fno-underscoring", "hetsolve_f77"),
        ("gfortran -fsecond-underscore", "hetsolve_f77__"),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("ifx", "hetsolve_f77_"),
                ("ifx -assume nounderscore", "hetsolve_f77"),
                ("ifx -assume 2underscores", "hetsolve_f77__"),
                ("ifx -names uppercase", "HETSOLVE_F77_"),
                ("ifx -names uppercase -assume nounderscore", "HETSOLVE_F77"),
            ]
        ),
    ],
)
def test_fortran_77_decorations(compiler, symbol, full, tmp_path):
    install = using(compiler, full)
    source = CONSUMERS / "consumer77.f"
    program = install.compile(compiler, source, package="hetsolve", folder=tmp_path)
    assert f" U {symbol}@" in install.run(["nm", "-D", program])
    assert install.run([program]) == SOLUTION


def test_two_halves_of_the_ranks(full, tmp_path):
    modules = [full.prefix / f"include/{name}.f90" for name in ("hetrun", "hetsolve")]
    sources = (*modules, PROGRAMS / "halves.f90")
    program = full.compile("mpifort", *sources, package="hetsolve hetrun", folder=tmp_path)
    assert full.run(["mpiexec", "-n", "4", program]).split() == ["6.000000"] * 4


@pytest.mark.parametrize("name", ["hetrun", "hetsolve"])
def test_module_constants_match_the_header(name):
    source = RECIPES / name / "src"
    header, module = (
        dict(re.findall(r"(HET\w+) = (\d+)", (source / path).read_text()))
        for path in (f"include/{name}.h", f"fortran/{name}.f90")
    )
    assert header[f"{name.upper()}_OK"] == "0"
    assert module == header
