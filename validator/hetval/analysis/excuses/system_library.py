"""The user's system supplies a library, which can't be read here."""

from collections.abc import Sequence

from hetval.analysis.loading.bindings import defined_in, without
from hetval.analysis.loading.hosts import Loan, unknown
from hetval.analysis.symbols.evidence import Definitions
from hetval.groups import distinct
from hetval.knowledge import system
from hetval.knowledge.manylinux import is_everywhere
from hetval.knowledge.providers import LIBCXX, LIBSTDCXX, provider_of_library, provider_of_symbol
from hetval.model.binary import Binary, Symbol, Symbols
from hetval.model.rule import Excuse
from hetval.model.scene import Process, Scene

SYSTEM_LIBRARY = Excuse(
    "system-library",
    "The GPU driver, a site's `external` MPI and macOS supply libraries that are not here to be "
    "read. The NEEDED entry is the proof, and their symbols are listed as unchecked. A name that "
    "is not known to be theirs remains a warning, as does a missing X11 or OpenGL library, which "
    "every desktop has, and loading one of those or a compiler's runtime undeclared.",
    risk="it leaves symbols undefined that a library of the user's system may or may not have",
    fix="If they are not that library's, link the one that has them.",
)


def assumed(scene: Scene, binary: Binary, process: Process, symbols: Symbols) -> list[Loan]:
    """The symbols that the process's unread libraries define, and those that they may."""
    unread = distinct(link.name for link in process.first_links if link.system)
    if binary.format == "macho":
        sure = lent = _of_macos(scene, unread, symbols)
    elif all(link.found for link in process.first_links):
        return []
    else:  # a version tells whose it is
        links = {link.name: link for link in process.links_of[binary]}
        placed = tuple(symbol for symbol in symbols if symbol.version and symbol.library in links)
        sure = tuple(symbol for symbol in placed if not links[symbol.library].found)
        lent = tuple(s for s in without(symbols, placed) if any(_may_define(n, s) for n in unread))
        sure += without(lent, unknown(lent))
    return [
        Loan(SYSTEM_LIBRARY, sure, "the user's system is taken to define", proven=True),
        Loan(SYSTEM_LIBRARY, without(lent, sure), "the user's system may define"),
    ]


def perhaps_of_macos(process: Process, symbols: Symbols, definitions: Definitions) -> Loan:
    """In a flat namespace, any of macOS's libraries may have a name that nobody else does."""
    has_system = process.root.flat and any(link.system for link in process.links)
    unsure = tuple(
        s for s in unknown(symbols if has_system else ()) if not definitions.exact(s.name)
    )
    remark = ", unless one of macOS's own libraries does, which can't be read"
    return Loan(SYSTEM_LIBRARY, unsure, "one of macOS's own libraries may define", remark=remark)


def _of_macos(scene: Scene, unread: Sequence[str], symbols: Symbols) -> Symbols:
    """This machine's libc stands in for libSystem."""
    owners = set(map(provider_of_library, unread)) - {None}
    if LIBCXX in owners:  # the names that both C++ runtimes have count as libstdc++'s
        owners.add(LIBSTDCXX)
    flat = tuple(symbol for symbol in symbols if not symbol.library)
    in_libc = defined_in(scene.c_library(), flat)
    return in_libc + tuple(
        s
        for s in without(flat, in_libc)
        if system.may_be_of_macos(s.name) or provider_of_symbol(s.name) in owners
    )


def _may_define(unread: str, symbol: Symbol) -> bool:
    """Whether a library that the user's system supplies could be the one with this symbol."""
    provider = provider_of_symbol(symbol.name)
    if system.is_driver(unread):
        known = provider_of_library(unread)
        # The driver's names outnumber those that we can be sure of.
        is_cuda = bool(known) and symbol.name.startswith("cu") and symbol.name[2:3].isupper()
        return provider is known or (provider is None and is_cuda)
    if system.is_glibc(unread):  # the linker would have given its names a version
        return False
    if is_everywhere(unread):
        known = provider_of_library(unread)
        return provider is known and not system.is_python_api(symbol.name)
    return provider is None or provider.family == "mpi"
