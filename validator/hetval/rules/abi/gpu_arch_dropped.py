"""A GPU that ran the old release can't run the new one."""

from collections.abc import Iterator

from hetval.analysis.abi.pairing import pair_by_name
from hetval.knowledge import gpus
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
    "with the other is not reported.",
    "Put the architecture back in CMAKE_CUDA_ARCHITECTURES or cuda_arch, or keep a variant that "
    "is built with a toolkit that still supports it, or release under a new major version.",
)


def dropped_gpus(old: Snapshot, new: Snapshot) -> Iterator[Finding]:
    """A finding for each old binary that served more GPUs."""
    pairs = pair_by_name(old.gpu_code, new.gpu_code, lambda code: (code.path, code.path))
    # Kernels that left their binary may have moved to any other.
    anywhere = gpus.names_of(gpus.arch_named(name) for code in new.gpu_code for name in code.archs)
    for before, after in pairs:
        if before and (finding := _finding(before, after or GpuCode(before.path, anywhere))):
            yield finding


def _finding(old: GpuCode, new: GpuCode) -> Finding | None:
    was, now = ([*map(gpus.arch_named, code.archs)] for code in (old, new))
    evidence = [f"old: {' '.join(old.archs)}", f"new: {' '.join(new.archs) or 'no GPU code'}"]
    if lost := gpus.lost_gpus(was, now):
        message = f"It no longer runs on {', '.join(lost)}."
        fix = f"Build for {lost[0]} again, or release under a new major version."
        return GPU_ARCH_DROPPED.finding(new.path, message, evidence=evidence, fix=fix)
    if any(map(gpus.runs_on_future_gpus, was)) and not any(map(gpus.runs_on_future_gpus, now)):
        return GPU_ARCH_DROPPED.finding(
            new.path,
            "It lost its PTX, so GPUs newer than its machine code won't run it.",
            evidence=evidence,
            fix="Add PTX for the newest architecture: leave out its -real suffix.",
            severity="warning",
        )
    return None
