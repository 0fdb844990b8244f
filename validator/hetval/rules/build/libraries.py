"""Libraries that a linker or loader can't find, finds too old, or finds twice."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hetval.analysis.logs.case import Case
from hetval.groups import group
from hetval.knowledge import mpi
from hetval.knowledge.providers import library_stem, provider_of_library
from hetval.model.log import BuildLog, Message
from hetval.model.report import Finding, Part
from hetval.rules.build import loads
from hetval.rules.package.missing_library import MISSING_LIBRARY
from hetval.rules.package.mpi_mix import MPI_MIX
from hetval.rules.package.path_leak import PATH_LEAK
from hetval.rules.package.version_floor import VERSION_FLOOR
from hetval.rules.symbols.causes import diagnose_library, library_fix

# A family of symbol versions: its library, and the conda package that carries it.
_VERSIONED = {
    "GLIBC": ("glibc", ""),
    "GLIBCXX": ("libstdc++", "libstdcxx"),
    "CXXABI": ("libstdc++", "libstdcxx"),
    "GCC": ("libgcc_s", "libgcc"),
    "GFORTRAN": ("libgfortran", "libgfortran5"),
    "GOMP": ("libgomp", "libgomp"),
    "OMP": ("libgomp", "libgomp"),
}
_CMAKE_PACKAGES = {
    "CUDA": "libcudart",
    "CUDAToolkit": "libcudart",
    "MPI": "libmpi",
    "BLAS": "libblas",
    "LAPACK": "liblapack",
}
ONE_MPI = (
    "Use one MPI for the headers, the compiler wrappers and every library, and rebuild whatever "
    "was built with the other. `mpicc -show` tells which one a wrapper uses."
)


def check(case: Case) -> Iterator[Finding]:
    """One finding for each library."""
    yield from _missing(case)
    yield from _floors(case)
    if repeated := list(case.log.of("duplicate-rpath")):
        yield case.finding(
            PATH_LEAK,
            repeated,
            f"macOS refuses to load {repeated[0].name.rpartition('/')[2]}, because it has a "
            "duplicate RPATH",
            f"Remove one copy with `install_name_tool -delete_rpath {repeated[0].detail}`, or "
            "install a newer build of its package.",
        )
    conflicts = [
        message
        for message in case.log.of("conflict")
        if {mpi.family_of_library(message.name), mpi.family_of_library(message.detail)}
        == set(mpi.NAMES)
    ]
    if conflicts:
        message = "libraries built for Open MPI and for MPICH are linked together"
        yield case.finding(MPI_MIX, conflicts, message, ONE_MPI)


def lacks_version(message: Message) -> bool:
    """Whether an undefined symbol is a version that its library is too old to have."""
    if message.kind == "unbound":
        return bool(message.detail)
    return message.detail.partition("_")[0] in _VERSIONED


def unfound_dependencies(log: BuildLog) -> list[Message]:
    """The linker's warnings of libraries that it can't find, if the link then failed."""
    last = max((message.line for message in log.of("unlinked")), default=0)
    return [message for message in log.of("indirect-library") if message.line < last]


def _missing(case: Case) -> Iterator[Finding]:
    log = case.log
    packages = [message for message in log.of("package") if message.name in _CMAKE_PACKAGES]
    messages = [*log.of("library"), *unfound_dependencies(log), *packages]
    # A library of the build's own is missing whenever one of its sources failed to compile.
    failed_at = log.diagnostics[0].line if log.diagnostics else log.lines
    messages = [message for message in messages if message.line <= failed_at or _owner(message)]
    for same in group(messages, _owner).values():
        files = list(dict.fromkeys(map(_file, same)))
        finding = diagnose_library(case.link, files[0], files[1:]) or _not_found(case, files, same)
        if same[0].stage == "load" and not case.is_packaging:
            finding = replace(finding, fix=loads.library_fix(files[0], same))
        yield case.cite(replace(finding, parts=tuple(map(Part, files))), same)


def _not_found(case: Case, files: Sequence[str], same: Sequence[Message]) -> Finding:
    fix = library_fix(case.link, files[0]) or (
        "Install its package or add it to the recipe, and put its folder on the search path: "
        "-L and -rpath-link for the linker, the RPATH for the loader."
    )
    if same[0].name.startswith("-l"):
        fix += f" The linker needs the development package for {same[0].name}."
    if same[0].kind == "package":
        fix += f" CMake looks under {same[0].name}_ROOT and CMAKE_PREFIX_PATH."
    others = " and other libraries are" if files[1:] else " is"
    return MISSING_LIBRARY.finding("", f"{files[0]}{others} not found", fix=fix, evidence=files[1:])


def _file(message: Message) -> str:
    name = message.name.rpartition("/")[2]
    if message.kind == "package":
        return _CMAKE_PACKAGES[name]
    if name.startswith("-l") or (message.macos and "." not in name):
        return name[3:] if name.startswith("-l:") else f"lib{name.removeprefix('-l')}"
    return name


def _owner(message: Message) -> str:
    provider = provider_of_library(_file(message))
    return provider.name if provider else ""


def _floors(case: Case) -> Iterator[Finding]:
    messages = list(case.log.of("version"))
    messages += filter(lacks_version, case.log.of("unbound"))
    if not unfound_dependencies(case.log):  # a library that is not there lacks every version
        messages += filter(lacks_version, case.log.of("unlinked"))
    for library, same in group(messages, _versioned_library).items():
        versions = sorted({_version(message) for message in same}, key=_numbers)
        finding = case.finding(
            VERSION_FLOOR,
            same,
            f"{versions[-1]} is needed, and the {library} that was found is older",
            _floor_fix(case, library, versions, same[0]),
            [f"needs {', '.join(versions)}"],
        )
        yield replace(finding, parts=tuple(map(Part, reversed(versions))))


def _version(message: Message) -> str:
    return message.name if message.kind == "version" else message.detail


def _versioned_library(message: Message) -> str:
    family = _version(message).partition("_")[0]
    if family in _VERSIONED:
        return _VERSIONED[family][0]
    named = ".so" in message.detail or (message.kind == "version" and message.detail)
    return f"lib{library_stem(message.detail)}" if named else "library"


def _numbers(version: str) -> tuple[bool, list[int]]:
    return not version.startswith("CXXABI"), [int(n) for n in re.findall(r"\d{1,9}", version)]


def _floor_fix(case: Case, library: str, versions: Sequence[str], first: Message) -> str:
    package = _VERSIONED.get(versions[-1].partition("_")[0], ("", ""))[1]
    if first.stage == "load" and not case.is_packaging:
        return loads.floor_fix(library, package)
    if library == "glibc":
        fix = "Build everything against a glibc no newer than the one that links and runs it."
        return fix + case.packager.also("glibc-floor")
    return (
        f"Use the {library} that it was built against, ahead of any older one on the search path, "
        "or rebuild it against the older one."
    ) + (package and case.packager.also("raise-bound", package=package))
