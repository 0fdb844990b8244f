"""Another system's files, kept to link against."""

from collections.abc import Iterable

from hetval import patterns
from hetval.knowledge.system import LIBC
from hetval.model.rule import Excuse

SYSROOT = Excuse(
    "sysroot",
    "The file lies in a tree that has a C library and its start files, which proves that it is "
    "there to link against. It is listed as unchecked too. Errors remain a warning in a folder "
    "that is only named as a sysroot or an SDK, and in a file without an RPATH in a tree that has "
    "only the C library.",
)

_LIBRARY_FOLDER = patterns.lazy(r"(.+?/)(?:usr/)?lib(?:64|32)?/(?:[^/]+-linux-\w+/)?[^/]+")
NAMED = patterns.lazy(r"(^|/)([^/]*sysroot[^/]*|[^/]+\.sdk)/")


def trees(files: Iterable[tuple[str, str]]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """From relative paths and SONAMEs: the folders with a C library, and the sysroots of them."""
    libcs: set[str] = set()
    starts: set[str] = set()
    for path, soname in files:
        is_start = path.endswith("/crt1.o")
        if (is_start or soname == LIBC) and (match := _LIBRARY_FOLDER.fullmatch(path)):
            (starts if is_start else libcs).add(match[1])
    libcs -= {"usr/"}
    return tuple(libcs), tuple(libcs & starts)
