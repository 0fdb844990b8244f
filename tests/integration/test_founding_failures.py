"""Five failures that real users posted, each rebuilt with real compilers, broken and fixed."""

import pytest

from tests.support.logs import DRESSES, Build, report_of, words
from tests.support.toolchains import toolchain


def assert_causes(outcome, expected):
    """The errors are exactly `expected`: a list of a rule and words that its finding has."""
    errors = [finding for finding in outcome.findings() if finding["severity"] == "error"]
    assert sorted(f["rule"] for f in errors) == sorted(rule for rule, *_ in expected), outcome.out
    assert outcome.status == (1 if expected else 0), outcome.out
    for rule, *wanted in expected:
        said = [words(finding) for finding in errors if finding["rule"] == rule]
        assert any(all(word in text for word in wanted) for text in said), (wanted, said)


def assert_explained(hetval, log, expected):
    """The same causes in the log as written, and however it is passed on."""
    assert_causes(hetval("explain", log), expected)
    for dress, change in DRESSES.items():
        rules = sorted(finding.rule for finding in report_of(change(log.read_text())).findings)
        assert rules == sorted(rule for rule, *_ in expected), dress


class TestCudaFlagsLeftOff:
    """StarPU: an error on macOS, and a library that ships broken on Linux."""

    CAUSES = (
        ("undefined-symbol", "cudart", "-lcudart"),
        ("undefined-symbol", "cuBLAS", "-lcublas"),
    )

    @pytest.fixture
    def build(self, tmp_path):
        files = {
            "grid.c": """
                int cudaMalloc(void **, unsigned long), cudaFree(void *);
                int cudaThreadSynchronize(void), cublasInit(void);
                int grid(void **p) {
                    return cublasInit() + cudaMalloc(p, 8) + cudaThreadSynchronize() + cudaFree(*p);
                }
            """,
            # cuBLAS is 400 MB, and only its name and exports matter to a linker.
            "cublas.c": "int cublasInit(void) { return 0; }",
            "cudart.c": "void cudaMalloc() {} void cudaFree() {} void cudaThreadSynchronize() {}",
        }
        return Build(tmp_path, "cuda12", files)

    def test_macos(self, hetval, build):
        llvm = toolchain("llvm").prefix / "bin"
        build.run(f"{llvm}/clang -target arm64-apple-macos11 -c grid.c cublas.c cudart.c")
        link = f"{llvm}/ld64.lld -arch arm64 -platform_version macos 11 11 -dylib"
        link += " -U dyld_stub_binder"  # libSystem's, and there is no SDK here
        assert_explained(hetval, build.log(f"{link} grid.o"), self.CAUSES)
        build.run(f"{link} cublas.o -o libcublas.dylib && {link} cudart.o -o libcudart.dylib")
        assert_explained(hetval, build.log(f"{link} grid.o -L. -lcudart -lcublas", fails=False), ())

    def test_linux(self, hetval, build):
        link = "gcc -shared -fPIC grid.c -o libgrid.so"
        assert_explained(hetval, build.log(f"{link} -Wl,--no-undefined"), self.CAUSES)
        build.run(link)
        assert_causes(hetval("check", build.folder / "libgrid.so"), self.CAUSES)
        build.run("gcc -shared -fPIC cublas.c -o libcublas.so")
        build.run(f"{link} -L. -L$CUDA/lib -lcudart -lcublas -Wl,-rpath,'$ORIGIN':$CUDA/lib")
        assert_causes(hetval("check", build.folder / "libgrid.so"), ())


class TestCxxLinkedByFortran:
    """A CUSP solver's wrapper: no C++ runtime, and arguments taken by value."""

    RUNTIME = ("missing-runtime", "-lstdc++", "-cxxlib")
    CUDART = "-L$CUDA/lib -lcudart -Wl,-rpath,$CUDA/lib"
    FILES = (
        (
            "solver.cu",
            """
            #include <stdexcept>
            #include <string>
            __global__ void scale(float *x) { x[threadIdx.x] *= 2; }
            #ifdef BY_VALUE
            extern "C" void bicgstab_(int n, int nnz, float *x) {
            #else
            extern "C" void bicgstab_(int *rows, int *entries, float *x) {
                int n = *rows, nnz = *entries;
            #endif
                if (n > nnz) throw std::runtime_error(std::string("singular"));
                scale<<<1, n>>>(x);
            }
            """,
        ),
        ("solve.f90", "subroutine solve()\nreal :: x(4)\ncall bicgstab(4, 8, x)\nend\n"),
        ("main.f90", "call solve()\nend\n"),
    )

    def test_gfortran(self, hetval, tmp_path):
        build = Build(tmp_path, "cuda12", dict(self.FILES))
        compile_ = "nvcc -g -Xcompiler -fPIC -D_GLIBCXX_USE_CXX11_ABI=0 -c solver.cu"
        build.run(f"{compile_} -DBY_VALUE && gfortran -g -fPIC -c solve.f90 main.f90")
        program = f"gfortran main.o solve.o solver.o {self.CUDART}"
        library = f"gfortran -shared solve.o solver.o {self.CUDART} -o libsolve.so"
        log = build.log(program)
        assert_explained(hetval, log, [self.RUNTIME])
        assert_causes(hetval("explain", log, "--search", tmp_path), [self.RUNTIME])
        build.run(library)
        by_value = ("fortran-call", "bicgstab_")
        assert_causes(hetval("check", tmp_path / "libsolve.so"), [self.RUNTIME, by_value])

        assert_explained(hetval, build.log(f"{compile_} && {program} -lstdc++", fails=False), ())
        build.run(f"{library} -lstdc++")
        assert_causes(hetval("check", tmp_path / "libsolve.so"), ())

    @pytest.mark.slow
    def test_intel(self, hetval, tmp_path):
        cuda = Build(tmp_path, "cuda12", dict(self.FILES))
        cuda.run("nvcc -c solver.cu")
        build = Build(tmp_path, "ifx", {})
        link = f"ifx main.f90 solve.f90 solver.o -L{cuda.cuda}/lib -lcudart"
        assert_explained(hetval, build.log(link), [self.RUNTIME])
        assert_explained(hetval, build.log(f"{link} -cxxlib", fails=False), ())


@pytest.mark.parametrize("compiler", ["g++", "clang++", "nvcc"])
def test_kernels_in_a_cpp_file(hetval, tmp_path, compiler):
    """MAGMA. Even nvcc hands a .cpp file to the host compiler."""
    source = """
        #include <cuda_runtime.h>
        __global__ void swap(float *a) { a[blockIdx.x] = a[threadIdx.x]; }
        void launch(float *a) { swap<<<2, 32>>>(a); }
    """
    build = Build(tmp_path, "cuda12", {"swap.cpp": source})
    command = toolchain("llvm").prefix / "bin/clang++" if compiler == "clang++" else compiler
    log = build.log(f"{command} -I$CUDA/include -c swap.cpp")
    assert_explained(hetval, log, [("cuda-source", "nvcc", "swap.cu", "blockIdx", "<<<")])
    if compiler == "nvcc":
        assert_explained(
            hetval, build.log("cp swap.cpp swap.cu && nvcc -c swap.cu", fails=False), ()
        )


def test_an_archive_with_other_spellings(hetval, tmp_path):
    """AMBER. Only the archive can tell whether decoration is the cause."""
    files = {
        "gpu.cu": 'extern "C" void gpu_setup_() { cudaFree(0); }\n',
        "md.f90": "call gpu_setup()\nend\n",
    }
    build = Build(tmp_path, "cuda12", files)
    build.run("nvcc -Xcompiler -fPIC -c gpu.cu && ar rc cuda.a gpu.o")
    link = "gfortran md.f90 cuda.a -L$CUDA/lib -lcudart -lstdc++ -Wl,-rpath,$CUDA/lib"
    cause = ("fortran-mangling", "gpu_setup__ is undefined", "cuda.a defines gpu_setup_:")
    log = build.log(f"{link} -fsecond-underscore")
    assert_explained(hetval, log, [("undefined-symbol", "gpu_setup__", "--search")])
    assert_causes(hetval("explain", log, "--search", tmp_path), [cause])
    build.run(f"{link} -fsecond-underscore -shared -fPIC -o libmd.so")
    assert_causes(hetval("check", tmp_path), [cause])

    assert_explained(hetval, build.log(link, fails=False), ())
    build.run(f"{link} -shared -fPIC -o libmd.so")
    assert_causes(hetval("check", tmp_path), ())


class TestWrapperWithAnOldPrototype:
    """Open MPI's tracing wrapper, after CUDA added a `const`."""

    SOURCE = """
        #include HEADER
        cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *found, CONST void *ptr) {
            return found && ptr ? cudaSuccess : cudaErrorInvalidValue;
        }
    """

    @pytest.mark.parametrize("compiler", ["gcc", "g++", "clang"])
    def test_the_compiler_refuses_it(self, hetval, tmp_path, compiler):
        source = self.SOURCE.replace("HEADER", "<cuda_runtime_api.h>")
        if compiler == "g++":
            source = source.replace("cudaError_t cuda", 'extern "C" cudaError_t cuda')
        build = Build(tmp_path, "cuda12", {"wrap.c": source})
        command = toolchain("llvm").prefix / "bin/clang" if compiler == "clang" else compiler
        log = build.log(f"{command} -I$CUDA/include -DCONST= -c wrap.c")
        assert_explained(hetval, log, [("prototype-drift", "cudaPointerGetAttributes")])
        _, ours, theirs = hetval("explain", log).findings()[0]["evidence"]
        assert "wrap.c" in ours and "void" in ours and "const" not in ours
        assert "cuda_runtime_api.h" in theirs and "const void" in theirs
        fixed = build.log(f"{command} -I$CUDA/include -DCONST=const -c wrap.c", fails=False)
        assert_explained(hetval, fixed, ())

    def test_search_supplies_what_an_old_compiler_omits(self, hetval, tmp_path):
        (tmp_path / "wrap.c").write_text("\nint trace(void *p) {\n}\n")
        (tmp_path / "trace.h").write_text("int\ntrace(const\n      void *p);\n")
        (log := tmp_path / "build.log").write_text(
            "wrap.c:2: error: conflicting types for 'trace'\n"
            "/usr/include/trace.h:2: error: previous declaration of 'trace' was here\n"
        )
        cause = ("prototype-drift", "int trace(void *p)", "int trace(const void *p)")
        assert_causes(hetval("explain", log, "--search", tmp_path), [cause])

    def test_without_the_header_it_compiles_and_ships(self, hetval, tmp_path):
        build = Build(
            tmp_path, "cuda12", {"wrap.c": self.SOURCE.replace("HEADER", "<driver_types.h>")}
        )
        build.run(
            "mkdir -p out/lib && cp -r $CUDA/include out && cp -a $CUDA/lib/libcudart.so* out/lib"
        )
        link = (
            "gcc -g -shared -fPIC -Iout/include wrap.c -o out/lib/libwrap.so "
            "-Lout/lib -Wl,--no-as-needed,-rpath,'$ORIGIN' -lcudart"
        )
        build.run(f"{link} -DCONST=")
        cause = ("prototype-drift", "cudaPointerGetAttributes", "const void")
        assert_causes(hetval("check", tmp_path / "out"), [cause])
        build.run(f"{link} -DCONST=const")
        assert_causes(hetval("check", tmp_path / "out"), ())
