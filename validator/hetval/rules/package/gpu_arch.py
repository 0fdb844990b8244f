"""`gpu-arch`: a promised GPU can't run the package's kernels."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from hetval.analysis.admitted_gpus import FUTURE, Admitted
from hetval.analysis.excuses.chooses_gpu import CHOOSES_GPU, reason_to_choose
from hetval.groups import distinct, group
from hetval.knowledge import amd, gpus, nvidia
from hetval.model.binary import Binary
from hetval.model.gpu import Arch, Fatbin, GpuImage
from hetval.model.report import Finding, Severity, Unchecked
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
    "by its own code: one file's PTX does not serve another's kernels. A conda package that "
    "bounds `__cuda_arch`, or depends on `cuda-arch`, promises the GPUs that it admits and no "
    "others. A GPU that only the compiler's activation lists is a warning. AMD's code serves one "
    "processor, or the family of a generic target, and only with the `xnack` and `sramecc` "
    "settings that it names. Lacking a setting that the promise leaves open is a warning, or for "
    "`xnack+` a note. With `--on`, the machine's GPUs count too, also for what the target loads; "
    "a machine without any is a warning.",
    "Add the architecture to `CMAKE_CUDA_ARCHITECTURES`, `-gencode` or `cuda_arch` for every "
    "CUDA source file (for HIP, `CMAKE_HIP_ARCHITECTURES`, `--offload-arch` or `amdgpu_target`), "
    "or stop promising it.",
)


def check(scene: Scene) -> Iterator[Fault | Unchecked]:
    """Hold each binary's GPU code against the promised architectures and the admitted GPUs."""
    claims = scene.target.claims
    holders = [binary for binary in scene.binaries if scene.fatbins(binary)]
    if not holders and claims.gpu_archs:
        why = f"no binary holds a {gpus.language_of(claims.gpu_archs[0])} kernel"
        yield Unchecked(scene.target.label, "GPU architectures", why)
    anywhere = {vendor for binary in holders for vendor in _vendors(scene, binary)}
    for package, binaries in group(holders, scene.owner).items():
        admitted = Admitted.by(package.depends, package.constrains) if package else Admitted(())
        promised = distinct(admitted.narrowed(claims.gpu_archs))
        for binary in binaries:
            # A vendor's GPUs are left to the binaries that have code for it, if any has.
            for vendor in sorted({arch.vendor for arch in promised}):
                if vendor in _vendors(scene, binary) or vendor not in anywhere:
                    yield from _promised(scene, binary, [a for a in promised if a.vendor == vendor])
        cuda = (binary for binary in binaries if FUTURE.vendor in _vendors(scene, binary))
        codes = {
            b: [x.arch for x in _usable(scene, b) if x.arch.vendor == FUTURE.vendor] for b in cuda
        }
        if admitted.specs:
            yield from _admitted(scene, codes, admitted, promised)
        elif not promised:
            yield from _by_default(scene, codes)


def _promised(scene: Scene, binary: Binary, promised: Sequence[Arch]) -> Iterator[Fault]:
    units = [u for u in scene.fatbins(binary) if u.images[0].arch.vendor == promised[0].vendor]
    usable = _usable(scene, binary)
    flags = frozenset(frozenset(unit.images) for unit in units)  # built alike: one cause
    for message, archs, severity, partly in _gaps(promised, usable, units):
        item = _finding(scene, binary, message, archs, severity)
        why = reason_to_choose(binary, units, archs) if partly else ""
        excused = CHOOSES_GPU.grant(item.subject, GPU_ARCH.name, why) if why else None
        if why:
            item = replace(item, message=f"{message}, which is safe only if it avoids them there")
        yield Fault(item, flags, excused, "the same in {}")


def _admitted(
    scene: Scene, codes: Mapping[Binary, list[Arch]], admitted: Admitted, promised: Sequence[Arch]
) -> Iterator[Fault]:
    """A package may keep one binary for each GPU, so it fails only where none of them runs."""
    anywhere = distinct(*codes.values())
    judged = distinct(*map(gpus.promised_by, promised))
    wanted = [gpu for gpu in admitted.demanded(anywhere) if gpu not in judged]
    for binary, own in codes.items():
        lacking = [gpu for gpu in wanted if not gpus.serves(own, gpu)]
        severity: Severity = "warning"
        what, archs = f"no code for {_listed(lacking)}", lacking
        if not all(gpus.serves(anywhere, gpu) for gpu in lacking):
            severity = "error"
        elif not lacking and own and admitted.has(FUTURE) and FUTURE not in judged:
            newest = nvidia.arch(max(code.number for code in own), ptx=True)
            what, archs = "no PTX for later GPUs", [newest] * (not gpus.serves(own, FUTURE))
        if archs:
            item = _finding(scene, binary, f"has {what}, which {admitted} admits", archs, severity)
            yield scene.fault(binary, replace(item, fix=f"{item.fix} Or admit fewer GPUs."))


def _by_default(scene: Scene, codes: Mapping[Binary, list[Arch]]) -> Iterator[Fault]:
    for binary, own in codes.items():
        if lacking := [a for a in scene.target.claims.default_gpu_archs if not gpus.serves(own, a)]:
            message = f"has no code for {_listed(lacking)}, which the compiler's activation lists"
            yield scene.fault(binary, _finding(scene, binary, message, lacking, "warning"))


def _finding(
    scene: Scene, binary: Binary, message: str, lacking: Sequence[Arch], severity: Severity
) -> Finding:
    images = _images(scene, binary)
    evidence = [f"it holds {', '.join(gpus.names_of(image.arch for image in images))}"]
    too_new = sorted(images - _usable(scene, binary))
    evidence += [f"{x.arch} needs {nvidia.describe_driver(x.cuda)}" for x in too_new]
    fix = adding(scene, lacking)
    return GPU_ARCH.finding(
        scene.subject(binary), message, evidence=evidence, fix=fix, severity=severity
    )


def _images(scene: Scene, binary: Binary) -> set[GpuImage]:
    return {image for unit in scene.fatbins(binary) for image in unit.images}


def _vendors(scene: Scene, binary: Binary) -> set[str]:
    return {unit.images[0].arch.vendor for unit in scene.fatbins(binary)}


def _usable(scene: Scene, binary: Binary) -> set[GpuImage]:
    """All but the PTX that no driver for the claimed CUDA, `12.9` or `12`, can compile."""
    driver = tuple(map(int, re.findall(r"\d+", scene.target.claims.cuda or "")[:2]))
    return {
        image
        for image in _images(scene, binary)
        if not image.arch.portable or image.cuda[: len(driver)] <= driver
    }


def _gaps(
    promised: Sequence[Arch], usable: set[GpuImage], units: Sequence[Fatbin]
) -> Iterator[tuple[str, list[Arch], Severity, bool]]:
    """What is lacking, for which GPUs, how bad it is, and whether only some files lack it."""
    is_amd = promised[0].vendor == amd.AMD.name
    if (missing := _unserved(promised, usable)) and is_amd:
        yield f"has no code for {_listed(missing)}", missing, "error", False
    elif missing:
        what = ", ".join(f"{a} (PTX for later GPUs)" if a.portable else a.name for a in missing)
        yield f"has neither machine code nor usable PTX for {what}", missing, "error", False

    served = [arch for arch in promised if arch not in missing]
    gaps = [_unserved(served, usable.intersection(unit.images)) for unit in units]
    if partly := sorted(distinct(*gaps)):
        count = (
            f"{sum(map(bool, gaps))} of its {len(units)} {gpus.language_of(partly[0])} source files"
        )
        yield f"has no code for {_listed(partly)} in {count}", partly, "error", True

    whole = [arch for arch in served if not arch.portable and arch not in partly]
    wanted = distinct(*map(gpus.promised_by, whole))
    builds = {frozenset(image.arch for image in unit.images) for unit in units} if is_amd else ()
    if modes := sorted(
        {m for own in builds for gpu in wanted for m in gpus.unserved_modes(own, gpu)}
    ):
        rare = all("xnack+" in mode.name for mode in modes)  # it is off unless HSA_XNACK is set
        message = f"has no code for a GPU that is set to {_listed(modes)}"
        yield message, modes, "note" if rare else "warning", False

    ptx = {image for image in usable if image.arch.portable}
    if late := _unserved(whole, usable - ptx):
        driver = nvidia.describe_driver(max(image.cuda for image in ptx))
        code, needs = ("SPIR-V", "the HIP runtime") if is_amd else ("PTX", driver)
        message = f"serves {_listed(late)} only with {code}, compiled at first use by {needs}"
        yield message, late, "note", False


def _unserved(promised: Sequence[Arch], images: set[GpuImage]) -> list[Arch]:
    return [arch for arch in promised if not gpus.serves([image.arch for image in images], arch)]


def _listed(archs: Sequence[Arch]) -> str:
    return ", ".join(map(str, archs))


def adding(scene: Scene, archs: Sequence[Arch]) -> str:
    """The fix that adds code for these."""
    if archs[0].vendor == amd.AMD.name:
        names = gpus.names_of(archs)
        hipcc = " ".join(f"--offload-arch={name}" for name in names)
        return scene.target.packager.say(
            "add-gfx", targets=",".join(names), cmake=";".join(names), hipcc=hipcc
        )
    pairs = [(nvidia.target_of(arch), arch) for arch in archs]
    return scene.target.packager.say(
        "add-architectures",
        targets=",".join(distinct(name for name, _ in pairs)),
        cmake=";".join(f"{name}-{'virtual' if arch.portable else 'real'}" for name, arch in pairs),
        nvcc=" ".join(f"-gencode arch=compute_{name},code={arch}" for name, arch in pairs),
    )
