"""`driver-floor`: the GPU driver is too old for it."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hetval.analysis.excuses.forward_compatible import libcudas, through_compat
from hetval.analysis.loading import roles
from hetval.analysis.loading.running import Running
from hetval.analysis.loading.specs import dotted
from hetval.groups import distinct
from hetval.knowledge import cuda_drivers, gpus, nvidia
from hetval.machines.write import driver_name
from hetval.model.binary import Binary
from hetval.model.gpu import Arch, Fatbin
from hetval.model.machine import Machine, Release
from hetval.model.report import Unchecked
from hetval.model.rule import Fault, Rule

DRIVER_FLOOR = Rule(
    "driver-floor",
    "package",
    "The machine's GPU driver is too old for it",
    "A CUDA runtime, shared or static, needs a driver of its own major release, or fails with "
    "`CUDA driver version is insufficient`; any minor release will do. PTX needs a driver as new "
    "as the toolkit that wrote it, or fails with `the provided PTX was compiled with an "
    "unsupported toolchain`, unless there is machine code for that GPU too. Code that is "
    "compressed with Zstandard needs CUDA 12.4's driver. A function that is linked from libcuda "
    "needs the driver that added it; that is a warning if it is bound at its first call, by code "
    "that asks for the driver's version.",
    "Build with an older toolkit, add machine code for that GPU, or update the driver. On a "
    "data-centre GPU, NVIDIA's cuda-compat package does instead of a new driver.",
)
_COMPAT = (
    " Or update the driver. On a data-centre GPU, NVIDIA's cuda-compat package does instead: "
    "then describe the machine with cuda={}."
)


class _Need(NamedTuple):
    cuda: Release
    why: str
    fix: str
    name: str = ""
    is_sure: bool = True


def check(running: Running, machine: Machine) -> Iterator[Fault | Unchecked]:
    """One finding for each binary, on the most that it needs."""
    scene, offered = running.scene, cuda_drivers.offered_by(machine)
    own = [gpu for gpu in map(gpus.arch_named, machine.gpus or ()) if gpu.vendor == "nvidia"]
    if machine.gpus is not None and not own:
        return  # `gpu-arch` says that no kernel runs there
    if offered is None and machine.driver is None:
        if own and any(
            unit.images[0].arch.vendor == "nvidia"
            for b in scene.binaries
            for unit in scene.fatbins(b)
        ):
            yield Unchecked(machine.name, "the GPU driver", "its description names none")
        return
    for root, binaries in running.blamed.items():
        needs = [
            (need, binary)
            for binary in binaries
            for need in _needs(running, binary, own, offered)
            if need.cuda > (offered or ())
        ]
        if needs:
            yield _too_old(running, machine, root, needs)


def _too_old(
    running: Running, machine: Machine, root: Binary, needs: Sequence[tuple[_Need, Binary]]
) -> Fault:
    offered = cuda_drivers.offered_by(machine)
    worst, culprit = max(needs, key=lambda pair: (pair[0].is_sure, pair[0].cuda))
    if offered:
        fix = next(need.fix for need, _ in needs if need.is_sure == worst.is_sure)
        fix = fix.format(offered=dotted(offered), major=offered[0])
        fix += running.if_dependency(culprit, root) + _COMPAT.format(dotted(worst.cuda))
        driver = f"{driver_name(machine.driver)}, for" if machine.driver else "one for"
        has = f"{driver} CUDA {dotted(offered)}"
    else:
        has, fix = "none", "Install NVIDIA's driver there, or use it without the GPU."
    wanted = nvidia.describe_driver((worst.cuda[0], worst.cuda[1]))
    is_sure = worst.is_sure and bool(offered or machine.gpus)
    finding = DRIVER_FLOOR.finding(
        running.scene.subject(root),
        f"it needs {wanted}, but the machine has {has}",
        evidence=distinct(f"{running.named(binary, root)} {need.why}" for need, binary in needs),
        fix=fix,
        severity="error" if is_sure and not cuda_drivers.is_beyond_table(machine) else "warning",
        names=distinct(need.name for need, _ in needs),
    )
    excused = through_compat(
        running.scene, running.once(libcudas) if offered else {}, finding, worst.cuda
    )
    excused = excused or running.if_optional(root, finding, "nvidia", has_gpu=True)
    return running.scene.fault(root, finding, excused)


def _needs(
    running: Running, binary: Binary, own: Sequence[Arch], offered: Release | None
) -> Iterator[_Need]:
    """The runtime first: until that fits, nothing else can be mended."""
    older = "Build it with CUDA {major}."
    for name in binary.needed:
        if cuda := cuda_drivers.needed_by_library(name):
            yield _Need(cuda, f"needs {name}", older, name)
    if cuda := _static_runtime(binary):
        yield _Need(cuda, f"holds the runtime of CUDA {cuda[0]}", older)
    if offered:
        yield from _functions(binary)
        for unit in set(running.scene.fatbins(binary)):
            yield from _code(unit, own)


def _static_runtime(binary: Binary) -> Release | None:
    """It opens libcuda by itself."""
    if binary.kind not in ("executable", "library") or not roles.opens_plugins(binary):
        return None
    text = binary.section(".rodata")
    if not text or not re.search(cuda_drivers.IN_CUDART, text.data):
        return None
    marks = cuda_drivers.CUDART_SINCE.items()
    return next((cuda for cuda, mark in marks if re.search(mark, text.data)), None)


def _functions(binary: Binary) -> Iterator[_Need]:
    if cuda_drivers.LIBCUDA not in binary.needed:
        return
    asks = any(s.name in ("cuDriverGetVersion", "cudaDriverGetVersion") for s in binary.imports)
    may_wait = asks and not (binary.binds_now or roles.is_python_extension(binary))  # RTLD_NOW
    at_load = binary.contents.bindings()
    fix = "Build it with CUDA {offered}, or get newer functions through cuGetProcAddress."
    for symbol in binary.imports:
        cuda = cuda_drivers.needed_by_function(symbol.name)
        if cuda and not symbol.weak and symbol.name in at_load:
            why = f"links {symbol.name}, of CUDA {dotted(cuda)}"
            yield _Need(cuda, why, fix, symbol.name, at_load[symbol.name] or not may_wait)


def _code(unit: Fatbin, own: Sequence[Arch]) -> Iterator[_Need]:
    """The image that asks the least, for each GPU; for any GPU, if none is named."""
    choices = [[x for x in unit.images if gpus.runs_on(x.arch, gpu)] for gpu in own]
    for images in filter(None, choices if own else [list(unit.images)]):
        image = min(images, key=lambda image: (image.cuda, image.arch.portable))
        if image.arch.portable:
            targets = ", ".join(map(str, own)) or "its GPU"
            why = f"has only PTX for {targets}: {image.arch}, from CUDA {dotted(image.cuda)}"
            yield _Need(
                image.cuda,
                why,
                f"Add machine code for {targets}, or build it with CUDA {{offered}}.",
            )
        else:
            fix = "Build it with CUDA {offered}, or give nvcc --compress-mode=speed."
            yield _Need(image.cuda, f"holds {image.arch} compressed with Zstandard", fix)
