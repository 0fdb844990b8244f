"""Logs written by real compilers, linkers, loaders and CMake."""

import shutil

import pytest

from tests.support.logs import DRESSES, Build, report_of, words
from tests.support.toolchains import toolchain

MIXED = """
    int MPI_Init(void *, void *), dgemm_(void), GOMP_barrier(void), _gfortran_st_write(void);
    int main(void) { return MPI_Init(0, 0) + dgemm_() + GOMP_barrier() + _gfortran_st_write(); }
"""
OLD_API = """
    #include <cuda_runtime_api.h>
    int f(void *q) {
        struct cudaDeviceProp p;
        cudaThreadExit();
        cudaMemAdvise(q, 1, cudaMemAdviseSetReadMostly, 0);
        return p.clockRate;
    }
"""
GREETING = {
    "lib.cpp": "#include <string>\nstd::string greet(const std::string &s) { return s; }\n",
    "main.cpp": "#include <string>\nstd::string greet(const std::string &);\n"
    'int main() { greet("x"); }\n',
}
MPI_MAIN = """
    #include <mpi.h>
    int main(void) { int n; MPI_Init(0, 0); return MPI_Comm_size(MPI_COMM_WORLD, &n); }
"""


def only(hetval, log, rule, *expected, args=()):
    outcome = hetval("explain", log, *args)
    assert (outcome.status, [f["rule"] for f in outcome.findings()]) == (1, [rule]), outcome.out
    assert [word for word in expected if word not in words(outcome.findings()[0])] == []
    assert outcome.json["unchecked"] == []
    return outcome.findings()[0]


def llvm(tool):
    return toolchain("llvm").prefix / "bin" / tool


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "ld64"])
def test_each_linker_gives_the_same_causes(tmp_path, linker):
    build = Build(tmp_path, "gnu", {"m.c": MIXED})
    if linker == "gold" and not shutil.which("ld.gold"):
        pytest.skip("gold is not installed")
    command = {
        "lld": f"gcc -B{llvm('')} -fuse-ld=lld m.c",
        "ld64": f"{llvm('clang')} -target arm64-apple-macos11 -c m.c && "
        f"{llvm('ld64.lld')} -arch arm64 -platform_version macos 11 11 m.o",
        "gold": "gcc -c m.c && ld.gold -e main m.o",
        "bfd": "gcc m.c",
    }[linker]
    log = build.log(command).read_text()
    for dress, change in {"plain": str, **DRESSES}.items():
        flags = sorted(finding.fix.split()[1] for finding in report_of(change(log)).findings)
        assert flags == ["-lblas", "-lgfortran", "-lgomp", "-lmpi"], dress


def test_string_abi_needs_the_other_symbol_as_evidence(hetval, tmp_path):
    build = Build(tmp_path, "gnu", GREETING)
    build.run("g++ -D_GLIBCXX_USE_CXX11_ABI=0 -c lib.cpp && ar rc libgreet.a lib.o")
    build.run("g++ -c main.cpp")
    log = build.log("g++ main.o libgreet.a")
    only(hetval, log, "undefined-symbol", "--search")
    only(hetval, log, "string-abi", "libgreet.a", "CXX11_ABI=0", args=["--search", tmp_path])


@pytest.mark.parametrize(
    ("definition", "rule", "expected"),
    [
        ('extern "C" void dgemm_64_() {}', "integer-width", "dgemm_64_"),
        ('extern "C" void DGEMM() {}', "fortran-mangling", "DGEMM"),
        ("void dgemm_() {}", "fortran-mangling", 'extern "C"'),
        ('extern "C" void dgemm_() {}', "undefined-symbol", "-lmine"),
    ],
)
def test_search_finds_the_name_or_its_other_spelling(hetval, tmp_path, definition, rule, expected):
    folder = tmp_path / "bâti dir"
    folder.mkdir()
    build = Build(folder, "gnu", {"l.cpp": definition, "m.f90": "call dgemm()\nend\n"})
    build.run("g++ -shared -fPIC l.cpp -o libmine.so")
    log = build.log("gfortran m.f90")
    only(hetval, log, rule, expected, "libmine.so", args=["--search", folder])


def test_the_linkers_own_hints_are_evidence(hetval, tmp_path):
    files = {"a.cpp": "int f() { return 0; }", "m.c": "int f(void); int main(void) { return f(); }"}
    build = Build(tmp_path, "gnu", files | {"b.c": "int f(void); int g(void) { return f(); }"})
    log = build.log(f"g++ -c a.cpp && gcc -B{llvm('')} -fuse-ld=lld m.c a.o")
    only(hetval, log, "undefined-symbol", 'extern "C"', "a.o")
    build.run("gcc -x c -shared -fPIC a.cpp -o liba.so && gcc -shared -fPIC b.c -L. -la -o libb.so")
    only(hetval, build.log("gcc m.c -L. -lb -Wl,-rpath-link,."), "undefined-symbol", "Add -la ")
    # Without the path the linker can't find liba.so, and libb's undefined symbols only follow.
    (tmp_path / "n.c").write_text("int g(void); int main(void) { return g(); }")
    only(hetval, build.log("gcc n.c -L. -lb"), "missing-library", "liba.so")


def test_the_loader(hetval, tmp_path):
    files = {
        "l.c": "int cublasSdot(void) { return 0; }",
        "m.c": "int cublasSdot(void); int main(void) { return cublasSdot(); }",
        "1.map": "V_1 { global: *; };",
        "2.map": "V_2 { global: *; };",
    }
    build = Build(tmp_path, "gnu", files)
    library = "gcc -shared -fPIC l.c -o libl.so"
    link = "gcc m.c -L. -ll -Wl,-rpath,'$ORIGIN'"
    log = build.log(f"{library} && {link} && {library} -DcublasSdot=other && ./a.out")
    only(hetval, log, "undefined-symbol", "version of cuBLAS", "-lcublas")
    versioned = f"{library} -Wl,--version-script="
    log = build.log(f"{versioned}2.map && {link} && {versioned}1.map && ./a.out")
    only(hetval, log, "version-floor", "V_2", "libl")
    only(hetval, build.log("rm libl.so && ./a.out"), "missing-library", "libl.so")
    only(hetval, build.log("gcc m.c -lcublas"), "missing-library", "cuBLAS")


def test_two_mpis(hetval, tmp_path):
    build = Build(tmp_path, "cuda12", {"m.c": MPI_MAIN, "l.c": MPI_MAIN.replace("main", "run")})
    mpich = toolchain("cuda13").prefix / "lib"
    only(hetval, build.log(f"mpicc -c m.c && gcc m.o {mpich}/libmpi.so"), "mpi-mix")
    only(hetval, build.log("gcc m.o"), "undefined-symbol", "-lmpi")
    build.run(f"gcc -I{mpich}/../include -shared -fPIC l.c {mpich}/libmpi.so -o libl.so")
    log = build.log(f"gcc m.o -Wl,--no-as-needed,-rpath-link,{mpich} libl.so -lmpi", fails=False)
    only(hetval, log, "mpi-mix", "libmpi.so.12")


@pytest.mark.parametrize("compiler", ["gcc -x c", "g++", "clang -x c", "clang++", "nvcc -x cu"])
def test_what_cuda_13_removed(hetval, tmp_path, compiler):
    build = Build(tmp_path, "cuda13", {"a.cpp": OLD_API})
    command = f"{llvm('')}/{compiler}" if "clang" in compiler else compiler
    outcome = hetval("explain", build.log(f"{command} -I$CUDA/include -c a.cpp"))
    gone, changed = outcome.findings("undefined-symbol")
    assert gone["message"] == "cudaDeviceProp.clockRate, cudaThreadExit were removed in CUDA 13.0"
    assert "cudaDeviceReset" in gone["fix"] and "cudaDevAttrClockRate" in gone["fix"]
    assert "cudaMemAdvise" in changed["message"]


def test_nvcc_refusals(hetval, tmp_path):
    kernel = "__device__ int far(); __global__ void k(int *p) { *p = far(); }\n"
    build = Build(tmp_path, "cuda13", {"k.cu": kernel, "p.ptx": ".version 99.0\n.target sm_80\n"})
    only(hetval, build.log("nvcc -arch=sm_70 -c k.cu"), "gpu-arch-unsupported", "sm_70", "12.9")
    log = build.log("nvcc -U__GNUC__ -D__GNUC__=99 -w -E k.cu -o k.i")
    only(hetval, log, "host-compiler", "later than 15")
    only(hetval, build.log("nvcc -c k.cu"), "undefined-symbol", "-rdc=true", "far()")
    only(hetval, build.log("ptxas -arch=sm_80 p.ptx"), "gpu-arch", "PTX is too new", "99.0")


@pytest.mark.parametrize(
    "make",
    ["echo junk > m.mod", "echo \"GFORTRAN module version '99' created from m\" | gzip > m.mod"],
)
def test_an_unreadable_module(hetval, tmp_path, make):
    build = Build(tmp_path, "gnu", {"u.f90": "use m\nend\n"})
    only(hetval, build.log(f"{make} && gfortran -c u.f90"), "fortran-module", "m.mod")


def test_a_conflicting_type_is_not_a_prototype(hetval, tmp_path):
    files = {"t.h": "typedef int size;\n", "a.c": '#include "t.h"\ntypedef long size;\n'}
    assert hetval("explain", Build(tmp_path, "gnu", files).log("gcc -c a.c")).status == 3


def test_cmake_probes_pass_and_its_builds_are_explained(hetval, tmp_path):
    lists = """
        cmake_minimum_required(VERSION 3.20)
        project(p C)
        include(CheckFunctionExists)
        include(CheckIncludeFile)
        check_function_exists(cudaMalloc HAVE_CUDA)
        check_include_file(absent.h HAVE_ABSENT)
        add_executable(m m.c)
        if(WANT)
          set(MPI_C_COMPILER absent)
          find_package(MPI REQUIRED)
        endif()
    """
    main = "int cudaFree(void *); int main(void) { return cudaFree(0); }"
    build = Build(tmp_path, "gnu", {"CMakeLists.txt": lists, "m.c": main})
    assert hetval("explain", build.log("cmake -G Ninja -B b", fails=False)).status == 0
    probes = tmp_path / "b/CMakeFiles/CMakeConfigureLog.yaml"
    assert "undefined reference" in probes.read_text()
    assert hetval("explain", probes).status == 0
    only(hetval, build.log("cmake --build b"), "undefined-symbol", "-lcudart")
    log = build.log("cmake -B b -DWANT=1 -DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=1")
    only(hetval, log, "missing-library", "libmpi")
