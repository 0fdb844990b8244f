"""A library doesn't link a provider that its users do."""

import re
from collections.abc import Iterator

from hetval.analysis.loading import roles
from hetval.analysis.loading.bindings import defined_in, not_in, without
from hetval.analysis.loading.hosts import Hosts, Loan, unknown
from hetval.analysis.loading.specs import spec_name
from hetval.knowledge import mpi
from hetval.knowledge.providers import MPI, library_stem, provider_of_symbol
from hetval.model.binary import Binary, Symbols
from hetval.model.rule import Excuse
from hetval.model.scene import Scene

UNDERLINKED = Excuse(
    "underlinked",
    "The library can't be opened by itself, which remains a warning, but works as it is used: "
    "everything here that needs it loads the provider, or its `.pc` file adds a provider from its "
    "own package, or it calls an MPI that its user must start.",
)

_NOT_ALONE = "but can't be opened by itself"


def lend_by_luck(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """What every program that needs it happens to load. A well-known library doesn't count."""
    users = hosts.users(library)
    programs = [user for user in users if user.root.kind == "executable"]
    programs = programs or [u for u in users if roles.related(hosts.scene, u.root, library)]
    if programs:
        lucky = without(unknown(symbols), (s for p in programs for s in not_in(p.loaded, symbols)))
        remark = "; everything here that needs it loads the provider, but others may not"
        yield Loan(UNDERLINKED, lucky, "everything here that needs it loads", remark=remark)


def lend_by_pkg_config(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """What its package's other libraries define, if pkg-config links them beside it."""
    if own := unknown(symbols):
        lent = defined_in(_companions(hosts.scene, library), own)
        remark = f"; it works as pkg-config links it, {_NOT_ALONE}"
        yield Loan(UNDERLINKED, lent, "its .pc file adds a library that defines", remark=remark)


def from_callers_mpi(scene: Scene, library: Binary, symbols: Symbols) -> Loan:
    """Whoever uses a library that never starts MPI must link MPI, to start it."""
    depends = owner.depends if (owner := scene.owner(library)) else ()
    has_mpi = any(mpi.family_of_package(spec_name(spec)) for spec in depends)
    starts = any(symbol.name.startswith("MPI_Init") for symbol in symbols)
    calls = (s for s in symbols if has_mpi and not starts and provider_of_symbol(s.name) is MPI)
    remark = f"; it works in a program that links MPI, {_NOT_ALONE}"
    return Loan(UNDERLINKED, tuple(calls), "the MPI that its user starts defines", remark=remark)


def _companions(scene: Scene, library: Binary) -> list[Binary]:
    """Those of its own package that whoever links it through pkg-config links too."""
    texts = {file.path.stem: file.text for file in scene.build_files if file.kind == "pkg-config"}
    own = f"-l{library_stem(library.name)}"
    names = [name for name, text in texts.items() if own in _words(text, "Libs")]
    for name in names:
        names += set(_words(texts[name], "Requires")) & texts.keys() - set(names)
    flags = {word for name in names for word in _words(texts[name], "Libs")} - {own}
    beside = {
        other: f"-l{library_stem(other.name)}"
        for other in (scene.binaries if flags else ())
        if other.kind == "library" and other.path.parent == library.path.parent
        if other is not library and roles.related(scene, other, library)
    }
    # A name that is no library's own is a link, which may lead to any of them.
    links = (library.path.with_name(f"lib{flag[2:]}.so") for flag in flags - set(beside.values()))
    any_of_them = any(link in scene.target.files for link in links)
    return [other for other, flag in beside.items() if any_of_them or flag in flags]


def _words(text: str, key: str) -> list[str]:
    """The names and `-l` flags of one field."""
    value = " ".join(re.findall(rf"(?m)^{key}:(.*)", text))
    return re.findall(r"(?<![^\s,])(?:-l)?\w[\w.+-]*", value)
