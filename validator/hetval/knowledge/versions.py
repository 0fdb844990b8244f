"""Where installed software states its version, by Spack's name for it.

The macros are those of each project's public header.
"""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple


class Source(NamedTuple):
    """Files under a prefix, and what takes the version from the text of one."""

    files: tuple[str, ...]  # patterns; with none, it is the compiler's own program
    read: Callable[[str], str]
    in_path: bool = False  # the text is the path, and not the contents


def _matching(pattern: str) -> Callable[[str], str]:
    return lambda text: match[1] if (match := re.search(pattern, text)) else ""


def _macros(*names: str) -> Callable[[str], str]:
    def read(text: str) -> str:
        parts = [_matching(rf'#\s*define\s+{name}\s+"?(\d[\w.]*)')(text) for name in names]
        return ".".join(parts) if all(parts) else ""

    return read


def _cuda(text: str) -> str:
    """12090 is 12.9."""
    number = _matching(r"#\s*define\s+CUDA(?:RT)?_VERSION\s+(\d{4,5})\b")(text)
    return number and f"{int(number) // 1000}.{int(number) % 1000 // 10}"


def _gcc(text: str) -> str:
    """The driver holds its version as a string of its own. A script that wraps it does not."""
    versions = set(re.findall(r"(?<=\0)((?:[4-9]|[1-9]\d)\.\d\.\d)\0", text))  # 2.1.0 is SARIF's
    return versions.pop() if len(versions) == 1 and "gcc version %s" in text else ""


def _headers(name: str) -> tuple[str, ...]:
    """Distributions give each MPI a folder of its own."""
    return tuple(f"{folder}/{name}" for folder in ("include", "include/*", "include/*/*mpi*"))


_MPI_H = (*_headers("mpi.h"), "lib/*/*mpi*/include/mpi.h")
_OPEN_MPI = _macros("OMPI_MAJOR_VERSION", "OMPI_MINOR_VERSION", "OMPI_RELEASE_VERSION")
_CUDA_H = tuple(
    f"{folder}/{name}"
    for folder in ("include", "targets/*/include")
    for name in ("cuda_runtime_api.h", "cuda.h")
)

VERSION_IN_PC = Source(
    tuple(f"{lib}/pkgconfig/{{name}}.pc" for lib in ("lib", "lib64", "lib/*-linux-gnu")),
    _matching(r"(?m)^(?:Version:|version *=) *(\d[\w.]*)"),
)
STATED_IN: Mapping[str, Source] = {
    "openmpi": Source(_MPI_H, _OPEN_MPI),
    "mpich": Source(_MPI_H, _macros("MPICH_VERSION")),
    "mvapich": Source(_MPI_H, _macros("MVAPICH_VERSION")),
    "mvapich2": Source(_MPI_H, _macros("MVAPICH2_VERSION")),
    "cuda": Source(_CUDA_H, _cuda),
    "gcc": Source((), _gcc),
    "llvm": Source(("lib*/clang/*/include",), _matching(r"/clang/(\d[\d.]*)/include$"), True),
    "intel-oneapi-mpi": Source(("mpi/*/include",), _matching(r"/(\d[\d.]*)/include$"), True),
    "python": Source(("include/python*/patchlevel.h",), _macros("PY_VERSION")),
    "glibc": Source(("include/features.h",), _macros("__GLIBC__", "__GLIBC_MINOR__")),
}
