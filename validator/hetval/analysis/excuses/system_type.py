"""Other libraries rearrange their own types."""

from hetval import patterns
from hetval.analysis.abi.names import in_runtime_scope
from hetval.analysis.abi.spelling import stem_of
from hetval.model.rule import Excuse
from hetval.model.types import Type

SYSTEM_TYPE = Excuse(
    "system-type",
    "A record from the system's or the compiler's headers kept its name and size, and changed "
    "inside; or an enum of another package's lost a name. Their owners do that compatibly. "
    "It is proven where the language reserves the record's name, or its members', for them.",
    "Types that belong to the system or to a dependency changed.",
    "Check that both releases were built against compatible versions of it.",
)

SYSTEM_HEADER = patterns.lazy(
    r"(^|/sysroot)/usr/include/|/lib(64)?/(gcc|gcc-cross|clang)/.*/include|/include/c\+\+/|<built-in>"
)


def is_reserved(row: Type) -> bool:
    """Whether the standards keep programs out of it. GLib's `_GValue` has public members."""
    if in_runtime_scope(row.name) or row.name.startswith("__"):
        return True
    return all(member.name.startswith("_") for member in row.members)


def is_systems(was: Type, now: Type, in_cxx_runtime: bool) -> bool:
    """Whether it is one such record in both releases, whatever inline namespaces surround it."""
    same_end = was.name.rpartition(":")[2] == now.name.rpartition(":")[2]
    if not same_end or stem_of(was) != stem_of(now) or was.size != now.size:
        return False
    own = in_cxx_runtime and in_runtime_scope(was.name)
    return not own and any(SYSTEM_HEADER.search(row.file) for row in (was, now))
