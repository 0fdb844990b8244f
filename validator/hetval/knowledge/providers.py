"""Who provides which symbol and which library file.

A wrong provider is a false cause, so each pattern admits only a library's own names. The tests
hold them against the real libraries' exports.
"""

import functools
import re
from pathlib import Path
from typing import Literal

from hetval import patterns
from hetval.knowledge import blas
from hetval.records import record

# What a library is a part or an implementation of; for a compiler's runtime, its language.
Family = Literal[
    "cuda", "cudnn", "nccl", "mpi", "openmpi", "blas", "lapack", "scalapack", "c", "cxx", "fortran",
    "rocm",
]  # fmt: skip


@record
class Provider:
    """A library, and how to link it. Each ecosystem knows its own package for it."""

    name: str
    flag: str
    family: Family
    symbols: str  # matches a whole name: plain, mangled, or demangled without its arguments
    libraries: str  # matches a whole file name without `lib`, extension and version
    driver: bool = False  # installed with the GPU driver, never by a package
    advice: str = ""  # another way to link it

    @property
    def runtime(self) -> bool:
        """Whether it is a compiler's runtime, which that compiler's driver links unasked."""
        return self.family in ("c", "cxx", "fortran")

    def owns(self, file: str) -> bool:
        """Whether this file is one of the provider's libraries."""
        return re.fullmatch(self.libraries, library_stem(file)) is not None


def _cuda(name: str, library: str, symbols: str, *, driver: bool = False) -> Provider:
    libraries = f"{library}(_static)?"
    return Provider(name, f"-l{library}", "cuda", symbols, libraries, driver=driver)


def _rocm(name: str, symbols: str, library: str = "") -> Provider:
    library = library or name.lower()
    return Provider(name, f"-l{library}", "rocm", symbols, rf"{library}(-[0-9a-f]{{8}})?")


_CXX_ABI = (
    r"__gxx_personality_\w+|__dynamic_cast|_Z(?:n[wa]|d[la])\w+|operator (?:new|delete)(?:\[\])?"
    r"|__cxa_(?!atexit|finalize|at_quick_exit|thread_atexit_impl)\w+|_ZTI(?:PK?)?(?:[a-z]|Dn)"
    r"|typeinfo for (?:(?:un)?signed )?(?:void|bool|char|short|int|long|float|double)[ a-z*]*"
)
_MANGLED = r"_Z(?:T[VISTC]|GV|T[hv]\w+?_)?N?[VKRO]*"
_SPECIAL = r"(?:[\w -]+ (?:for|to) )?"
_BLAS_LIBRARIES = r"openblas\w*(-r[\d.]+)?|flexiblas|blis(-mt)?|mkl_(rt|(intel|gf)_i?lp64)"
# Named like libmpi's own, but defined by the library of another language's bindings.
_IN_MPI_FORTRAN = (
    r"ompi_\w+_f|ompi_f08_\w+|MPIR_F(?:08)?_MPI_\w+(?<!_OBJ)|P?MPIX?_[A-Z][a-z_]\w+_f(?:08)?"
)
_IN_MPI_CXX = r"ompi_mpi_cxx_(?:op_\w+|\w+_intercept\w*)|MPIR_(?:Call|Grequest_call)_\w+"

CUDART = _cuda("the CUDA runtime (cudart)", "cudart", "")
LIBCXX = Provider(
    "the C++ runtime (libc++)",
    "-lc++",
    "cxx",
    rf"{_MANGLED}St3__1\w+|{_SPECIAL}std::__1::.*",
    r"c\+\+(abi)?",
    advice="or link with clang++",
)
LIBSTDCXX = Provider(
    "the C++ runtime (libstdc++)",
    "-lstdc++",
    "cxx",
    rf"{_CXX_ABI}|{_MANGLED}(?:S[tsaboid]|10__cxxabiv1|9__gnu_cxx)\w*"
    rf"|{_SPECIAL}(?:std|__cxxabiv1|__gnu_cxx)::.*",
    r"stdc\+\+",
    advice="or link with the C++ compiler; Intel's Fortran driver takes -cxxlib",
)
LIBGCC = Provider("GCC's support library (libgcc_s)", "-lgcc_s", "c", r"_Unwind_\w+", "gcc_s")
LIBOMP = Provider(
    "the OpenMP runtime of LLVM or Intel (libomp, libiomp5)",
    "-lomp (LLVM) or -liomp5 (Intel)",
    "c",
    r"__kmpc_\w+|kmpc?_(?:(?:set|get|unset)_\w+|(?:(?:aligned_)?malloc|calloc|realloc|free)_?)",
    "omp|iomp5",
    advice="or link with -fopenmp or -qopenmp",
)
LIBGOMP = Provider(
    "the OpenMP runtime (libgomp)",
    "-lgomp",
    "c",
    r"GO(?:MP|ACC)_\w+|omp_(?:get|set|in|init|destroy|unset|test|display|pause|aligned)_\w+"
    r"|omp_(?:(?:c|re)?alloc|free|capture_affinity|fulfill_event|is_initial_device)_?",
    "gomp",
    advice="or link with -fopenmp",
)
MPI = Provider(
    "MPI",
    "-lmpi",
    "mpi",
    rf"(?!(?:{_IN_MPI_FORTRAN}|{_IN_MPI_CXX})$)"
    r"(?:P?MPIX?_[A-Z][a-z_][a-z0-9_]+|MPI_(?:F_STATUS(?:ES)?_IGNORE|UNWEIGHTED|WEIGHTS_EMPTY)"
    r"|ompi_\w+|mpi_fortran_\w+|MPI[RI]_\w+)",
    "mpi|mpich|mpi_abi",
    advice="or link with mpicc",
)

# The first match wins.
PROVIDERS = (
    CUDART,
    _cuda("cuBLASLt", "cublasLt", r"cublasLt[A-Z_]\w+"),
    _cuda("cuBLAS", "cublas", r"cublas(?![SDCZ]batch)[A-Z]\w+"),
    _cuda("cuSPARSE", "cusparse", r"cusparse(?!Lt)[A-Z]\w+"),
    _cuda("cuSOLVER", "cusolver", r"cusolver(?:Dn|Sp|Rf|Get)\w+"),
    _cuda("cuSOLVERMg", "cusolverMg", r"cusolverMg\w+"),
    _cuda("cuFFT", "cufft", r"cufft[A-Z]\w+"),
    _cuda("cuRAND", "curand", r"curand[A-Z]\w+"),
    _cuda("NVRTC", "nvrtc", r"nvrtc[A-Z]\w+"),
    _cuda("nvJitLink", "nvJitLink", r"(?:__)?nvJitLink[A-Z]\w+"),
    _cuda("CUPTI", "cupti", r"cupti[A-Z]\w+"),
    _cuda("cuFile", "cufile", r"cuFile[A-Z]\w+"),
    _cuda("NVML", "nvidia-ml", r"nvml[A-Z]\w+", driver=True),
    _cuda(
        "the CUDA driver (libcuda)",
        "cuda",
        r"cu(?:Init|Launch|Get(?:Error(?:Name|String)|ProcAddress|ExportTable)"
        r"|Launch(?:Kernel|Grid|Cooperative|HostFunc)\w*|Mem(?:cpy|set|Alloc|Free|Get|Host|Create"
        r"|Map|Unmap|Release|Address|Set|Pool|Advise|Batch|Discard|Export|Import|Prefetch|Range"
        r"|Retain)\w*|(?:Import|Destroy|Signal|Wait|)External(?:Memory|Semaphore)\w*"
        r"|FlushGPUDirectRDMAWrites|ThreadExchangeStreamCaptureMode|Profiler(?:Start|Stop|Initialize)"
        r"|(?:(?:Mipmapped)?Array(?:3D)?|CheckpointProcess|Coredump|Ctx|Dev(?:Sm)?Resource|Device"
        r"|Driver|E?GL|Event|Func|Graph|Graphics|GreenCtx|Ipc|Kernel(?=[GS]et)|Library|Link|Logs"
        r"|Module|Multicast|Occupancy|Pointer|Stream|TensorMap|(?:Tex|Surf)(?:Ref|Object)"
        r"|UserObject|VDPAU)[A-Z]\w+|ParamSet\w+)(?:_v\d)?",
        driver=True,
    ),
    Provider("cuDNN", "-lcudnn", "cudnn", r"cudnn[A-Z]\w+", "cudnn"),
    Provider("NCCL", "-lnccl", "nccl", r"p?nccl[A-Z]\w+", "[nr]ccl", advice="or -lrccl on ROCm"),
    _rocm(
        "the HIP runtime (amdhip64)",
        r"__hip(?:(?:Un)?[Rr]egister\w+|(?:Push|Pop)CallConfiguration)|hip(?:Init|Api|Array|Bind"
        r"|Choose|Configure|Create|Ctx|Destroy|Device|Driver|Drv|Event|Ext|Free|Func|GL|Get|Graph"
        r"|HccModule|Host|Import|Ipc|Kernel|Launch|Library|Link|Malloc|Mem|Mipmapped|Module"
        r"|Occupancy|Peek|Pointer|Profiler|Runtime|Set|Signal|Stream|Tex|Thread|Unbind|UserObject"
        r"|Wait)\w*",
        "amdhip64",
    ),
    _rocm("hipRTC", r"hiprtc[A-Z]\w+"),
    _rocm("hipBLASLt", r"hipblasLt[A-Z]\w+"),
    _rocm("hipBLAS", r"hipblas[A-Z]\w+"),
    _rocm("hipSPARSE", r"hipsparse(?!Lt)[A-Z]\w+"),
    _rocm("hipSOLVER", r"hipsolver[A-Z]\w+"),
    _rocm("hipFFT", r"hipfft[A-Z]\w+"),
    _rocm("hipRAND", r"hiprand[A-Z]\w+"),
    *(
        _rocm(name, rf"{name.lower()}_\w+")
        for name in ("rocBLAS", "rocSPARSE", "rocSOLVER", "rocFFT", "rocRAND")
    ),
    _rocm("MIOpen", r"miopen[A-Z]\w+", "MIOpen"),
    LIBCXX,
    LIBSTDCXX,
    LIBGCC,
    Provider(
        "the GNU Fortran runtime (libgfortran)",
        "-lgfortran",
        "fortran",
        r"_gfortran_(?!caf_)\w+|__ieee_(?:arithmetic|exceptions)_MOD_\w+",
        "gfortran",
        advice="or link with gfortran",
    ),
    Provider(
        "GCC's libquadmath",
        "-lquadmath",
        "fortran",
        r"quadmath_\w+|strtoflt128|(?:c?(?:a?(?:sin|cos|tan)h?|exp|log|log10|pow|sqrt)|atan2|cbrt"
        r"|[cf]abs|ceil|floor|trunc|l{0,2}(?:round|rint)|copysign|erfc?|expm1|log1p|log2|fmod|frexp"
        r"|fm(?:ax|in)|hypot|is(?:nan|inf)|ldexp|[lt]gamma|nextafter|scalbn|sincos)q",
        "quadmath",
    ),
    Provider(
        "Intel's Fortran runtime (libifcore)",
        "-lifcore",
        "fortran",
        r"for_(?:(?:write|read)_(?:seq|int|dir)\w*|(?:de)?alloc(?:atable|_allocatable)\w*"
        r"|(?:de)?allocate(?:_handle)?|stop_core\w*|check_mult_overflow\w*|set_reentrancy|open"
        r"|close|inquire|rewind|concat|cpystr|cpstr|trim|len_trim|adjustl|emit_diagnostic"
        r"|rtl_(?:init|finish)_|alloc_\w+|dealloc_all_\w+"
        r"|realloc_lhs|array_(?:copy_in|copy_out|initialize)|contig_array|adjustr|backspace|endfile"
        r"|cpstr_\w+|cpusec\w*|date_and_time|error_stop\w*|execute_command_line|f90_\w+|flush"
        r"|get(?:arg|cmd_arg|env|_command)\w*|iargc|random_\w+|system_clock_\w+)"
        r"|__for_ieee_\w+|ieee_(?:arithmetic|exceptions)_mp_for_\w+|c_f_pointer_set_\w+",
        "ifcore(mt)?|ifport",
        advice="or link with ifx",
    ),
    Provider(
        "Intel's compiler runtime (libirc, libsvml, libimf)",
        "-lirc -lsvml -limf",
        "c",
        r"_intel_fast_mem\w+|__intel_(?!posixlib)\w+|__svml_\w+|__libm_(?:sse2|feature)_\w+",
        "intlc|irc|irng|svml|imf",
        advice="or link with Intel's compiler",
    ),
    LIBOMP,
    LIBGOMP,
    MPI,
    Provider(
        "Open MPI's support library (libopen-pal)",
        "-lopen-pal",
        "openmpi",
        r"(?:opal|orte|mca_base)_\w+",
        "open-(pal|rte)",
        advice="or give the linker libmpi's own folder with -Wl,-rpath-link",
    ),
    Provider(
        "MPI's Fortran library",
        "-lmpifort (MPICH) or -lmpi_mpifh (Open MPI)",
        "mpi",
        r"p?mpi_(?:init|initialized|init_thread|finalized?|abort|barrier|wtime|i?b?s?send|i?recv"
        r"|sendrecv|i?bcast|i?(?:all)?(?:reduce|gatherv?)|i?scatterv?|i?alltoall[vw]?|i?probe"
        r"|(?:wait|test)(?:all|any|some)?|scan|(?:un)?pack|get_(?:count|processor_name|address)"
        r"|error_(?:string|class)|i?rsend|i?(?:ex)?scan|ibarrier|i?m(?:probe|recv)|cancel|wtick"
        r"|start(?:all)?|(?:[bsr]?send|recv)_init|sendrecv_replace|r?(?:put|get|accumulate)"
        r"|(?:alloc|free)_mem|pack_size|query_thread|get_(?:elements|(?:library_)?version)"
        r"|i?reduce_(?:local|scatter(?:_block)?)|buffer_(?:at|de)tach|i?neighbor_all\w+?"
        r"|(?:comm|type|group|file|win|cart|op|info|request|dims|intercomm|(?:dist_)?graph|session"
        r"|errhandler|sizeof)_\w+?|aint_(?:add|diff))(?:(?:_c)?_f08\w*)?_+"
        rf"|__mpi(?:_f08\w*|_constants|_types)?_MOD_\w+|{_IN_MPI_FORTRAN}",
        r"mpifort|mpichf90|mpi_mpifh|mpi_usempi\w*",
        advice="or link with mpifort",
    ),
    Provider(
        "MPI's C++ library",
        "-lmpicxx (MPICH) or -lmpi_cxx (Open MPI before 5)",
        "mpi",
        rf"{_MANGLED}(?<=[NK])3MPI\d\w+|{_SPECIAL}MPI::.*|{_IN_MPI_CXX}",
        "mpicxx|mpi_cxx",
        advice="or link with mpicxx",
    ),
    Provider("BLAS", "-lblas", "blas", blas.BLAS, f"blas|{_BLAS_LIBRARIES}"),
    Provider("CBLAS", "-lcblas", "blas", blas.CBLAS, f"cblas|{_BLAS_LIBRARIES}"),
    Provider("LAPACK", "-llapack", "lapack", blas.LAPACK, f"lapack|{_BLAS_LIBRARIES}"),
    Provider("LAPACKE", "-llapacke", "lapack", blas.LAPACKE, "lapacke"),
    Provider("ScaLAPACK", "-lscalapack", "scalapack", blas.SCALAPACK, "scalapack"),
)

# Latecomers to their library. Where only these are missing, it is linked but too old.
LATECOMERS = patterns.lazy(
    r"__cuda(?:RegisterFatBinaryEnd|(?:Push|Pop)CallConfiguration|GetKernel|LaunchKernel)$"
    r"|cudaLaunchKernelExC|cudaGetDriverEntryPointByVersion|_gfortran_os_error_at"
    r"|__cxa_(?:call_terminate|init_primary_exception)|std::(?:filesystem::|pmr::|(?:to|from)_chars"
    r"|__throw_bad_array_new_length|ios_base_library_init|__glibcxx_assert_fail"
    r"|__exception_ptr::exception_ptr::_M_(?:addref|release)|.*::_M_replace_cold)"
)
# What C++ code takes from its runtime. Most other `std::` names are templates, defined by headers.
CXX_STAPLES = patterns.lazy(
    r"^(?!std::)|^std::(?:__\w+::)*(?:basic_|string\b|[io]stream\b|ios_base|c(?:out|err|in)\b"
    r"|__throw|\w*exception|\w+_error|bad_|terminate|allocator<char|_Rb_tree_|_List_node_base"
    r"|_Hash_bytes|_Prime|locale|ctype|thread::|chrono::|mutex|condition_variable|random_device)"
)
_CUDART_HIDDEN = (  # calls that nvcc writes itself
    r"__cuda(?:(?:Un)?[Rr]egister(?!LinkedBinary)\w+|(?:Push|Pop)CallConfiguration|InitModule"
    r"|LaunchKernel|GetKernel|GetProcAddress)"
)


@functools.lru_cache(maxsize=1 << 16)
def provider_of_symbol(name: str) -> Provider | None:
    """Who defines a name: plain, mangled, or demangled without return type and arguments."""
    if name.startswith(("cuda", "__cuda")):
        plain = re.sub(r"(_v\d)?(_ptsz|_ptds)?$", "", name)
        if plain in _cudart_names() or re.fullmatch(_CUDART_HIDDEN, plain):
            return CUDART
    match = _all_symbols().fullmatch(name)
    return PROVIDERS[match.lastindex - 1] if name and match and match.lastindex else None


@functools.lru_cache(maxsize=4096)
def provider_of_library(file: str) -> Provider | None:
    """Whose library a path or SONAME is."""
    match = _all_libraries().fullmatch(library_stem(file))
    return PROVIDERS[int(match.lastgroup[1:])] if match and match.lastgroup else None


@functools.lru_cache(maxsize=4096)
def library_stem(file: str) -> str:
    """What follows `-l` for a library: `cudart` for `lib/libcudart.so.12`."""
    name = file.rpartition("/")[2].removeprefix("lib")
    return re.sub(r"(\.so(\.[\w.]*)?|(\.\d+)*\.(dylib|tbd)|\.a)$", "", name)


@functools.cache
def _all_symbols() -> re.Pattern[str]:
    """One group for each provider, in order. Their own patterns capture nothing."""
    return re.compile("|".join(f"({provider.symbols})" for provider in PROVIDERS))


@functools.cache
def _all_libraries() -> re.Pattern[str]:
    """Likewise, but their patterns have groups, so each provider's is named."""
    return re.compile("|".join(f"(?P<p{n}>{one.libraries})" for n, one in enumerate(PROVIDERS)))


@functools.cache
def _cudart_names() -> frozenset[str]:
    text = Path(__file__).with_name("cudart.txt").read_text(encoding="ascii")
    return frozenset(re.sub("#.*", "", text).split())


def family_of(symbol: str) -> Family | None:
    """The family of whoever defines a name."""
    provider = provider_of_symbol(symbol)
    return provider.family if provider else None
