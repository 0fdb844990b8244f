"""`gpu-arch`: a promised GPU can't run the package's kernels."""

import re
from collections.abc import Iterator, Sequence

from hetval.knowledge import gpus
from hetval.model.binary import Binary
from hetval.model.gpu import Fatbin, GpuImage
from hetval.model.report import Finding, Severity, Unchecked
from hetval.model.rule import Rule
from hetval.model.scene import Scene

GPU_ARCH = Rule(
    "gpu-arch",
    "package",
    "A promised architecture has neither machine code nor usable PTX",
    "On that GPU a kernel launch fails with `no kernel image is available for execution on the "
    "device`. Machine code serves its own major architecture from its minor upward, PTX serves "
    "every later GPU, an `a` suffix serves one GPU only and an `f` suffix one family. PTX is "
    "usable only if the driver is as new as the toolkit that wrote it.",
    "Add the architecture to `CMAKE_CUDA_ARCHITECTURES`, `-gencode` or `cuda_arch` for every "
    "CUDA source file, or stop promising it.",
)


def check(scene: Scene) -> Iterator[Finding | Unchecked]:
    """Hold each binary's GPU code against the promised architectures."""
    promised = scene.target.claims.gpu_archs
    if not promised:
        return
    holders = {binary: units for binary in scene.binaries if (units := scene.fatbins(binary))}
    if not holders:
        yield Unchecked(scene.target.label, "GPU architectures", "no binary holds a CUDA kernel")
    # Binaries built with the same flags share one cause.
    alike: dict[frozenset[frozenset[GpuImage]], list[Binary]] = {}
    for binary, units in holders.items():
        alike.setdefault(frozenset(frozenset(unit.images) for unit in units), []).append(binary)
    for binaries in alike.values():
        yield from _judge(scene, binaries, holders[binaries[0]])


def _judge(scene: Scene, binaries: list[Binary], units: Sequence[Fatbin]) -> Iterator[Finding]:
    claims = scene.target.claims
    release = re.match(r"(\d+)\.(\d+)", claims.cuda or "")
    driver = (int(release[1]), int(release[2])) if release else None
    images = {image for unit in units for image in unit.images}
    too_new = {image for image in images if driver and _is_ptx(image.arch) and image.cuda > driver}
    usable = images - too_new

    def finding(message: str, archs: Sequence[str], severity: Severity) -> Finding:
        evidence = [f"it holds {', '.join(gpus.sort_archs(image.arch for image in images))}"]
        evidence += [f"{x.arch} needs {gpus.describe_driver(x.cuda)}" for x in sorted(too_new)]
        evidence += [f"the same in {scene.subject(binary)}" for binary in binaries[1:]]
        subject, fix = scene.subject(binaries[0]), _fix(scene, archs)
        item = GPU_ARCH.finding(subject, message, evidence=evidence, fix=fix, severity=severity)
        return item.shown_by(map(scene.subject, binaries))

    missing = [arch for arch in claims.gpu_archs if not _serves(usable, arch)]
    if missing:
        what = ", ".join(f"{a} (PTX for later GPUs)" if _is_ptx(a) else a for a in missing)
        yield finding(f"has neither machine code nor usable PTX for {what}", missing, "error")
    served = [arch for arch in claims.gpu_archs if arch not in missing]
    gaps = [[a for a in served if not _serves(usable & set(unit.images), a)] for unit in units]
    if partly := gpus.sort_archs(arch for gap in gaps for arch in gap):
        # Libraries do keep files for one GPU alone, and choose among them as they run.
        count = f"{sum(map(bool, gaps))} of its {len(units)} CUDA source files"
        yield finding(f"has no code for {', '.join(partly)} in {count}", partly, "warning")
    machine_code = {image for image in usable if not _is_ptx(image.arch)}
    if compiled := [a for a in served if not _is_ptx(a) and not _serves(machine_code, a)]:
        needs = gpus.describe_driver(max(image.cuda for image in usable - machine_code))
        message = f"serves {', '.join(compiled)} only with PTX, compiled at first use by {needs}"
        yield finding(message, compiled, "note")


def _serves(images: set[GpuImage], promise: str) -> bool:
    """Machine code promises one GPU. PTX promises every GPU that it would run on."""
    wanted = [gpus.number(promise)]
    if _is_ptx(promise) or promise.endswith("f"):
        wanted += [gpu for gpu in (*gpus.KNOWN_GPUS, gpus.FUTURE_GPU) if gpus.runs_on(promise, gpu)]
    return all(any(gpus.runs_on(image.arch, gpu) for image in images) for gpu in wanted)


def _is_ptx(arch: str) -> bool:
    return arch.startswith("compute_")


def _fix(scene: Scene, archs: Sequence[str]) -> str:
    names = [arch.partition("_")[2] for arch in archs]
    if scene.target.packager == "spack":
        return f"Pass `cuda_arch={','.join(dict.fromkeys(names))}` on to the build, in package.py."
    pairs = list(zip(names, archs, strict=True))
    cmake = ";".join(f"{name}-{'virtual' if _is_ptx(arch) else 'real'}" for name, arch in pairs)
    nvcc = " ".join(f"-gencode arch=compute_{name},code={arch}" for name, arch in pairs)
    return f"Add `{cmake}` to CMAKE_CUDA_ARCHITECTURES, or `{nvcc}` to every nvcc command."
