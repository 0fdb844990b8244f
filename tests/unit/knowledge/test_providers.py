"""Who provides what, and what CUDA removed, held against the real libraries and headers."""

import gzip
import re
from pathlib import Path

import pytest
import scipy

from hetval.analysis.symbols.diagnosis import provider_of
from hetval.analysis.symbols.evidence import Definer, Definitions, Link
from hetval.analysis.symbols.names import demangle
from hetval.binary.read import read_binary
from hetval.ecosystems.conda.solver import Solver, fetch, unpacked
from hetval.knowledge import cuda_removals, mpi
from hetval.knowledge.fortran_modules import gfortran_reads
from hetval.knowledge.providers import LIBGOMP, LIBOMP, provider_of_library, provider_of_symbol
from hetval.knowledge.symbol_versions import floor_of
from hetval.rules.symbols.causes import diagnose_symbols
from tests.support.toolchains import toolchain


def exports(tools, library):
    binary = read_binary(toolchain(tools).prefix / "lib" / library)
    return set(binary.export_names) - binary.versions_defined


@pytest.mark.parametrize(
    ("tools", "library", "public"),
    [
        ("cuda12", "libcudart.so.12", ""),
        ("cuda13", "libcudart.so.13", ""),
        ("gnu", "libstdc++.so.6", "_Z(?!GTt|GIW|N11__gnu_debug|NK11__gnu_debug|T[IS]|N1\\d__gnu)"),
        ("gnu", "libgfortran.so.5", "_gfortran_|__ieee_"),
        ("gnu", "libgomp.so.1", "GOMP_|GOACC_|omp_get"),
        ("cuda12", "libmpi.so.40", "P?MPI_[A-Z][a-z]|ompi_mpi_"),
        ("cuda13", "libmpi.so.12", "P?MPI_[A-Z][a-z]"),
    ],
)
def test_a_librarys_public_names_are_its_own(tools, library, public):
    names = [name for name in exports(tools, library) if re.match(public, name)]
    owner = provider_of_library(library)
    assert len(names) > 20
    assert [name for name in names if provider_of(name) is not owner] == []
    assert {provider_of(demangle(name)) for name in names} <= {owner, None}


def published(spec):
    """The files of the newest conda-forge package that matches, without its dependencies."""
    record = Solver().search(spec)[-1]
    fetch([record])
    return unpacked(record)


def library_in(spec, name):
    files = sorted(file for file in published(spec).rglob(f"{name}.so*") if not file.is_symlink())
    return next(filter(None, map(read_binary, files)))  # some are linker scripts


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


# The stubs in CUDA's -dev packages export what the large libraries do.
@pytest.mark.parametrize(
    ("spec", "library", "public"),
    [
        ("libcublas-dev 13.3.*", "libcublas", "cublas"),
        ("libcublas-dev 13.3.*", "libcublasLt", "cublas"),
        ("libcusparse-dev 12.7.*", "libcusparse", "cusparse"),
        ("libcusolver-dev 12.1.*", "libcusolver", "cusolver(Dn|Sp|Rf|Get)"),
        ("libcusolver-dev 12.1.*", "libcusolverMg", "cusolverMg"),
        ("libcufft-dev 12.2.*", "libcufft", "cufft"),
        ("libcurand-dev 10.4.*", "libcurand", "curand"),
        ("cuda-nvrtc-dev 13.2.*", "libnvrtc", "nvrtc"),
        ("cuda-driver-dev_linux-64 13.2.*", "libcuda", "cu[A-Z]"),
        ("cuda-nvml-dev 13.2.*", "libnvidia-ml", "nvml"),
        ("cuda-cupti 13.2.*", "libcupti", "cupti"),
        ("intel-fortran-rt 2026.2.*", "libifcore", "for_(write|read|alloc|stop_|random|f90)"),
        ("libblas 3.11.* *netlib", "libblas", "[isdcz](?!cabs1)"),
        ("libcblas 3.11.* *netlib", "libcblas", "cblas_[isdcz](?!cabs1)"),
        ("liblapack 3.11.* *netlib", "liblapack", r"[sdcz]\w\w(sv|trf|trs|ev[drx]?|mv)_|[cz]rot_"),
        slow("nccl 2.27.*", "libnccl", "p?nccl"),
        slow("intel-cmplr-lib-rt 2026.2.*", "libsvml", "__svml"),
        slow("intel-cmplr-lib-rt 2026.2.*", "libintlc", r"_intel_fast_mem\w+$"),
    ],
)
def test_a_published_library_has_its_names_and_nobody_elses(spec, library, public):
    binary = library_in(spec, library)
    owner = provider_of_library(binary.name)
    found = {name: provider_of(name) for name in binary.export_names}
    assert {known for name, known in found.items() if re.match(public, name)} == {owner}
    others = {name for name, known in found.items() if known not in (owner, None)}
    assert others <= {"xerbla_", "lsame_"}  # every BLAS and LAPACK has a copy


@pytest.mark.slow
def test_llvms_openmp_runtime():
    names = library_in("llvm-openmp 22.*", "libomp").export_names
    assert {provider_of(name) for name in names if name.startswith("__kmpc_")} == {LIBOMP}
    assert {provider_of(name) for name in names} == {
        LIBOMP,
        LIBGOMP,
        None,
    }  # it stands in for GCC's


@pytest.mark.parametrize(
    ("tools", "library", "names"),
    [
        ("cuda12", "libmpi_mpifh.so.40", r"ompi_\w+_f$|MPI_\w+_f08$|mpi_(send_init|iscan|put)_$"),
        ("cuda13", "libmpifort.so.12", r"MPIR_F(08)?_MPI_(BOTTOM|IN_PLACE)|mpi_i?send_c_f08ts_$"),
        ("cuda13", "libmpicxx.so.12", "MPIR_"),
        ("gnu", "libquadmath.so.0", "(sqrt|cexp|fabs|pow|lround)q$"),
    ],
)
def test_names_that_sound_like_another_librarys(tools, library, names):
    found = {provider_of(name) for name in exports(tools, library) if re.match(names, name)}
    assert found == {provider_of_library(library)}


@pytest.mark.parametrize(
    ("library", "before", "after"),
    [
        ("libstdc++", "libstdcxx 16.1.*", "libstdcxx 16.2.*"),
        ("libstdc++", "libstdcxx 15.3.*", "libstdcxx 16.1.*"),
        ("libgfortran", "libgfortran5 15.1.*", "libgfortran5 15.2.*"),
        slow("libstdc++", "libstdcxx 14.4.*", "libstdcxx 15.1.*"),
        slow("libstdc++", "libstdcxx 13.4.*", "libstdcxx 14.1.*"),
        slow("libstdc++", "libstdcxx 12.4.*", "libstdcxx 13.3.*"),
        slow("libstdc++", "libstdcxx-ng 11.4.*", "libstdcxx-ng 12.1.*"),
        slow("libstdc++", "libstdcxx-ng 10.4.*", "libstdcxx-ng 11.1.*"),
        slow("libstdc++", "libstdcxx-ng 9.2.*", "libstdcxx-ng 9.3.*"),
        slow("libgfortran", "libgfortran5 15.3.*", "libgfortran5 16.1.*"),
    ],
)
def test_a_versions_floor_lies_between_two_releases(library, before, after):
    old, new = (library_in(spec, library) for spec in (before, after))
    lacks, has = (tuple(map(int, re.findall(r"(\d+)\.", spec))) for spec in (before, after))
    floors = {floor_of(new.name, name) for name in new.versions_defined - old.versions_defined}
    assert {lacks < floor.release <= has for floor in floors} == {True}


@pytest.mark.slow
def test_which_gfortran_reads_which_modules(tmp_path):
    (tmp_path / "m.f90").write_text("module m; integer i; end module")
    (tmp_path / "u.f90").write_text("use m; i = 1; end")
    gnu = toolchain("gnu")
    compilers = {
        release: next(published(f"gfortran_impl_linux-64 {release}.*").rglob("f951"))
        for release in (7, 8, 14, 15, 16)
    }

    def compiles(release, file):
        env = {"LD_LIBRARY_PATH": str(gnu.prefix / "lib")}
        return not gnu.run([compilers[release], file], tmp_path, check=False, env=env).returncode

    for writer in compilers:
        assert compiles(writer, "m.f90")
        version = int(gzip.decompress((tmp_path / "m.mod").read_bytes()).split(b"'")[1])
        for reader in compilers:
            assert gfortran_reads(reader, version) == compiles(reader, "u.f90"), (writer, reader)


def test_no_name_of_an_unrelated_library_is_claimed():
    sysroot = "../x86_64-conda-linux-gnu/sysroot/lib64"
    libraries = [f"{sysroot}/libc.so.6", f"{sysroot}/libm.so.6", "libcurl.so.4", "libcrypto.so.3"]
    names = {name for library in libraries for name in exports("gnu", library)}
    assert {name for name in names if provider_of_symbol(name)} == set()


@pytest.mark.parametrize(
    "name", ["state_", "class_", "core_", "dsave_", "for_each", "cudaInit", "cuSolve", "mpi_setup_"]
)
def test_lookalikes_are_nobodys(name):
    assert provider_of_symbol(name) is None


def test_blas_and_lapack_against_openblas():
    (library,) = Path(scipy.__file__).parents[1].glob("scipy.libs/*openblas*")
    names = {name.removeprefix("scipy_") for name in read_binary(library).export_names}
    common = "dgemm zdotc idamax dnrm2 dgesv dgetrf zheevd dpotrs dgeqrf dormqr dlamch dgesdd"
    for name in common.split():
        assert f"{name}_" in names
        assert provider_of_symbol(f"{name}_").owns("libopenblas.so.0")
    assert provider_of_symbol("cblas_dgemm").flag == "-lcblas"


def test_removed_functions_are_those_that_13_lacks():
    old, new = exports("cuda12", "libcudart.so.12"), exports("cuda13", "libcudart.so.13")
    versions = {name: cuda_removals.removed_function(name) for name in old | new}
    assert {name for name, removal in versions.items() if removal} == old - new
    for name, removal in cuda_removals.FUNCTIONS.items():
        assert (name in old) == (removal.version == "13.0")
        assert set(re.findall(r"cuda\w+", removal.replacement)) <= new


def test_removed_fields_are_those_that_13_lacks():
    old, new = (
        (toolchain(tools).prefix / "targets/x86_64-linux/include/driver_types.h").read_text()
        for tools in ("cuda12", "cuda13")
    )

    def fields(header):
        body = re.search(r"__device_builtin__ cudaDeviceProp\s*\{(.*?)^\};", header, re.S | re.M)
        return set(re.findall(r"(\w+)(?:\[\w+\])*;", body[1]))

    assert fields(old) - fields(new) == set(cuda_removals.FIELDS)
    for removal in cuda_removals.FIELDS.values():
        assert all(name in new for name in re.findall(r"cudaDevAttr\w+", removal.replacement))


@pytest.mark.parametrize(("tools", "family"), [("cuda12", "openmpi"), ("cuda13", "mpich")])
def test_mpi_families(tools, family):
    libraries = list((toolchain(tools).prefix / "lib").glob("libmpi*.so.*"))
    assert {mpi.family_of_library(str(path)) for path in libraries} == {family}
    assert mpi.family_of_library("libmpi.so") is None
    assert mpi.family_of_package(family) == family
    names = exports(tools, {"openmpi": "libmpi.so.40", "mpich": "libmpi.so.12"}[family])
    assert {mpi.family_of_symbol(name) for name in names} == {family, None}


def diagnose(names, loads=(), **files):
    definers = [Definer(f"lib/{name}.so", defined) for name, defined in files.items()]
    return diagnose_symbols(Link("x", loads=loads), names, Definitions(lambda: definers))


def test_the_environment_comes_before_knowledge():
    (finding,) = diagnose(["cublasHelper"], libhelper=["cublasHelper"])
    assert "-lhelper" in finding.fix
    (finding,) = diagnose(["dgemm_", "dgesv_"], libopenblas=["dgemm_", "dgesv_"], libx=["dgemm_"])
    assert "-lopenblas" in finding.fix


def test_a_stray_copy_is_not_the_runtime():
    (finding,) = diagnose(["_Znwm"], libmalloc=["_Znwm"])
    assert "-lstdc++" in finding.fix


def test_a_fortran_wrapper_is_not_a_misspelling():
    (finding,) = diagnose(["MPI_Init"], libwrap=["mpi_init_"])
    assert finding.rule == "undefined-symbol"


def test_a_loaded_library_of_the_other_width_wins_over_an_unloaded_one():
    (finding,) = diagnose(["dgemm_64_"], ("libblas.so.3",), libblas=["dgemm_"], libw=["dgemm_64_"])
    assert finding.rule == "integer-width"


def test_module_procedures_of_another_compiler():
    (finding,) = diagnose(["grid_mp_fill_"], libgrid=["__grid_MOD_fill"])
    assert (finding.rule, "one Fortran compiler" in finding.fix) == ("fortran-mangling", True)


def test_a_removal_is_blamed_only_where_cudart_is_linked():
    (finding,) = diagnose(["cudaThreadExit"], ("libcudart.so.13",))
    assert finding.message == "cudaThreadExit was removed in CUDA 13.0"
    (finding,) = diagnose(["cudaThreadExit", "cudaFree"])
    assert "not linked" in finding.message
