"""Messages of tools that can't be installed here, and each of them in every dress."""
# ruff: noqa: RUF001 (the logs hold curly quotes and other scripts)

import quopri

import pytest

from tests.support.logs import DRESSES, report_of, words

LANGUAGES = ("french", "spanish", "german", "russian", "chinese", "japanese")
# name: (rule, words in the finding, log)
CASES = {
    "old apple": (
        "undefined-symbol",
        ["-lcudart", "cudaThreadExit", "libgrid_la-alloc.o"],
        'Undefined symbols:\n  "_cudaMalloc", referenced from:\n      _grid in libgrid_la-alloc.o\n'
        '  "_cudaThreadExit", referenced from:\n      _stop in libgrid_la-stop.o\n'
        "ld: symbol(s) not found\ncollect2: ld returned 1 exit status\n",
    ),
    "new apple": (
        "undefined-symbol",
        ["-lblas", "Accelerate"],
        "ld: Undefined symbols:\n  _dgemm_, referenced from:\n      _main in m.o\n",
    ),
    "apple c++": (
        "missing-runtime",
        ["-lc++"],
        'Undefined symbols for architecture arm64:\n  "operator new(unsigned long)", referenced '
        'from:\n      _main in m.o\n  "___gxx_personality_v0", referenced from:\n      _f in m.o\n',
    ),
    "ipo": (
        "missing-runtime",
        ["-lstdc++", "-cxxlib", "kernels.o"],
        "ipo: warning #11021: unresolved __cxa_throw\n        Referenced in kernels.o\n"
        "ipo: warning #11021: unresolved _ZNSsD1Ev\n        Referenced in kernels.o\n"
        "ipo: warning #11021: unresolved _Unwind_Resume\n        Referenced in kernels.o\n",
    ),
    "ipo 11": ("missing-runtime", ["-cxxlib"], "ipo: warning #11041: unresolved __cxa_throw\n"),
    "ipo 10": ("missing-runtime", ["-cxxlib"], "IPO Error: unresolved : __cxa_throw\n"),
    "demangled templates": (
        "missing-runtime",
        ["-lstdc++"],
        "a.o:(.text+0x1): undefined reference to `std::basic_ostream<char, std::char_traits<char> "
        ">& std::operator<< <std::char_traits<char> >(std::basic_ostream<char, std::char_traits"
        "<char> >&, char const*)'\na.o:(.data+0x8): undefined reference to `vtable for "
        "__cxxabiv1::__class_type_info'\na.o: undefined reference to `operator delete[](void*)'\n",
    ),
    "own function that returns std": (
        "undefined-symbol",
        ["nothing that is linked", "--search"],
        "a.o: undefined reference to `std::vector<int, std::allocator<int> > load<int>(int)'\n",
    ),
    "own function named cuda": (
        "undefined-symbol",
        ["nothing that is linked"],
        "a.o: undefined reference to `cudaMallocMatrix'\n",
    ),
    "no gap before the quote": (
        "undefined-symbol",
        ["-lcufft"],
        "a.c:(.text+0x8): undefined reference to`cufftPlan1d'\n",
    ),
    "backquote lost": ("undefined-symbol", ["-lmpi"], "a.c: undefined reference to MPI_Init'\n"),
    "french ld": (
        "undefined-symbol",
        ["-lcublas"],
        "a.c:(.text+0x8) : référence indéfinie vers « cublasCreate_v2 »\n",
    ),
    "spanish ld": ("undefined-symbol", ["-llapack"], "a.c: referencia a `dgesv_' sin definir\n"),
    "chinese ld": (
        "missing-runtime",
        ["-lgomp"],
        "a.c:(.text+0x8)：对‘GOMP_parallel’未定义的引用\n",
    ),
    "russian ld": ("undefined-symbol", ["-lmpi"], "a.c: неопределённая ссылка на «MPI_Init»\n"),
    "japanese ld": (
        "undefined-symbol",
        ["-lmpi"],
        "a.c: `MPI_Init' に対する定義されていない参照です\n",
    ),
    "german ld": ("undefined-symbol", ["-lmpi"], "a.c: Nicht definierter Verweis auf `MPI_Init'\n"),
    "chinese gcc": ("cuda-source", ["a.cu"], "a.cpp:2:3: 错误：‘blockIdx’在此作用域中尚未声明\n"),
    "french gcc": (
        "prototype-drift",
        ["cuda_runtime_api.h:9"],
        "w.c:2:3: erreur: types conflictuels pour « cudaFree »\n"
        "cuda_runtime_api.h:9:1: note: déclaration précédente de « cudaFree »\n",
    ),
    "intel runtime": ("missing-runtime", ["-lirc"], "a.o: undefined reference to `__svml_sin2'\n"),
    "ifcore": (
        "missing-runtime",
        ["-lifcore"],
        "a.o: undefined reference to `for_write_seq_lis'\n",
    ),
    "old runtime": (
        "undefined-symbol",
        ["older version"],
        "a.o: undefined reference to `__cudaRegisterFatBinaryEnd'\n",
    ),
    "open mpi's own": (
        "undefined-symbol",
        ["-rpath-link"],
        "ld: libmpi.so: undefined reference to `opal_output'\n",
    ),
    "ilp64": ("integer-width", ["ILP64"], "a.o: undefined reference to `dgemm_64_'\n"),
    "old gcc kernel": (
        "cuda-source",
        ["nvcc", "swap.cu"],
        "swap.cpp: In function ‘void swap(float*)’:\nswap.cpp:20: error: ‘blockIdx’ was not "
        "declared in this scope\nswap.cpp:21: error: ‘n’ was not declared in this scope\n",
    ),
    "old gcc launch": (
        "cuda-source",
        ["<<<"],
        "a.cpp:40: error: expected primary-expression before ‘<’ token\n"
        "a.cpp:40: error: expected primary-expression before ‘>’ token\n",
    ),
    "launch of a refused kernel": (
        "cuda-source",
        ["<<<"],
        "a.cpp:40: error: ‘scale’ was not declared in this scope\n"
        "a.cpp:40: error: expected primary-expression before ‘<’ token\n"
        "a.cpp:40: error: expected primary-expression before ‘>’ token\n",
    ),
    "place cut off": (
        "cuda-source",
        ["blockIdx", ".cu"],
        "error: ‘blockIdx’ was not declared in this scope\n",
    ),
    "echoed kernel": (
        "cuda-source",
        ["__global__"],
        "a.cpp:3:1: error: expected constructor, destructor, or type conversion before ‘void’\n"
        " __global__ void scale(float *a)\n ^\n",
    ),
    "built-in at the link": (
        "cuda-source",
        ["threadIdx", "a.cu"],
        "a.cpp:(.text+0x9): undefined reference to `threadIdx'\n",
    ),
    "nvc kernel": (
        "cuda-source",
        ["a.cu"],
        '"a.cpp", line 9: error: identifier "threadIdx" is undefined\n',
    ),
    "library by path": (
        "missing-library",
        ["libcudart.so"],
        "g++: error: /opt/cuda/lib64/libcudart.so: No such file or directory\n",
    ),
    "library as a prerequisite": (
        "missing-library",
        ["libmpi.so"],
        "make[2]: *** No rule to make target '/opt/lib/libmpi.so', needed by 'a'.  Stop.\n",
    ),
    "compressed module": (
        "fortran-module",
        ["netcdf"],
        "Fatal Error: Reading module 'netcdf' at line 1 column 2: Unexpected EOF\n",
    ),
    "icc kernel": (
        "cuda-source",
        [".cu"],
        'a.cpp(9): error: identifier "threadIdx" is undefined\n',
    ),
    "german gcc": (
        "cuda-source",
        ["blockIdx"],
        "a.cpp:2:3: Fehler: »blockIdx« wurde in diesem Gültigkeitsbereich nicht definiert\n",
    ),
    "spanish gcc": (
        "cuda-source",
        ["blockIdx"],
        "a.cpp:2:3: error: ‘blockIdx’ no se declaró en este ámbito\n",
    ),
    "old gcc prototype": (
        "prototype-drift",
        ["wrap.c:12", "cuda_runtime_api.h:3899"],
        "wrap.c:12: error: conflicting types for ‘cudaFree’\n/opt/cuda/include/cuda_runtime_api.h"
        ":3899: error: previous declaration of ‘cudaFree’ was here\n",
    ),
    "prototypes in the prose": (
        "prototype-drift",
        ["cudaFree(void *p)", "cudaFree(const void *p)"],
        "wrap.c:12: error: conflicting types for ‘cudaFree’\n\nIt was cudaError_t cudaFree(void *p)"
        "\nand is now extern cudaError_t CUDARTAPI cudaFree(const void *p);\n",
    ),
    "icc prototype": (
        "prototype-drift",
        ["w.c:7: int f(char *s)", "/usr/include/f.h:3: int f(const char *)"],
        'w.c(7): error: declaration is incompatible with "int f(const char *)" (declared at line 3'
        ' of "/usr/include/f.h")\n  int f(char *s) {\n      ^\n',
    ),
    "textures": (
        "undefined-symbol",
        ["removed in CUDA 12.0", "cudaCreateTextureObject"],
        "a.cu(4): error: texture is not a template\n",
    ),
    "gold version": (
        "version-floor",
        ["GLIBCXX_3.4.30"],
        "libx.so: error: undefined reference to 'std::f()', version 'GLIBCXX_3.4.30'\n",
    ),
    "glibc": (
        "version-floor",
        ["GLIBC_2.34 is needed"],
        "./a: /lib64/libc.so.6: version `GLIBC_2.9' not found (required by ./a)\n"
        "./a: /lib64/libc.so.6: version `GLIBC_2.34' not found (required by ./a)\n",
    ),
    "dyld library": (
        "missing-runtime",
        ["libgfortran.5.dylib"],
        "dyld[77]: Library not loaded: @rpath/libgfortran.5.dylib\n  Referenced from: /a/b\n",
    ),
    "dyld symbol": (
        "undefined-symbol",
        ["-lmpi"],
        "dlopen(x.so, 0x0002): symbol not found in flat namespace '_MPI_Send'\n",
    ),
    "dyld version": (
        "version-floor",
        ["3.0.0 is needed", "libz"],
        "dyld: Library not loaded: /opt/libz.1.dylib\n  Reason: Incompatible library version: a "
        "requires version 3.0.0 or later, but libz.1.dylib provides version 2.0.0\n",
    ),
    "dyld rpath": (
        "path-leak",
        ["-delete_rpath @loader_path"],
        "dyld[3]: Library not loaded: @rpath/libz.dylib\n  Reason: tried: '/opt/libz.dylib' "
        "(duplicate LC_RPATH '@loader_path')\n",
    ),
    "dyld old runtime": (
        "missing-runtime",
        ["libc++.1.dylib is loaded"],
        "dyld[3]: Symbol not found: __ZNSt3__14coutE\n  Expected in: /opt/libc++.1.dylib\n",
    ),
    "a template is not the runtime": (
        "undefined-symbol",
        ["nothing that is linked"],
        "a.o: undefined reference to `std::hash<Grid>::operator()(Grid const&) const'\n",
    ),
    "apple library": ("missing-library", ["libcudart"], "ld: library not found for -lcudart\n"),
    "gcc too new": (
        "host-compiler",
        ["later than 13"],
        "crt/host_config.h:143:2: error: #error -- unsupported GNU version! gcc versions later "
        "than 13 are not supported! The nvcc flag can be used\n",
    ),
    "no kernel": (
        "gpu-arch",
        ["neither machine code"],
        "RuntimeError: no kernel image is available for execution on the device\n",
    ),
    "new ptx": (
        "gpu-arch",
        ["PTX is too new", "driver"],
        "launch failed: the provided PTX was compiled with an unsupported toolchain.\n",
    ),
    "ifort module": (
        "fortran-module",
        ["MPI"],
        "a.f90(2): error #7013: This module file was not generated by any release of this "
        "compiler.   [MPI]\n",
    ),
    "old gfortran module": (
        "fortran-module",
        ["mpi.mod"],
        "Fatal Error: Wrong module version '6' (expected '9') for file 'mpi.mod' opened at (1)\n",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_wording_in_every_dress(name):
    rule, expected, log = CASES[name]
    (plain,) = report_of(log).findings
    assert plain.rule == rule
    assert [word for word in expected if word not in words(plain)] == []
    for dress, change in DRESSES.items():
        if dress == "wrong encoding" and name.split()[0] in LANGUAGES:
            continue
        found = report_of(change(log)).findings
        assert [(f.rule, f.message) for f in found] == [(rule, plain.message)], dress


@pytest.mark.parametrize(
    "line",
    [
        "a.cpp:3:1: error: 'count' was not declared in this scope",
        "a.cpp:3:1: error: expected primary-expression before '<' token",
        "a.cpp:3:1: error: unused variable 'blockDim'",
        'a.cu(3): error: taking the address of "blockIdx" is not allowed',
        "<program source>:4:1: error: use of undeclared identifier 'threadIdx'",
        "a.c:9:5: error: conflicting types for 'helper'",
        "a.cpp(118): error C2065: 'n': undeclared identifier",
        "CMake Error at CMakeLists.txt:4 (find_package):",
        "configure: error: no usable zlib",
        "==> Error: ProcessError: Command exited with status 2:",
        "make[2]: *** [Makefile:7: all] Aborted",
        "FAILED: src/a.o",
    ],
)
def test_an_error_without_a_known_cause_is_incomplete(line):
    report = report_of(f"start\n{line}\nmake: *** [all] Error 2\n")
    assert (report.verdict, report.findings) == ("incomplete", ())
    assert "line 2: " in report.unchecked[0].why


@pytest.mark.parametrize(
    "log",
    [
        "",
        "checking for cudaMalloc in -lcudart... no\nchecking for error.h... yes\n",
        "-- Looking for sgemm_ - not found\n-- Performing Test X - Failed\n-- Could NOT find MPI\n",
        "gcc -Werror -Wl,--no-undefined -c error.c\nmake: [clean] Error 1 (ignored)\n",
        'a.c:3:1: warning: unused\n    3 | puts("error: undefined reference to `cudaFree\'");\n',
        "Error: 1e-14\n",
        'a.c:9:3: warning: format\n   printf("CUDA error: %s", n);\n   ^\n',
        "ld: warning: undefined reference to `cudaMalloc'\n",
        "relative error: 1.2e-16\nError: 0.0003\n100% tests passed, 0 tests failed out of 4\n",
        "mca_base: unable to open x.so: undefined symbol: mca_x (ignored)\n",
        "W Could not load 'libcuda.so.1'; dlerror: libcuda.so.1: cannot open shared object file\n",
        "I get an undefined reference to the function, so it must be the underscores.\n",
        "configure:41: gcc -o conftest conftest.c\nld: /tmp/cc1.o: in function `main':\n"
        "libx.a(x.o): undefined reference to `MPI_Init'\ncollect2: error: ld returned 1 exit "
        "status\nconfigure:41: $? = 1\nconfigure:50: result: no\n",
        "conftest.c:(.text+0x5): undefined reference to `dgemm_'\ncollect2: error: ld returned 1\n",
    ],
)
def test_a_log_without_errors_passes(log):
    assert report_of(log).verdict == "pass"


def test_an_error_after_failed_probes_counts():
    probe = (
        "conftest.c:(.text+0x5): undefined reference to `dgemm_'\ncollect2: error: ld returned\n"
    )
    (finding,) = report_of(probe * 40 + "main.o: undefined reference to `cudaFree'\n").findings
    assert (finding.line, "-lcudart" in finding.fix) == (81, True)


def test_two_hundred_symbols_of_two_libraries_are_two_findings():
    names = [f"{library}Op{n}" for n in range(100) for library in ("cublas", "cusparse")]
    log = "linking\n" + "".join(f"a.o: undefined reference to `{name}'\n" for name in names)
    findings = report_of(log + "collect2: error: ld returned 1 exit status\n").findings
    assert [(f.line, len(f.evidence)) for f in findings] == [(2, 101), (3, 101)]
    assert findings[0].evidence[0] == "line 2: a.o: undefined reference to 'cublasOp0'"


def test_the_cascade_after_a_compile_error_is_ignored():
    report = report_of(
        "k.cpp:2:1: error: 'blockIdx' was not declared in this scope\n"
        "[2/9] Building other.o\nk.cpp:9:1: error: 'i' was not declared in this scope\n"
        "ld: cannot find -lkernels\nmain.o: undefined reference to `launch'\n"
    )
    assert ([f.rule for f in report.findings], report.unchecked) == (["cuda-source"], ())


def test_an_earlier_unexplained_error_is_not_hidden():
    log = "a.c:1:1: error: expected ';'\n" + "gcc -c b.c\n" * 20 + "nvcc fatal : Unsupported gpu "
    report = report_of(log + "architecture 'compute_70'\n")
    assert report.verdict == "fail"
    assert "line 1: a.c:1:1: error" in report.unchecked[0].why


def test_a_missing_header_is_not_a_removal():
    log = "".join(
        f"a.cpp:{n}:1: error: '{name}' was not declared in this scope\n"
        for n, name in enumerate(["cudaMalloc", "cudaThreadExit"], 1)
    )
    assert report_of(log).verdict == "incomplete"


def test_prototypes_are_found_anywhere_in_a_post():
    post = (
        "It was int MPI_Barrier(int comm)\n"
        + "Making all in lib\n" * 400
        + "w.c:12: error: conflicting types for 'MPI_Barrier'\n"
    )
    (finding,) = report_of(post).findings
    assert (finding.line, "int MPI_Barrier(int comm)" in words(finding)) == (402, True)


def test_an_old_linkers_failure_is_no_pass():
    log = "a.o: bad reloc address\ncollect2: ld returned 1 exit status\n"
    assert report_of(log).verdict == "incomplete"


def test_quoted_printable_mail_keeps_its_names_and_line_numbers():
    log = "o" * 40 + ": undefined reference to ‘cudaMalloc’\na: undefined reference to `sdot_'\n"
    mail = quopri.encodestring(log.encode())
    assert b"=\n" in mail
    assert [(f.line, f.evidence[1]) for f in report_of(mail).findings] == [
        (1, "cudaMalloc"),
        (3, "sdot_"),
    ]


def test_a_name_that_a_terminal_broke_is_joined():
    (finding,) = report_of("a.o: undefined reference to `cudaMal\nloc'\n").findings
    assert "-lcudart" in finding.fix


@pytest.mark.parametrize(
    ("packager", "line"), [("conda", "`libcublas-dev` under `host:`"), ("spack", 'on("cuda")')]
)
def test_the_fix_is_in_the_packagers_terms(packager, line):
    (finding,) = report_of("a.o: undefined reference to `cublasSdot'\n", packager).findings
    assert line in finding.fix


@pytest.mark.parametrize(
    ("names", "rule"),
    [
        ("ompi_f08_mpi_comm_world", "mpi-mix"),
        ("ompi_f08_mpi_comm_world mpi_init_f08_", "undefined-symbol"),
        ("ompi_send_f", "undefined-symbol"),
    ],
)
def test_open_mpis_fortran_handles_alone_mean_another_mpi(names, rule):
    log = "".join(f"a.f90:(.text+0x1): undefined reference to `{n}'\n" for n in names.split())
    assert [finding.rule for finding in report_of(log).findings] == [rule]
