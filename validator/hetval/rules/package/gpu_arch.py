"""`gpu-arch`: a promised GPU can't run the package's kernels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from hetval.analysis.excuses.chooses_gpu import CHOOSES_GPU, reason_to_choose
from hetval.groups import distinct
from hetval.knowledge import gpus, nvidia
from hetval.model.gpu import Arch, Fatbin, GpuImage
from hetval.model.report import Severity, Unchecked
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Scene

GPU_ARCH = Rule(
    "gpu-arch",
    "package",
    "A promised architecture has neither machine code nor usable PTX",
    "On that GPU a kernel launch fails with `no kernel image is available for execution on the "
    "device`. Machine code serves its own major architecture from its minor upward, PTX serves "
    "every later GPU, an `a` suffix serves one GPU only and an `f` suffix one family. PTX is "
    "usable only if the driver is as new as the toolkit that wrote it. Each source file is judged "
    "by its own code: one file's PTX does not serve another's kernels.",
    "Add the architecture to `CMAKE_CUDA_ARCHITECTURES`, `-gencode` or `cuda_arch` for every "
    "CUDA source file, or stop promising it.",
)


def check(scene: Scene) -> Iterator[Fault | Unchecked]:
    """Hold each binary's GPU code against the promised architectures."""
    promised = scene.target.claims.gpu_archs
    if not promised:
        return
    holders = {binary: units for binary in scene.binaries if (units := scene.fatbins(binary))}
    if not holders:
        yield Unchecked(scene.target.label, "GPU architectures", "no binary holds a CUDA kernel")
    for binary, units in holders.items():
        images = {image for unit in units for image in unit.images}
        too_new = _too_new(images, scene.target.claims.cuda)
        evidence = [f"it holds {', '.join(gpus.names_of(image.arch for image in images))}"]
        evidence += [f"{x.arch} needs {nvidia.describe_driver(x.cuda)}" for x in sorted(too_new)]
        flags = frozenset(frozenset(unit.images) for unit in units)  # built alike: one cause
        for message, archs, severity, partly in _gaps(promised, images - too_new, units):
            subject, fix = scene.subject(binary), _fix(scene, archs)
            item = GPU_ARCH.finding(subject, message, evidence=evidence, fix=fix, severity=severity)
            why = reason_to_choose(binary, units, archs) if partly else ""
            excused = CHOOSES_GPU.grant(subject, GPU_ARCH.name, why) if why else None
            if why:
                item = replace(
                    item, message=f"{message}, which is safe only if it avoids them there"
                )
            yield Fault(item, flags, excused, "the same in {}")


def _too_new(images: set[GpuImage], cuda: str | None) -> set[GpuImage]:
    """The PTX that a driver for the claimed CUDA can't compile."""
    if not (release := re.match(r"(\d+)\.(\d+)", cuda or "")):
        return set()
    driver = int(release[1]), int(release[2])
    return {image for image in images if image.arch.portable and image.cuda > driver}


def _gaps(
    promised: Sequence[Arch], usable: set[GpuImage], units: Sequence[Fatbin]
) -> Iterator[tuple[str, list[Arch], Severity, bool]]:
    """What is lacking, for which GPUs, how bad it is, and whether only some files lack it."""
    if missing := _unserved(promised, usable):
        what = ", ".join(f"{a} (PTX for later GPUs)" if a.portable else a.name for a in missing)
        yield f"has neither machine code nor usable PTX for {what}", missing, "error", False

    served = [arch for arch in promised if arch not in missing]
    gaps = [_unserved(served, usable.intersection(unit.images)) for unit in units]
    if partly := sorted(distinct(*gaps)):
        count = f"{sum(map(bool, gaps))} of its {len(units)} CUDA source files"
        yield f"has no code for {_listed(partly)} in {count}", partly, "error", True

    ptx = {image for image in usable if image.arch.portable}
    if late := _unserved([a for a in served if not a.portable and a not in partly], usable - ptx):
        needs = nvidia.describe_driver(max(image.cuda for image in ptx))
        yield (
            f"serves {_listed(late)} only with PTX, compiled at first use by {needs}",
            late,
            "note",
            False,
        )


def _unserved(promised: Sequence[Arch], images: set[GpuImage]) -> list[Arch]:
    return [arch for arch in promised if not gpus.serves([image.arch for image in images], arch)]


def _listed(archs: Sequence[Arch]) -> str:
    return ", ".join(map(str, archs))


def _fix(scene: Scene, archs: Sequence[Arch]) -> str:
    pairs = [(nvidia.target_of(arch), arch) for arch in archs]
    return scene.target.packager.say(
        "add-architectures",
        targets=",".join(distinct(name for name, _ in pairs)),
        cmake=";".join(f"{name}-{'virtual' if arch.portable else 'real'}" for name, arch in pairs),
        nvcc=" ".join(f"-gencode arch=compute_{name},code={arch}" for name, arch in pairs),
    )
