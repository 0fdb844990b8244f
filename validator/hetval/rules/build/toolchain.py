"""A compiler that refuses another compiler, a GPU or a module, and GPU code that can't run."""

from collections.abc import Iterator

from hetval.analysis.logs.case import Case
from hetval.groups import group
from hetval.knowledge.toolkits import TOOLKITS
from hetval.model.log import Message
from hetval.model.report import Finding
from hetval.rules.matrix.gpu_arch_unsupported import GPU_ARCH_UNSUPPORTED
from hetval.rules.matrix.host_compiler import HOST_COMPILER
from hetval.rules.package.fortran_module import FORTRAN_MODULE
from hetval.rules.package.gpu_arch import GPU_ARCH


def check(case: Case) -> Iterator[Finding]:
    """One finding for each refusal, however many files met it."""
    yield from _host_compilers(case)
    yield from _architectures(case)
    yield from _gpu_code(case)
    if modules := list(case.log.of("module")):
        names = list(dict.fromkeys(message.name for message in modules))
        yield case.finding(
            FORTRAN_MODULE,
            modules,
            f"{names[0].rpartition('/')[2]} was written by another Fortran compiler, or another "
            "version of this one, and can't be read",
            "Build with the compiler that built the module's package, or rebuild that package "
            "with this one. If the module is your own, delete the stale .mod files.",
            names,
        )


def _host_compilers(case: Case) -> Iterator[Finding]:
    for name, messages in group(case.log.of("host-compiler"), lambda m: m.name).items():
        limit = f": {messages[0].detail}" if messages[0].detail else ""
        yield case.finding(
            HOST_COMPILER,
            messages,
            f"nvcc refuses this {name} host compiler{limit}",
            "Give nvcc a g++ that this toolkit supports, with -ccbin (CUDAHOSTCXX for CMake), or "
            f"use a CUDA release that supports this compiler.{case.packager.also('pair-host')}",
        )


def _architectures(case: Case) -> Iterator[Finding]:
    where = case.packager.say("architecture-list")
    if refused := list(case.log.of("architecture")):
        names = sorted({message.name for message in refused})
        yield case.finding(
            GPU_ARCH_UNSUPPORTED,
            refused,
            f"this CUDA toolkit can't compile for {', '.join(names)}",
            f"Remove it from {where}, or use a toolkit that has it.{_who_has(names[0])}",
        )
    if absent := list(case.log.of("no-architecture")):
        yield case.finding(
            GPU_ARCH,
            absent,
            "the build names no GPU architecture to compile for",
            f"List the architectures in {where}, such as 80 and 90. `native` needs a GPU.",
        )


def _who_has(arch: str) -> str:
    digits = arch.rpartition("_")[2].rstrip("af")
    versions = [v for v, toolkit in TOOLKITS.items() if digits in map(str, toolkit.archs)]
    if not versions:
        return f" No release from {next(iter(TOOLKITS))} to {next(reversed(TOOLKITS))} does."
    return f" Of CUDA {next(iter(TOOLKITS))} and later, {versions[0]} to {versions[-1]} do."


def _gpu_code(case: Case) -> Iterator[Finding]:
    where = case.packager.say("architecture-list")
    if no_kernel := list(case.log.of("no-kernel")):
        yield case.finding(
            GPU_ARCH,
            no_kernel,
            "the program has neither machine code nor usable PTX for this GPU",
            "Install a build that covers the GPU's architecture (nvidia-smi "
            "--query-gpu=compute_cap --format=csv); a new GPU needs a build for a recent CUDA. If "
            f"you build it, add that architecture to {where}. `hetval check` on the binary shows "
            "what it holds.",
        )
    if new_ptx := list(case.log.of("new-ptx")):
        yield case.finding(
            GPU_ARCH,
            new_ptx,
            f"the PTX is too new for {_ptx_reader(new_ptx[0])}",
            "Update the driver, or use a build from a toolkit no newer than the driver and the "
            f"ptxas on PATH. If you build it, add machine code for this GPU to {where}.",
        )


def _ptx_reader(message: Message) -> str:
    if message.name:
        return f"the driver or ptxas: it is version {message.name}, and they read {message.detail}"
    return "the driver, which must compile it for want of machine code for this GPU"
