"""`mpi-mix`: two MPI ABIs in one process."""

import functools
import re
from collections.abc import Iterator

from hetval.analysis.loading.mixes import Rivals, mixes, who_needs
from hetval.knowledge.mpi import NAMES, Family, family_of_library, family_of_symbol
from hetval.model.binary import Binary
from hetval.model.report import Finding
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Process, Scene

MPI_MIX = Rule(
    "mpi-mix",
    "package",
    "Two MPI ABIs meet in one process, by library, header or MKL BLACS layer",
    "Open MPI's handles are pointers and MPICH's are integers, under the same function names. The "
    "first library loaded takes every call, and crashes on the other's handles. Intel MPI and "
    "MVAPICH share MPICH's ABI. A binary without MPI can sit beside either.",
    "Build everything in the process with one MPI's compiler wrappers.",
)

# MPICH's mpi.h leaves no symbol behind, but makes MPI_COMM_WORLD the number 0x44000000.
# These instructions load it as a call's first argument.
_MPICH_WORLD = {"x86_64": rb"\xbf\x00\x00\x00\x44", "aarch64": rb"\x00\x80\xa8\x52"}


def check(scene: Scene) -> Iterator[Fault]:
    """Compare the libraries of a process with each other, then each binary's header with them."""

    def describe(process: Process, rivals: Rivals) -> Finding:
        fix = MPI_MIX.remedy + scene.target.packager.also("one-mpi")
        if any("blacs" in link.name for link in rivals.values()):
            fix = "Link mkl_blacs_openmpi with Open MPI, and mkl_blacs_intelmpi with MPICH."
        return MPI_MIX.finding(
            scene.subject(process.root),
            "libraries for both Open MPI and MPICH are loaded",
            evidence=who_needs(scene, rivals),
            fix=fix,
        )

    yield from mixes(scene, _family, describe)
    yield from _wrong_headers(scene)


def _family(needed: str, found: str) -> Family | None:
    return family_of_library(found) or family_of_library(needed)


def _wrong_headers(scene: Scene) -> Iterator[Fault]:
    names = {link.name for process in scene.processes for link in process.links}
    families = {name: family for name in names if (family := family_of_library(name))}
    header_of = functools.cache(_header_of)
    for process in scene.processes if families else ():
        loaded = {families[link.name]: link for link in process.links if link.name in families}
        if len(loaded) != 1:
            continue
        ((family, link),) = loaded.items()
        for binary in process.loaded:
            if (header := header_of(binary)) and header[0] != family:
                blamed = binary if binary in scene.own else process.root
                finding = MPI_MIX.finding(
                    scene.subject(blamed),
                    f"{binary.name} was compiled with {NAMES[header[0]]}'s mpi.h, but "
                    f"{NAMES[family]}'s library is loaded",
                    evidence=[*header[1], f"{scene.subject(link.needer)} needs {link.name}"],
                    fix="Compile and link with the same mpicc, and look for a stray -I that "
                    "finds the other mpi.h first.",
                )
                yield scene.fault(blamed, finding)


def _header_of(binary: Binary) -> tuple[Family, list[str]] | None:
    """Whose mpi.h it was compiled with, and how that shows."""
    names = [s.name for s in binary.imports if s.name.startswith(("MPI", "ompi_")) and not s.weak]
    for family in NAMES:
        if telling := [name for name in names if family_of_symbol(name) == family]:
            return family, telling[:20]
    pattern = _MPICH_WORLD.get(binary.machine)
    if pattern and any(name.startswith("MPI_Comm_") for name in names):
        code = binary.section(".text") or binary.section("__text")
        if code and re.search(pattern, code.data):
            return "mpich", ["its code passes 0x44000000, MPICH's MPI_COMM_WORLD"]
    return None
