"""Which MPI a library is, and whose header a caller was compiled with."""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hetval.binary import calls
from hetval.binary.arguments import arguments, constant
from hetval.groups import reachable
from hetval.knowledge import mpi
from hetval.knowledge.mpi import Family
from hetval.model.binary import Binary
from hetval.model.scene import Link, Process

# These load MPICH's MPI_COMM_WORLD as a call's first argument.
_MPICH_WORLD = {"x86_64": rb"\xbf\x00\x00\x00\x44", "aarch64": rb"\x00\x80\xa8\x52"}
_FORTRAN_HEADER = "mpif.h or module"
_FORTRAN_TAKES = {
    f"{name.lower()}_{more}": handles
    for name, handles in mpi.TAKES.items()
    for more in ("", "f08_")
}
_MOST_CALLS = 200  # that are decoded in one binary


class Kind(NamedTuple):
    """A library's family."""

    family: Family
    proven: bool  # by its symbols, rather than its name


class Header(NamedTuple):
    """What a caller was compiled with."""

    family: Family
    file: str
    evidence: list[str]
    proven: bool = True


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


def header_of(binary: Binary, loaded: Family) -> Header | None:
    """Whose mpi.h, mpif.h or module it was compiled with, and how that shows."""
    prefixes = ("MPI", "ompi_", "mpi_")
    names = [s.name for s in binary.imports if s.name.startswith(prefixes) and not s.weak]
    if any(name.startswith("MPII_") for name in names):  # no header has them: it is MPI's own
        return None
    for family in mpi.NAMES:
        if telling := [name for name in names if mpi.family_of_symbol(name) == family]:
            return Header(family, "mpi.h", telling[:20])
    if any(name.startswith("mpi_") for name in names) and (found := _of_fortran(binary, names)):
        return found
    return None if mpi.TAKES.keys().isdisjoint(names) else _of_c(binary, loaded)


def _of_c(binary: Binary, loaded: Family) -> Header | None:
    """The headers of MPICH and of the standard ABI leave no symbol behind, only numbers."""
    code = binary.section(".text") or binary.section("__text")
    pattern = _MPICH_WORLD.get(binary.machine)
    has_world = code and pattern and re.search(pattern, code.data)
    # Finding the calls in a large library is slow, so not where all seems well.
    if calls.can_read(binary) and not (has_world and loaded == "mpich"):
        return next(_by_handles(binary, mpi.TAKES), None)
    if has_world:
        said = "its code holds 0x44000000, which may be MPICH's MPI_COMM_WORLD"
        return Header("mpich", "mpi.h", [said], proven=False)
    return None


def _of_fortran(binary: Binary, imports: list[str]) -> Header | None:
    """A program exports a common block only if its MPI has that block too."""
    blocks = mpi.COMMON_BLOCKS.items()
    found = [(family, name) for family, name in blocks if name in binary.export_names]
    if not found and (table := binary.section(".strtab")):
        found = [(f, name) for f, name in blocks if re.search(f"\0{name}\0".encode(), table.data)]
    if len(found) == 1:
        return Header(found[0][0], _FORTRAN_HEADER, [f"it has the common block {found[0][1]}"])
    if found or _FORTRAN_TAKES.keys().isdisjoint(imports):
        return None
    return next(_by_handles(binary, _FORTRAN_TAKES), None)


def _by_handles(binary: Binary, takes: dict[str, dict[int, str]]) -> Iterator[Header]:
    """The constants that it passes as handles. Fortran passes their addresses."""
    in_c = takes is mpi.TAKES
    for site, name in islice(calls.calls_to_imports(binary, takes).items(), _MOST_CALLS):
        passed = arguments(binary, site)
        for index, kind in takes[name].items():
            value = passed[index].value if passed[index].is_narrow else None
            if not in_c:
                data = constant(binary, passed[index])[:4]
                value = int.from_bytes(data, "little") if data else None
            for family, handles in mpi.HANDLES.items() if value is not None else ():
                if value in handles[kind] and not (in_c and family == "openmpi"):
                    said = f"it passes {name} {value:#x}, a {kind} of {mpi.TITLES[family]}"
                    yield Header(family, "mpi.h" if in_c else _FORTRAN_HEADER, [said])
