"""MPI families, OpenMP runtimes and integer widths, beyond their examples."""

import pytest

from hetval.analysis.loading.mpi import Kind, kind_of
from hetval.binary.read import read_binary
from hetval.model.scene import Link
from tests.support.toolchains import toolchain
from tests.unit.knowledge.test_providers import library_in, published, slow

PRELUDE = r"""
prog() {
  gcc -w -fPIC -x c - -x none -o "out/$1" -Lout -Wl,--no-as-needed,--allow-shlib-undefined \
    '-Wl,-rpath,$ORIGIN' "${@:3}" <<<"$2"
}
lib() { prog "$1" "$2" -shared -Wl,-soname,"$1" "${@:3}"; }
INIT='int MPI_Init() {} int PMPI_Init() {}'
OPEN="$INIT char ompi_mpi_comm_world;"
MPICH="$INIT int MPIR_Dup_fn() {}"
ABI="$INIT int MPI_Abi_get_version() {}"
MAIN='int main() {}'
"""


@pytest.fixture
def judge(hetval, tmp_path):
    def run(script, *options, tools="gnu"):
        (tmp_path / "out").mkdir()
        toolchain(tools).run(["bash", "-ec", PRELUDE + script], tmp_path)
        findings = hetval("check", tmp_path / "out", *options).findings()
        return [(item["rule"], item["severity"]) for item in findings]

    return run


@pytest.mark.parametrize(
    ("name", "source", "severity"),
    [
        ("libmpi-1a2b3c4d.so.12.5", "$MPICH", "error"),
        ("libfabricated.so", "$MPICH int MPI_Abi_get_version() {}", "error"),
        ("libstandard.so", "$ABI int MPIR_Err_create_code() {}", "error"),
        ("libmpi.so.12", "$OPEN", None),
        ("libmpi.so.12", "$INIT", "warning"),
        ("libmpi.so.12", "int big_add() {}", None),
        ("libmpiseq.so", "int MPI_Init() {}", None),
    ],
)
def test_what_may_stand_beside_open_mpi(judge, name, source, severity):
    found = judge(f"""lib libmpi.so.40 "$OPEN"; lib {name} "{source}"
        lib libio.so '' -l:{name}; prog app "$MAIN" -lio -l:libmpi.so.40""")
    assert found == [("mpi-mix", severity)] * bool(severity)


@pytest.mark.parametrize(("more", "wrong"), [("", False), ("-l:libmpi.so.40", True)])
def test_a_wrapper_may_load_a_real_mpi(judge, more, wrong):
    found = judge(f"""lib libmpi.so.40 "$OPEN"
        lib libglue.so 'extern char ompi_mpi_comm_world; char *p = &ompi_mpi_comm_world;' \
          -l:libmpi.so.40
        lib libmpi_abi.so.1 "$ABI" -lglue; prog app "$MAIN" -l:libmpi_abi.so.1 {more}""")
    assert found == [("mpi-mix", "error")] * wrong


@pytest.mark.parametrize(("name", "wrong"), [("MPII_F_TRUE", False), ("MPIR_F08_x", True)])
def test_an_mpis_own_bindings_use_no_header(judge, name, wrong):
    found = judge(f"""lib libmpi_abi.so.1 "$ABI int {name}, MPIR_Err_create_code;"
        lib libmpifort_abi.so 'extern int {name}, MPIR_Err_create_code;
          int *uses[] = {{&{name}, &MPIR_Err_create_code}};' -l:libmpi_abi.so.1""")
    assert found == [("mpi-mix", "error")] * wrong


@pytest.mark.parametrize(("source", "wrong"), [("$ABI", False), ("$MPICH", True)])
def test_the_standard_abis_header(judge, source, wrong):
    found = judge(f"""lib libx.so "{source} int MPI_Comm_rank() {{}}"
        prog app 'int MPI_Comm_rank(); int main() {{ MPI_Comm_rank((void *)0x101, 0); }}' -lx""")
    assert found == [("mpi-mix", "error")] * wrong


@pytest.mark.parametrize(
    ("call", "wrong"),
    [
        ("MPI_Send(0, 1, 0x4c000405, 0, 0, c)", True),
        ("MPI_Send(0, 0x44000000, c, 0, 0, c)", False),
    ],
)
def test_only_a_handle_tells_mpichs_header(judge, call, wrong):
    found = judge(f"""lib libmpi.so.40 "$OPEN int MPI_Send() {{}}"
        lib libuser.so 'int MPI_Send(); int use(long c) {{ return {call}; }}' -l:libmpi.so.40""")
    assert found == [("mpi-mix", "error")] * wrong


@pytest.mark.parametrize(
    ("header", "library", "flags"),
    [("cuda12", "cuda13", "-shared -fPIC"), ("cuda13", "cuda12", "-s"), ("cuda13", "cuda13", "-s")],
)
def test_fortran_with_either_module(judge, header, library, flags):
    prefix = toolchain(header).prefix
    script = f"""echo 'use mpi; call mpi_comm_size(MPI_COMM_WORLD, n, i); end' >m.f90
        gfortran -c -fPIC m.f90 -I'{prefix}/include' -I'{prefix}/lib'
        mpifort {flags} m.o -o out/m"""
    assert judge(script, tools=library) == [("mpi-mix", "error")] * (header != library)


@pytest.mark.parametrize(
    ("claim", "source", "expected"),
    [("openmpi", "$MPICH", "error"), ("none", "$ABI", "error"), ("mpich", "$ABI", None)],
)
def test_a_variant_is_held_against_a_renamed_mpi(judge, claim, source, expected):
    script = f"""lib libsite.so "{source}"
        prog app 'int MPI_Init(); int main() {{ MPI_Init(); }}' -lsite"""
    assert judge(script, "--mpi", claim) == [("variant-mismatch", expected)] * bool(expected)


@pytest.mark.parametrize(
    ("spec", "name", "family"),
    [
        slow("openmpi 4.* h*", "libmpi", "openmpi"),
        slow("mpich 5.* h*", "libmpi", "mpich"),
        slow("mpich 5.* h*", "libmpi_abi", "abi"),
        slow("impi_rt", "libmpi", "mpich"),
        slow("impi_rt", "libmpi_abi", "abi"),
        slow("mvapich", "libmpi", "mpich"),
    ],
)
def test_published_mpis(spec, name, family):
    library = library_in(spec, name)
    assert kind_of(Link(library, "libother.so", library)) == Kind(family, True)


@pytest.mark.parametrize(("tools", "family"), [("cuda12", "openmpi"), ("cuda13", "mpich")])
def test_the_toolchains_mpis(tools, family):
    library = read_binary(toolchain(tools).prefix / "lib/libmpi.so")
    assert kind_of(Link(library, "libother.so", library)) == Kind(family, True)


@pytest.mark.parametrize(
    ("mkl", "text", "make", "severity"),
    [
        ("libmkl_rt.so", "libgomp.so", 'prog app "$MAIN"', "error"),
        ("libmkl_rt.so.2", "libgomp.so.1", 'prog app "$MAIN"', None),
        ("libmkl_rt.so.2", "libgomp.so.1", "lib libuser.so ''", "warning"),
    ],
)
def test_mkls_single_library_beside_libgomp(judge, mkl, text, make, severity):
    found = judge(f"""lib {mkl} 'const char *name = "{text}";'; {make} -l:{mkl} -fopenmp""")
    assert found == [("openmp-mix", severity)] * bool(severity)


def test_libgomp_may_be_a_link_to_libomp(judge):
    assert not judge("""lib libomp.so 'void GOMP_parallel() {}'; lib libmkl_rt.so ''
        lib libgomp.so.1 ''; prog app "$MAIN" -lmkl_rt -l:libgomp.so.1
        ln -sf libomp.so out/libgomp.so.1""")


def test_a_library_that_is_only_named_like_a_runtime(judge):
    assert not judge("""lib libomp.so.9 'int scan;'; prog app "$MAIN" -l:libomp.so.9 -fopenmp""")


PRODUCT = """void dgemm_(); double a[250000], c[250000], one = 1, zero; int n = 500;
int main() {
  _Pragma("omp parallel for") for (int i = 0; i < n * n; i++) a[i] = 1;
  dgemm_("N", "N", &n, &n, &n, &one, a, &n, a, &n, &zero, c, &n);
  return c[0] != n;
}"""


@pytest.mark.slow
@pytest.mark.parametrize("release", ["2019.5", "2023.2"])
def test_real_mkl_beside_libgomp(judge, tmp_path, release):
    mkl, omp = published(f"mkl {release}.*") / "lib", toolchain("llvm").prefix / "lib/libomp.so"
    found = judge(f"""prog app '{PRODUCT}' -fopenmp -L'{mkl}' -lmkl_rt -Wl,-rpath,'{mkl}'
        mkdir omp; ln -s '{omp}' omp/libiomp5.so""")
    env = {"LD_LIBRARY_PATH": f"omp:{mkl}", "OMP_NUM_THREADS": "2", "MKL_DYNAMIC": "false"}
    is_wrong = bool(toolchain("gnu").run("out/app", tmp_path, check=False, env=env).returncode)
    assert (("openmp-mix", "error") in found) == is_wrong == (release == "2019.5")


WIDE = """lib libmkl_intel_ilp64.so.2 'long idamax_(long *n) { return *n; }'
lib libblas.so.3 'int idamax_(int *n) { return *n; }'
"""
USER = "lib libuser.so 'int idamax_(int *), n; int use() { return idamax_(&n); }'"


@pytest.mark.parametrize(
    ("script", "severity"),
    [
        (f'{USER} -l:libblas.so.3; prog app "$MAIN" -l:libmkl_intel_ilp64.so.2 -luser', "error"),
        (f"{USER} -l:libblas.so.3; ln -sf libmkl_intel_ilp64.so.2 out/libblas.so.3", "error"),
        (f"{USER} -l:libblas.so.3", None),
        (f"{USER} -g -O2 -l:libmkl_intel_ilp64.so.2", "error"),
        (f"{USER} -g -O2 -Dint=long -l:libmkl_intel_ilp64.so.2", None),
    ],
    ids=range(5),
)
def test_an_lp64_caller_of_the_ilp64_layer(judge, script, severity):
    assert judge(WIDE + script) == [("integer-width", severity)] * bool(severity)


def test_an_ilp64_caller_of_the_lp64_layer(judge):
    found = judge(f"""lib libmkl_intel_lp64.so.2 'int idamax_(int *n) {{ return *n; }}'
        {USER} -g -O2 -Dint=long -l:libmkl_intel_lp64.so.2""")
    assert found == [("integer-width", "warning")]


@pytest.mark.parametrize(("flags", "wrong"), [("", True), ("-fdefault-integer-8", False)])
def test_a_fortran_caller_of_the_ilp64_layer(judge, flags, wrong):
    found = judge(f"""{WIDE} echo 'n = 3; k = idamax(n); end' >m.f90
        gfortran -g {flags} m.f90 out/libmkl_intel_ilp64.so.2 '-Wl,-rpath,$ORIGIN' -o out/m""")
    assert found == [("integer-width", "warning")] * wrong


@pytest.mark.parametrize(
    ("wanted", "defined"),
    [("dpotrf64__", "dpotrf_64_"), ("dgemm_64_", "dgemm64_"), ("cblas_ddot_64", "cblas_ddot64_")],
)
def test_ilp64_suffixes_differ(judge, wanted, defined):
    found = judge(f"""lib libwide.so 'void {defined}() {{}}'
        lib libuser.so 'void {wanted}(); void use() {{ {wanted}(); }}' -lwide""")
    assert found == [("integer-width", "error")]


@pytest.mark.parametrize(
    ("function", "caller"), [("std::string name()", 1), ("int count(std::string *)", 0)]
)
def test_string_abi_two_libraries_down(judge, function, caller):
    start = f"#include <string>\nnamespace n {{ {function}"
    name = function.split()[1].partition("(")[0]
    found = judge(f"""
        cxx() {{ g++ -w -shared -fPIC -x c++ - -x none -D_GLIBCXX_USE_CXX11_ABI="$@"; }}
        cxx {1 - caller} -o libcore.so <<<'{start} {{}} }}'
        lib libmid.so '' -L. -lcore -Wl,-rpath,$PWD; mv out/libmid.so .
        cxx {caller} -o out/libuser.so -Wl,--no-as-needed,-rpath,$PWD -L. -lmid \
          <<<'{start}; }} auto *use = &n::{name};'""")
    assert [item for item in found if item[0] != "path-leak"] == [("string-abi", "error")]
