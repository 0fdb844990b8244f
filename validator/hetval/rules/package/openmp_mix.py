"""`openmp-mix`: two OpenMP runtimes in one process."""

from collections.abc import Iterator

from hetval.analysis.loading.mixes import Rivals, mixes, who_needs
from hetval.knowledge.system import openmp_runtime
from hetval.model.report import Finding
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Process, Scene

OPENMP_MIX = Rule(
    "openmp-mix",
    "package",
    "Two OpenMP runtimes are loaded in one process",
    "Each starts its own threads and knows nothing of the other's regions, so thread numbers and "
    "locks go wrong, or the program stops with `OMP: Error #15`. Names that lead to one file, as "
    "conda's libgomp.so.1 does when it is a link to libomp.so, are one runtime. Two copies of "
    "libgomp, or a runtime that receives no call because the other is loaded first, are a warning.",
    "Link one runtime. LLVM's and Intel's also serve code compiled by GCC.",
)


def check(scene: Scene) -> Iterator[Fault]:
    """Compare the files that a process's OpenMP libraries lead to."""

    def describe(process: Process, rivals: Rivals) -> Finding:
        harmless = len(set(map(openmp_runtime, rivals))) == 1 or _one_is_idle(process, rivals)
        return OPENMP_MIX.finding(
            scene.subject(process.root),
            f"two OpenMP runtimes are loaded: {' and '.join(sorted(rivals))}",
            evidence=who_needs(scene, rivals),
            fix=OPENMP_MIX.remedy + scene.target.packager.also("one-openmp"),
            severity="warning" if harmless else "error",
        )

    return mixes(scene, lambda _, found: found if openmp_runtime(found) else None, describe)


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
