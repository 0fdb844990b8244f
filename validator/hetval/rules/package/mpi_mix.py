"""`mpi-mix`: two MPI ABIs in one process."""

import functools
from collections.abc import Callable, Iterator

from hetval.analysis.loading.mixes import Rivals, by_kind, mixes, who_needs
from hetval.analysis.loading.mpi import Kind, callers_in, family_of_link, header_of, kind_of
from hetval.analysis.python.mixes import across_packages
from hetval.knowledge.mpi import TITLES, Family, family_of_symbol
from hetval.model.report import Finding
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Link, Process, Scene

MPI_MIX = Rule(
    "mpi-mix",
    "package",
    "Two MPI ABIs meet in one process, by library, header or MKL BLACS layer",
    "Open MPI, MPICH and MPI 5's standard ABI (`libmpi_abi`) give the same functions different "
    "handles. The first library loaded takes every call, and crashes on the other's. Intel MPI, "
    "MVAPICH and Cray MPICH share MPICH's ABI. A library is known by what it exports, whatever "
    "its name; where only a name tells, this is a warning. What an MPI library itself loads, as a "
    "wrapper loads a real MPI, does not count. A binary without MPI can sit beside any.",
    "Build everything in the process with one MPI's compiler wrappers.",
)
_BY_NAME = "only its name says which MPI {} is"


def check(scene: Scene) -> Iterator[Fault]:
    """Compare the libraries of a process with each other, then each binary's header with them."""
    named, kinds = by_kind(family_of_link), functools.cache(kind_of)
    loaded = {process: _families(process, kinds) for process in scene.processes if named(process)}

    def describe(process: Process, rivals: Rivals) -> Finding:
        fix = MPI_MIX.remedy + scene.target.packager.also("one-mpi")
        if any("blacs" in link.name for link in rivals.values()):
            fix = "Link mkl_blacs_openmpi with Open MPI, and mkl_blacs_intelmpi with MPICH."
        guessed = [link.name for link in rivals.values() if not _is_proven(kinds(link))]
        titles = " and ".join(title for family, title in TITLES.items() if family in rivals)
        return MPI_MIX.finding(
            scene.subject(process.root),
            f"libraries for both {titles} are loaded",
            evidence=[*who_needs(scene, rivals.values()), *map(_BY_NAME.format, guessed)],
            fix=fix,
            severity="error" if len(rivals) - len(guessed) > 1 else "warning",
        )

    def rivals_in(process: Process) -> Rivals:
        families = loaded.get(process) or (_families(process, kinds) if named(process) else {})
        return {str(family): link for family, link in families.items()}

    yield from mixes(scene, rivals_in, describe)
    yield from across_packages(scene, rivals_in, describe)
    yield from _wrong_headers(scene, {p: found for p, found in loaded.items() if len(found) == 1})


def _is_proven(kind: Kind | None) -> bool:
    return bool(kind and kind.proven)


def _families(process: Process, kinds: Callable[[Link], Kind | None]) -> dict[Family, Link]:
    """For each family, the first link that proves it, or else the first that suggests it."""
    links = [link for caller in callers_in(process) for link in process.links_of[caller]]
    found: dict[Family, Link] = {}
    for link in sorted(filter(kinds, links), key=lambda link: not _is_proven(kinds(link))):
        if kind := kinds(link):
            found.setdefault(kind.family, link)
    return found


def _wrong_headers(scene: Scene, loaded: dict[Process, dict[Family, Link]]) -> Iterator[Fault]:
    headers = functools.cache(header_of)
    for process, families in loaded.items():
        ((family, link),) = families.items()
        for binary in callers_in(process):
            if (header := headers(binary, family)) and header.family != family:
                blamed = binary if binary in scene.own else process.root
                # A name of the header's own that nothing defines is proof by itself.
                lacks = not any(header.evidence[0] in b.export_names for b in process.loaded)
                proven = _is_proven(kind_of(link)) or bool(
                    link.found and lacks and family_of_symbol(header.evidence[0])
                )
                finding = MPI_MIX.finding(
                    scene.subject(blamed),
                    f"{binary.name} was compiled with {TITLES[header.family]}'s {header.file}, "
                    f"but {TITLES[family]}'s library is loaded",
                    evidence=[*header.evidence, *who_needs(scene, [link])],
                    fix="Compile and link with the same MPI's wrappers, and look for a stray -I "
                    "that finds the other's headers first.",
                    severity="error" if proven and header.proven else "warning",
                )
                yield scene.fault(blamed, finding)
