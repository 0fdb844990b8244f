"""The libraries that come with the user's system rather than with a package.

Sources: the files that glibc installs, and NVIDIA's driver README, "Listing of Installed
Components".
"""

import functools

from hetval import patterns
from hetval.knowledge import mpi
from hetval.model.machine import Machine

LIBC = "libc.so.6"
_GLIBC = patterns.lazy(
    r"(ld-linux[\w-]*|ld64|lib(c|m|mvec|dl|pthread|rt|util|resolv|anl|BrokenLocale|thread_db"
    r"|nss_(files|dns|compat)))\.so\.\d|lib(nsl|crypt)\.so\.1"
)
_SYSTEM_FOLDER = patterns.lazy(r"(/usr)?/lib(64)?(/\w+-linux-gnu\w*)?(/glibc-hwcaps/[^/]+)?")
_DRIVER = patterns.lazy(r"lib(cuda|cudadebugger|nvcuvid|nvoptix|nvidia-[\w-]+)\.so[\d.]*")
# Every desktop has these, and packages built before conda-forge shipped them rely on that.
_DESKTOP = patterns.lazy(r"lib(E?GL|GLX|OpenGL|X11|Xext|Xrender|ICE|SM)\.so\.\d")
_CUDA_STACK = patterns.lazy(
    r"lib(cu(dart|blas|sparse|solver|fft|rand|pti|file|dnn|tensor|dss)|nv(rtc|JitLink|shmem|jpeg"
    r"|ToolsExt|vm)|npp[a-z]*\.|nccl).*"
)
_OTHER_HARDWARE = patterns.lazy(
    r"lib(amdhip|hsa-runtime|(roc|hip)(blas|sparse|solver|fft|rand|rtc|m_smi)|rccl|ze_loader|sycl"
    r"|OpenCL|gdrapi|ibverbs|ibumad|rdmacm|mlx\d|efa\.|uc[cmpst]\.|fabric\.|psm2?[._]|hcoll|sharp_"
    r"|xpmem|cxi\.|lustreapi).*"
)
_OTHER_LIBC = patterns.lazy(r"(ld-|libc\.)musl-.*|ld-uClibc.*|linker(64)?|libc\.so")

# Beyond what glibc has too: how libSystem's names begin, and the BSD functions in common use.
_PYTHON_API = patterns.lazy(r"_?Py[A-Z_]\w*")
_MACOS_NAME = patterns.lazy(
    r"(_(?!Z|_cuda|gfortran|_kmpc|_cxa|_gxx|Py)|dyld_|mach_|host_|task_|thread_|vm_|os_|dispatch_"
    r"|OS[A-Z]|malloc_|proc_|pthread_|posix_spawn|semaphore_|sysctl|arc4random|uuid_|objc_|NS|CF)"
    r".*|.*\$.*|.*_(np|l)|strl(cpy|cat)|kqueue|kevent|flsl*|memset_(s|pattern\d+)|[gs]etprogname"
    r"|strnstr|reallocf|fpurge|issetugid|(qsort|mergesort|heapsort)(_r)?|getpeereid|NDR_record"
)

# Sonames whose number is the CUDA major. cuFFT, cuSOLVER, cuSPARSE and cuRAND count otherwise.
_CUDA_MAJOR = patterns.lazy(
    r"lib(?:cudart|cublas|cublasLt|nvrtc|nvJitLink|cupti|npp[a-z]+|nvjpeg)"
    r"(?:-[0-9a-f]{8})?\.so\.(\d+)"
)
_ROCM_MAJOR = patterns.lazy(r"lib(?:amdhip64|hiprtc)(?:-[0-9a-f]{8})?\.so\.(\d+)")
_OPENMP = patterns.lazy(r"lib(gomp|omp|iomp5|nvomp)(?:-[0-9a-f]{8})?\.(?:so|dylib|\d)")


@functools.cache
@functools.lru_cache(maxsize=4096)
def is_glibc(name: str) -> bool:
    """Whether a needed name is one of glibc's libraries."""
    return bool(_GLIBC.fullmatch(_base(name)))


def is_usual_loader(interpreter: str) -> bool:
    """Whether a program's PT_INTERP names the loader of whatever machine runs it."""
    return interpreter.startswith(("/lib/", "/lib64/"))


def is_system_path(path: str) -> bool:
    """Whether a library lies where a distribution puts its own."""
    return bool(_SYSTEM_FOLDER.fullmatch(path.rpartition("/")[0]))


def is_on(machine: Machine, name: str) -> bool | None:
    """Whether a machine has a library, if its description tells."""
    if name in machine.libraries:
        return machine.libraries[name] is not None
    if is_glibc(name):
        return True if machine.glibc else None
    if is_driver(name):
        return False if machine.driver == () else None
    if machine.mpi is None or not (family := mpi.family_of_library(name)):
        return None
    if family == "abi":  # which only an MPI's newer releases have
        return None if machine.mpi else False
    return family in machine.mpi if name.startswith("libmpi") else None


def is_driver(name: str) -> bool:
    """Whether the GPU driver installs it."""
    return bool(_DRIVER.fullmatch(_base(name)))


def is_desktop(name: str) -> bool:
    """Whether it is one of X11's or OpenGL's, which a cluster node or a container may lack."""
    return bool(_DESKTOP.fullmatch(_base(name)))


def is_for_hardware(name: str, cuda_too: bool = True) -> bool:
    """Whether only a user with some GPU or interconnect has a use for it."""
    return bool(_OTHER_HARDWARE.fullmatch(_base(name))) or (cuda_too and is_of_cuda(name))


def is_of_cuda(name: str) -> bool:
    """Whether it is one of NVIDIA's libraries on top of the driver."""
    return bool(_CUDA_STACK.fullmatch(_base(name)))


def may_be_of_macos(symbol: str) -> bool:
    """Whether a name that glibc lacks looks like one of libSystem's."""
    return bool(_MACOS_NAME.fullmatch(symbol))


def is_python_api(symbol: str) -> bool:
    """Whether a name looks like one of the interpreter's."""
    return bool(_PYTHON_API.fullmatch(symbol))


def is_other_libc(name: str) -> bool:
    """Whether a loader or needed library belongs to musl, uClibc or Android."""
    return bool(_OTHER_LIBC.fullmatch(_base(name)))


def cuda_major(name: str) -> str | None:
    """The CUDA major that a library's name proves."""
    match = _CUDA_MAJOR.match(_base(name))
    return match[1] if match else None


def rocm_major(name: str) -> str | None:
    """The same for ROCm, whose other libraries each count in their own way."""
    match = _ROCM_MAJOR.match(_base(name))
    return match[1] if match else None


def openmp_runtime(name: str) -> str | None:
    """Which OpenMP runtime a library is: gomp, omp, iomp5 or nvomp."""
    match = _OPENMP.match(_base(name))
    return match[1] if match else None


def _base(name: str) -> str:
    return name.rpartition("/")[2]
