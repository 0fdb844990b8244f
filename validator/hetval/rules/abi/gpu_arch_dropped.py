"""A GPU that ran the old release can't run the new one."""

from collections.abc import Iterator

from hetval.analysis.abi.pairing import pair_by_name
from hetval.analysis.admitted_gpus import FUTURE, Admitted
from hetval.knowledge import amd, gpus
from hetval.model.abi import GpuCode, Snapshot
from hetval.model.report import Finding
from hetval.model.rule import Rule

GPU_ARCH_DROPPED = Rule(
    "gpu-arch-dropped",
    "release",
    "A GPU that ran the old release can't run the new one",
    "The new release has neither machine code nor usable PTX for a GPU that the old one served, "
    "so there every kernel launch fails with 'no kernel image is available'. Machine code also "
    "runs on later GPUs of its major architecture, and PTX on any later GPU, so replacing one "
    "with the other is not reported. A GPU that the new package shuts out by depending on "
    "`__cuda_arch` or `cuda-arch` is a note. AMD's code serves one processor, or the family of a "
    "generic target, and losing one `xnack` or `sramecc` setting counts.",
    "Put the architecture back in CMAKE_CUDA_ARCHITECTURES, CMAKE_HIP_ARCHITECTURES, cuda_arch or "
    "amdgpu_target, or keep a variant that "
    "is built with a toolkit that still supports it, or release under a new major version.",
)


def dropped_gpus(old: Snapshot, new: Snapshot) -> Iterator[Finding]:
    """A finding for each old binary that served more GPUs."""
    pairs = pair_by_name(old.gpu_code, new.gpu_code, lambda code: (code.path, code.path))
    # Kernels that left their binary may have moved to any other.
    anywhere = gpus.names_of(gpus.arch_named(name) for code in new.gpu_code for name in code.archs)
    admitted = Admitted.by(new.depends)
    for before, after in pairs:
        if before and (item := _finding(before, after or GpuCode(before.path, anywhere), admitted)):
            yield item


def _finding(old: GpuCode, new: GpuCode, admitted: Admitted) -> Finding | None:
    was, now = ([*map(gpus.arch_named, code.archs)] for code in (old, new))
    evidence = [f"old: {' '.join(old.archs)}", f"new: {' '.join(new.archs) or 'no GPU code'}"]
    gone = gpus.lost_gpus(was, now)
    if lost := [name for name in gone if admitted.has(gpus.arch_named(name))]:
        message = f"It no longer runs on {', '.join(lost)}."
        fix = f"Build for {lost[0]} again, or release under a new major version."
        return GPU_ARCH_DROPPED.finding(new.path, message, evidence=evidence, fix=fix)
    had_ptx, has_ptx = (any(map(gpus.runs_on_future_gpus, codes)) for codes in (was, now))
    if had_ptx and not has_ptx and admitted.has(FUTURE):
        what, fix = "PTX", "Add PTX for the newest architecture: leave out its -real suffix."
        if amd.SPIRV in was:
            what, fix = "SPIR-V", f"Build for {amd.SPIRV} again."
        return GPU_ARCH_DROPPED.finding(
            new.path,
            f"It lost its {what}, so GPUs newer than its machine code won't run it.",
            evidence=evidence,
            fix=fix,
            severity="warning",
        )
    if gone:
        return GPU_ARCH_DROPPED.finding(
            new.path,
            f"It no longer runs on {', '.join(gone)}, which {admitted} shuts out.",
            evidence=evidence,
            fix="Nothing, if those users may stay with the old release.",
            severity="note",
        )
    return None
