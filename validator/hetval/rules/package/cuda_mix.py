"""`cuda-mix`: two CUDA majors in one process."""

from collections.abc import Iterator

from hetval.analysis.loading.mixes import Rivals, by_kind, file_of, mixes, who_needs
from hetval.knowledge.system import cuda_major
from hetval.model.report import Finding
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Process, Scene

CUDA_MIX = Rule(
    "cuda-mix",
    "package",
    "Libraries of two CUDA majors are loaded in one process",
    "Each runtime keeps its own kernels, errors and handles, and structures such as "
    "`cudaDeviceProp` differ between them. The process needs both toolkits and the newer one's "
    "driver. Only libraries whose SONAME follows CUDA's major count: cuFFT's, cuSOLVER's, "
    "cuSPARSE's and cuRAND's don't.",
    "Build everything in the process with one CUDA major.",
)


def check(scene: Scene) -> Iterator[Fault]:
    """Compare the CUDA libraries of each process."""

    def describe(process: Process, rivals: Rivals) -> Finding:
        return CUDA_MIX.finding(
            scene.subject(process.root),
            f"libraries of CUDA {' and '.join(sorted(rivals, key=int))} are loaded together",
            evidence=who_needs(scene, rivals.values()),
            fix=CUDA_MIX.remedy + scene.target.packager.also("one-cuda"),
        )

    majors = by_kind(lambda link: cuda_major(file_of(link)) or cuda_major(link.name))
    return mixes(scene, majors, describe)
