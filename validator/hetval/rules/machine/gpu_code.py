"""`gpu-arch`, of the GPUs that a machine has."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hetval.analysis.excuses.chooses_gpu import CHOOSES_GPU, reason_to_choose
from hetval.analysis.loading.running import Running
from hetval.groups import distinct, group
from hetval.knowledge import gpus, nvidia, system
from hetval.model.binary import Binary
from hetval.model.gpu import Arch, Fatbin
from hetval.model.machine import Machine
from hetval.model.report import Excused, Finding, Severity, Unchecked
from hetval.model.rule import Fault
from hetval.model.scene import Scene
from hetval.rules.package.gpu_arch import GPU_ARCH, adding

_GPU_IN_PATH = re.compile(r"(sm|compute|cc)[-_]?\d+[af]?|gfx[\da-f]+")


def check(running: Running, machine: Machine) -> Iterator[Fault | Unchecked]:
    """Each source file needs code for each GPU of its vendor. The driver is `driver-floor`'s."""
    scene = running.scene
    if machine.gpus is None:
        if any(map(scene.fatbins, scene.binaries)):
            yield Unchecked(machine.name, "GPU code", "its description names no GPU")
        return
    there = list(map(gpus.arch_named, machine.gpus))
    for root, binaries in running.blamed.items():
        holders = [binary for binary in binaries if scene.fatbins(binary)]
        if holders and not there:
            yield _no_gpu(running, root, holders)
        for binary in holders if there else ():
            vendors = {code.vendor for code in _codes(scene.fatbins(binary))}
            for gpu in [gpu for gpu in there if gpu.vendor in vendors] or there[:1]:
                yield from _on_gpu(running, root, binary, gpu)


def _no_gpu(running: Running, root: Binary, holders: Sequence[Binary]) -> Fault:
    """Only a warning: much GPU software has a way for the CPU too."""
    finding = GPU_ARCH.finding(
        running.scene.subject(root),
        "it holds GPU kernels, which can't be launched: the machine has no GPU",
        evidence=[_holds(running, root, binary) for binary in holders],
        fix="Nothing, if it is used there without them. A job sees only the GPUs that it asked "
        "for: describe the machine with `srun --gpus 1 hetval machine`.",
        severity="warning",
    )
    return Fault(finding, finding.message)


def _on_gpu(running: Running, root: Binary, binary: Binary, gpu: Arch) -> Iterator[Fault]:
    scene = running.scene
    units = [u for u in scene.fatbins(binary) if u.images[0].arch.vendor == gpu.vendor]
    builds = {unit: _codes([unit]) for unit in set(units)}
    short = {unit for unit, codes in builds.items() if not gpus.serves(codes, gpu)}

    def finding(lacks: str, archs: Sequence[Arch], severity: Severity = "error") -> Finding:
        return GPU_ARCH.finding(
            scene.subject(root),
            f"{'it' if binary is root else 'a library that it loads'} has {lacks}",
            evidence=[_holds(running, root, binary)],
            fix=adding(scene, archs) + _toolkit_for(gpu) + running.if_dependency(binary, root),
            severity=severity,
        )

    if len(short) == len(builds):
        code = "neither machine code nor PTX" if gpu.vendor == "nvidia" else "no code"
        item = finding(f"{code} for the machine's GPU, {gpu}", [gpu])
        held = _codes(scene.fatbins(binary))[0]
        if not units:
            wanted, given = map(gpus.language_of, (gpu, held))
            item = replace(item, fix=f"Use a build for {wanted}: this one is for {given}.")
        excused = running.if_optional(root, item, held.vendor, has_gpu=bool(units))
        if why := _other_build(running, binary, gpu):
            excused = CHOOSES_GPU.grant(item.subject, item.rule, why)
        yield scene.fault(root, item, excused)
    elif short:
        count = f"{sum(unit in short for unit in units)} of its {len(units)}"
        lacks = f"no code for the machine's GPU, {gpu}, in {count} source files"
        yield scene.fault(root, *_choosing(binary, finding(lacks, [gpu]), units, gpu))
    elif modes := distinct(*(gpus.unserved_modes(codes, gpu) for codes in builds.values())):
        rare = all("xnack+" in mode.name for mode in modes)  # it is off unless HSA_XNACK is set
        lacks = f"no code for the machine's GPU if that is set to {', '.join(gpus.names_of(modes))}"
        yield scene.fault(root, finding(lacks, modes, "note" if rare else "warning"))


def _toolkit_for(gpu: Arch) -> str:
    last = nvidia.last_toolkit(gpu)
    return f" CUDA {last} is the last that compiles for {gpu}." if last else ""


def _choosing(
    binary: Binary, item: Finding, units: Sequence[Fatbin], gpu: Arch
) -> tuple[Finding, Excused | None]:
    if system.is_of_cuda(binary.soname):
        why = f"NVIDIA's {binary.soname} has kernels for each GPU, and chooses among them"
        return item, CHOOSES_GPU.grant(item.subject, item.rule, why, proven=True)
    if not (why := reason_to_choose(binary, units, [gpu])):
        return item, None
    item = replace(item, message=f"{item.message}, which is safe only if it avoids them there")
    return item, CHOOSES_GPU.grant(item.subject, item.rule, why)


def _other_build(running: Running, binary: Binary, gpu: Arch) -> str:
    """A package may hold one file for each GPU, named for it, and open the one that fits."""
    scene, name = running.scene, _GPU_IN_PATH.sub("", running.scene.subject(binary))
    if not scene.owner(binary) or running.plugins.tops[binary]:
        return ""
    for other in running.once(_by_plain_name).get(name, ()):
        if gpus.serves(_codes(scene.fatbins(other)), gpu):
            return f"{scene.subject(other)} is its build for {gpu}"
    return ""


def _by_plain_name(scene: Scene) -> dict[str, list[Binary]]:
    return group(scene.binaries, lambda binary: _GPU_IN_PATH.sub("", scene.subject(binary)))


def _codes(units: Sequence[Fatbin]) -> tuple[Arch, ...]:
    return distinct(image.arch for unit in units for image in unit.images)


def _holds(running: Running, root: Binary, binary: Binary) -> str:
    names = gpus.names_of(_codes(running.scene.fatbins(binary)))
    return f"{running.named(binary, root)} holds {', '.join(names)}"
