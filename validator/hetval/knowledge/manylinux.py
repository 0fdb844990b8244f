"""What a manylinux tag promises that every user's system has.

Sources: PEPs 513, 571, 599 and 600. PEP 600 promises every mainstream distribution with that glibc
or a later one, so each row has the libstdc++ of the oldest among them, as "ABI Policy and
Guidelines" in its manual numbers it. PEP 599's libraries have since been joined by zlib, expat and
libatomic, which all those distributions install.
"""

import re

Release = tuple[int, ...]

_OLD_NAMES = {"manylinux1": (2, 5), "manylinux2010": (2, 12), "manylinux2014": (2, 17)}
_EVERYWHERE = frozenset(
    (
        *("libgcc_s.so.1", "libstdc++.so.6", "libatomic.so.1", "libz.so.1", "libexpat.so.1"),
        *("libX11.so.6", "libXext.so.6", "libXrender.so.1", "libICE.so.6", "libSM.so.6"),
        *("libGL.so.1", "libglib-2.0.so.0", "libgobject-2.0.so.0", "libgthread-2.0.so.0"),
    )
)
_FAMILIES = ("GLIBCXX", "CXXABI", "GCC")
# From each glibc on: the newest version in each family, and whose it is.
_RUNTIMES = {
    (2, 5): ((3, 4, 9), (1, 3, 1), (4, 2, 0)),  # CentOS 5
    (2, 12): ((3, 4, 13), (1, 3, 3), (4, 5, 0)),  # CentOS 6
    (2, 17): ((3, 4, 19), (1, 3, 7), (4, 8, 0)),  # CentOS 7
    (2, 24): ((3, 4, 22), (1, 3, 10), (4, 8, 0)),  # Debian 9
    (2, 26): ((3, 4, 24), (1, 3, 11), (7, 0, 0)),  # Amazon Linux 2
    (2, 27): ((3, 4, 25), (1, 3, 11), (7, 0, 0)),  # Ubuntu 18.04, RHEL 8
    (2, 31): ((3, 4, 28), (1, 3, 12), (7, 0, 0)),  # Debian 11, Ubuntu 20.04
    (2, 34): ((3, 4, 29), (1, 3, 13), (11, 0, 0)),  # RHEL 9
    (2, 35): ((3, 4, 30), (1, 3, 13), (12, 0, 0)),  # Ubuntu 22.04, Debian 12
    (2, 39): ((3, 4, 33), (1, 3, 15), (14, 0, 0)),  # Ubuntu 24.04, RHEL 10
}
OLDEST_IN_USE = (2, 17)  # pip and uv run on nothing older


def glibc_of(platform: str) -> Release:
    """The glibc of a platform tag; empty if it is not manylinux."""
    if match := re.match(r"manylinux_(\d{1,3})_(\d{1,3})_", platform):
        return int(match[1]), int(match[2])
    return _OLD_NAMES.get(platform.partition("_")[0], ())


def usual_tag(glibc: Release) -> Release:
    """The oldest that repair tools know, and that has this glibc."""
    return glibc if glibc > (2, 34) else next(known for known in _RUNTIMES if known >= glibc)


def is_everywhere(library: str) -> bool:
    """Whether a wheel may take it from the system, beside glibc."""
    return library in _EVERYWHERE


def first_glibc(version: str) -> Release:
    """The oldest tag that promises a version of libstdc++ or libgcc; empty for other versions."""
    match = re.fullmatch(r"([A-Z]+)_(\d{1,6}(?:\.\d{1,6})*)", version)
    if not match or match[1] not in _FAMILIES:
        return ()
    column, numbers = _FAMILIES.index(match[1]), tuple(map(int, match[2].split(".")))
    fitting = (glibc for glibc, newest in _RUNTIMES.items() if numbers <= newest[column])
    return next(fitting, (2, 42))  # GCC 15 came after glibc 2.41
