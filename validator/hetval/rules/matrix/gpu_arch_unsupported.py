"""Architectures that a toolkit can't compile for."""

from collections.abc import Iterator, Sequence

from hetval.knowledge.nvidia import target_of
from hetval.knowledge.toolkits import Toolkit, toolkit
from hetval.model.gpu import Arch
from hetval.model.report import Finding, Place, Unchecked
from hetval.model.rule import Rule

GPU_ARCH_UNSUPPORTED = Rule(
    "gpu-arch-unsupported",
    "matrix",
    "This toolkit can't compile for a requested architecture",
    "Toolkits drop old GPUs and don't know later ones: CUDA 13 starts at sm_75, and sm_100 needs "
    "12.8. The list is read from a variant key, from the script's environment, or from the "
    "branches of the build script that the variant takes. A list that only a run would tell is "
    "unchecked. One that rests on the default of nvcc's activation gives a warning.",
    "Keep one list of architectures for each CUDA version, zipped with that version.",
)


def check_architectures(
    subject: str, cuda: str, archs: Sequence[Arch], place: Place
) -> Iterator[Finding | Unchecked]:
    """Judge the architectures, such as `sm_70` or `compute_90a`, that a variant asks for."""
    limits = toolkit(cuda)
    if limits is None or not archs:
        why = (
            f"the limits of CUDA {cuda} are unknown"
            if archs
            else "the recipe states no single list of them"
        )
        yield Unchecked(subject, "GPU architectures", why)
    elif refused := [arch for arch in archs if not _compiles(limits, arch)]:
        names = ", ".join(dict.fromkeys(f"sm_{target_of(arch)}" for arch in refused))
        yield GPU_ARCH_UNSUPPORTED.finding(
            subject,
            f"CUDA {cuda} can't compile for {names}",
            evidence=[f"CUDA {cuda} compiles for {', '.join(map(str, limits.archs))}"],
            fix=f"Take {names} out of the architectures for CUDA {cuda}.",
            place=place,
        )


def _compiles(limits: Toolkit, arch: Arch) -> bool:
    # `a` targets exist from Hopper on; `f` targets from Blackwell on, and came with sm_103.
    if arch.family and 103 not in limits.archs:
        return False
    return arch.number in limits.archs and arch.number >= {"a": 90, "f": 100}.get(arch.name[-1], 0)
