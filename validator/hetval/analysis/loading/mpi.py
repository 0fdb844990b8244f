"""Which MPI a library is, and whose header a caller was compiled with."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hetval.binary import calls
from hetval.groups import reachable
from hetval.knowledge import mpi
from hetval.knowledge.mpi import Family
from hetval.model.binary import Binary
from hetval.model.scene import Link, Process

# These load MPICH's MPI_COMM_WORLD as a call's first argument.
_MPICH_WORLD = {"x86_64": rb"\xbf\x00\x00\x00\x44", "aarch64": rb"\x00\x80\xa8\x52"}
_ABI_WORLD = b"\xbf\x01\x01\x00\x00"
_C_CALLS = ("MPI_Comm_rank", "MPI_Comm_size", "MPI_Comm_dup", "MPI_Barrier")
_FORTRAN_CALLS = tuple(f"{name.lower()}_{more}" for name in _C_CALLS for more in ("", "f08_"))


class Kind(NamedTuple):
    """A library's family."""

    family: Family
    proven: bool  # by its symbols, rather than its name


class Header(NamedTuple):
    """What a caller was compiled with."""

    family: Family
    file: str
    evidence: list[str]


def family_of_link(link: Link) -> Family | None:
    """The family of a needed library: by its symbols, or by its name where they don't tell."""
    kind = kind_of(link)
    return kind.family if kind else None


def kind_of(link: Link) -> Kind | None:
    """The same, and how sure it is."""
    library = link.found
    named = (library and mpi.family_of_library(library.name)) or mpi.family_of_library(link.name)
    if not library:
        return Kind(named, False) if named else None
    names = library.export_names
    if "MKLMPI_Get_wrappers" in names:  # MKL's BLACS, which leaves MPI to its consumer
        return Kind(mpi.maker_of(symbol.name for symbol in library.imports) or "mpich", True)
    if not is_mpi(library):
        uses_mpi = named and any(re.match("(?i)p?o?mpi|c?blacs", name) for name in names)
        return Kind(named, False) if named and uses_mpi else None
    family = mpi.family_of_exports(names)
    if not family and named != "abi":  # that has its maker's internal names too
        family = mpi.maker_of([*names, *(symbol.name for symbol in library.imports)])
    return Kind(family, True) if family else Kind(named, False) if named else None


def is_mpi(library: Binary) -> bool:
    """Whether it implements MPI. A profiler has `MPI_Init` too, but calls on `PMPI_Init`."""
    names = library.export_names
    if "PMPI_Init" in names or "MPI_Init" not in names:
        return "PMPI_Init" in names
    is_named = mpi.family_of_library(library.name)  # MPICH on macOS keeps libpmpi apart
    return bool(is_named) or all(symbol.name != "PMPI_Init" for symbol in library.imports)


def callers_in(process: Process) -> list[Binary]:
    """What a process holds above its MPI libraries. One may be a wrapper, with another beneath."""

    def needs(binary: Binary) -> Iterator[Binary]:
        return (x.found for x in process.links_of[binary] if x.found and not _is_whole(x.found))

    return [] if _is_whole(process.root) else reachable([process.root], needs)


def _is_whole(binary: Binary) -> bool:
    is_known = mpi.family_of_exports(binary.export_names) or mpi.family_of_library(binary.name)
    return binary.kind == "library" and bool(is_known) and is_mpi(binary)


def header_of(binary: Binary) -> Header | None:
    """Whose mpi.h, mpif.h or module it was compiled with, and how that shows."""
    prefixes = ("MPI", "ompi_", "mpi_")
    names = [s.name for s in binary.imports if s.name.startswith(prefixes) and not s.weak]
    for family in mpi.NAMES:
        if telling := [name for name in names if mpi.family_of_symbol(name) == family]:
            return Header(family, "mpi.h", telling[:20])
    if any(name.startswith("mpi_") for name in names) and (found := _of_fortran(binary, names)):
        return Header(found[0], "mpif.h or module", [found[1]])
    if any(name.startswith("MPI_Comm_") for name in names) and (family_ := _world_in_c(binary)):
        return Header(family_, "mpi.h", [_passes(family_)])
    return None


def _world_in_c(binary: Binary) -> Family | None:
    """The headers of MPICH and of the standard ABI leave no symbol behind."""
    code = binary.section(".text") or binary.section("__text")
    pattern = _MPICH_WORLD.get(binary.machine)
    if code and pattern and re.search(pattern, code.data):
        return "mpich"
    if code and re.search(_ABI_WORLD, code.data):  # too common a number to count by itself
        sites = calls.calls_to_imports(binary, _C_CALLS)
        if any(_ABI_WORLD in calls.lead_up(binary, site)[-20:] for site in sites):
            return "abi"
    return None


def _of_fortran(binary: Binary, imports: list[str]) -> tuple[Family, str] | None:
    """A program exports a common block only if its MPI has that block too."""
    blocks = mpi.COMMON_BLOCKS.items()
    found = [(family, name) for family, name in blocks if name in binary.export_names]
    if not found and (table := binary.section(".strtab")):
        found = [(f, name) for f, name in blocks if re.search(f"\0{name}\0".encode(), table.data)]
    if found:
        return None if found[1:] else (found[0][0], f"it has the common block {found[0][1]}")
    if set(imports).isdisjoint(_FORTRAN_CALLS):
        return None
    # Fortran passes the address of a constant. Open MPI's 0 is too common to count.
    world = mpi.WORLDS["mpich"].to_bytes(4, "little")
    for site in calls.calls_to_imports(binary, _FORTRAN_CALLS):
        first = calls.constants_before(binary, site)[:1]
        if any(data.startswith(world) for data in first):
            return "mpich", _passes("mpich")
    return None


def _passes(family: Family) -> str:
    return f"its code passes {mpi.WORLDS[family]:#x}, {mpi.TITLES[family]}'s MPI_COMM_WORLD"
