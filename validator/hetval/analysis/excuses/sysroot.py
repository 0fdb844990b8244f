"""Another system's files, kept to link against."""

import re
from collections.abc import Callable, Iterable

from hetval.model.rule import Excuse

SYSROOT = Excuse(
    "sysroot",
    "The file lies in a tree that has a C library of its own, or in a folder named as a sysroot or "
    "an SDK. It is linked against but never loaded, and is listed as unchecked too.",
)

IN_SYSROOT = "part of a sysroot, which is linked against but never loaded"
_FOLDER = re.compile(r"(^|/)([^/]*sysroot[^/]*|[^/]+\.sdk)/")
_LIBC = re.compile(r"(.+?/)(?:usr/)?lib(?:64|32)?/(?:[^/]+-linux-\w+/)?[^/]+")


def sysroots(libcs: Iterable[str]) -> Callable[[str], bool]:
    """A test of relative paths, given those of the target's C libraries."""
    trees = tuple({match[1] for path in libcs if (match := _LIBC.fullmatch(path))} - {"usr/"})
    return lambda path: path.startswith(trees) or _FOLDER.search(path) is not None
