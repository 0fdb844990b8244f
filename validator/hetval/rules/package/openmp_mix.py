"""`openmp-mix`: two OpenMP runtimes in one process."""

import functools
import re
from collections.abc import Iterator

from hetval.analysis.loading.mixes import Rivals, by_kind, file_of, mixes, who_needs
from hetval.analysis.python.mixes import across_packages
from hetval.knowledge.system import openmp_runtime
from hetval.model.report import Finding, Severity
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Link, Process, Scene

OPENMP_MIX = Rule(
    "openmp-mix",
    "package",
    "Two OpenMP runtimes are loaded in one process",
    "Each starts its own threads and knows nothing of the other's regions, so thread numbers and "
    "locks go wrong, or the program stops with `OMP: Error #15`. Names that lead to one file, as "
    "conda's libgomp.so.1 does when it is a link to libomp.so, are one runtime. Two copies of "
    "libgomp, or a runtime that receives no call because the other is loaded first, are a warning. "
    "MKL's single library, libmkl_rt, opens Intel's runtime by itself. Before 2021 it does so "
    "beside libgomp too, and a program then computes wrong results. Later ones use a libgomp that "
    "is loaded by their first call, which a library can't count on: that is a warning.",
    "Link one runtime. LLVM's and Intel's also serve code compiled by GCC.",
)


def check(scene: Scene) -> Iterator[Fault]:
    """Compare the files that a process's OpenMP libraries lead to."""

    def describe(process: Process, rivals: Rivals) -> Finding:
        harmless = len(set(map(openmp_runtime, rivals))) == 1 or _one_is_idle(process, rivals)
        return OPENMP_MIX.finding(
            scene.subject(process.root),
            f"two OpenMP runtimes are loaded: {' and '.join(sorted(rivals))}",
            evidence=who_needs(scene, rivals.values()),
            fix=OPENMP_MIX.remedy + scene.target.packager.also("one-openmp"),
            severity="warning" if harmless else "error",
        )

    runtimes_in, single = by_kind(_runtime), by_kind(_single_mkl)

    def mkl_and_gomp(process: Process) -> Rivals:
        mkl = single(process)
        runtimes = runtimes_in(process) if mkl else {}
        return {**mkl, **runtimes} if list(map(openmp_runtime, runtimes)) == ["gomp"] else {}

    yield from mixes(scene, runtimes_in, describe)
    yield from across_packages(scene, runtimes_in, describe, _if_imported)
    yield from mixes(scene, mkl_and_gomp, functools.partial(_beside_mkl, scene))


def _if_imported(rivals: Rivals) -> Severity | None:
    """Many wheels bundle a libgomp, and those don't meet. LLVM's and Intel's abort if they do."""
    others = [name for name in rivals if openmp_runtime(name) != "gomp"]
    return "error" if others[1:] else "warning" if others else None


def _runtime(link: Link) -> str | None:
    name = file_of(link)
    if not openmp_runtime(name):
        return None
    names = link.found.export_names if link.found else ["omp_"]
    return name if any(n.startswith(("omp_", "GOMP_", "__kmpc_")) for n in names) else None


def _single_mkl(link: Link) -> str | None:
    name = file_of(link)
    return name if link.found and re.match(r"libmkl_rt[.-]", name) else None


def _beside_mkl(scene: Scene, process: Process, rivals: Rivals) -> Finding | None:
    (mkl, link), (gomp, _) = rivals.items()
    is_program, is_old = process.root.kind == "executable", mkl == "libmkl_rt.so"
    text = link.found.section(".rodata") if link.found else None
    if (
        is_program
        and not is_old
        and text
        and re.search(re.escape(gomp.encode()) + b"\0", text.data)
    ):
        return None  # it is of a release that looks for this very library
    chooses = any(
        name.lower().startswith("mkl_set_threading_layer")
        for binary in process.loaded
        for name in binary.imported
    )
    return OPENMP_MIX.finding(
        scene.subject(process.root),
        f"{mkl} {'opens' if is_old else 'may open'} Intel's OpenMP runtime beside {gomp}, unless "
        "MKL_THREADING_LAYER is set, and MKL can then compute wrong results",
        evidence=who_needs(scene, rivals.values()),
        fix="Link MKL's layers with -lmkl_gnu_thread in place of -lmkl_rt, or have libiomp5 serve "
        "all the OpenMP code." + scene.target.packager.also("one-openmp"),
        severity="error" if is_program and is_old and not chooses else "warning",
    )


def _one_is_idle(process: Process, rivals: Rivals) -> bool:
    """Whether the first runtime defines all that anybody asks of the others."""
    runtimes = [link.found for link in rivals.values() if link.found]
    if process.root.format != "elf" or len(runtimes) < len(rivals):
        return False
    first, *others = sorted(runtimes, key=process.loaded.index)
    asked = [
        symbol
        for binary in process.loaded
        if binary not in runtimes
        for symbol in binary.imports
        if any(other.defines(symbol) for other in others)
    ]
    return bool(asked) and all(map(first.defines, asked))
