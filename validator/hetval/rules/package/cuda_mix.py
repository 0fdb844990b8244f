"""`cuda-mix`: two CUDA majors, or two ROCm majors, in one process."""

from collections.abc import Callable, Iterator

from hetval.analysis.loading.mixes import Rivals, by_kind, file_of, mixes, who_needs
from hetval.analysis.python.mixes import across_packages
from hetval.knowledge.system import cuda_major, rocm_major
from hetval.model.packager import Topic
from hetval.model.report import Finding
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Process, Scene

CUDA_MIX = Rule(
    "cuda-mix",
    "package",
    "Libraries of two CUDA majors, or two ROCm majors, are loaded in one process",
    "Each runtime keeps its own kernels, errors and handles, and structures such as "
    "`cudaDeviceProp` differ between them. The process needs both toolkits and the newer one's "
    "driver. Only libraries whose SONAME follows CUDA's major count: cuFFT's, cuSOLVER's, "
    "cuSPARSE's and cuRAND's don't. Of ROCm's, the HIP runtime and hipRTC count.",
    "Build everything in the process with one major of CUDA or ROCm.",
)


def check(scene: Scene) -> Iterator[Fault]:
    """Compare the CUDA libraries of each process, and its ROCm libraries."""
    yield from _mixes(scene, "CUDA", cuda_major, "one-cuda")
    yield from _mixes(scene, "ROCm", rocm_major, "one-rocm")


def _mixes(
    scene: Scene, toolkit: str, major: Callable[[str], str | None], topic: Topic
) -> Iterator[Fault]:
    def describe(process: Process, rivals: Rivals) -> Finding:
        fix = f"Build everything in the process with one {toolkit} major."
        return CUDA_MIX.finding(
            scene.subject(process.root),
            f"libraries of {toolkit} {' and '.join(sorted(rivals, key=int))} are loaded together",
            evidence=who_needs(scene, rivals.values()),
            fix=fix + scene.target.packager.also(topic),
        )

    majors = by_kind(lambda link: major(file_of(link)) or major(link.name))
    yield from mixes(scene, majors, describe)
    yield from across_packages(scene, majors, describe)
