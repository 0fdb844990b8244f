"""A newer libcuda is shipped for machines with an older driver."""

from hetval.knowledge.cuda_drivers import release_of_libcuda
from hetval.model.machine import Release
from hetval.model.report import Excused, Finding
from hetval.model.rule import Excuse
from hetval.model.scene import Scene

FORWARD_COMPATIBLE = Excuse(
    "forward-compatible",
    "The driver is too old, but a new enough libcuda from NVIDIA's forward compatibility package "
    "is installed too. That helps only if programs find it first, on data-centre GPUs, and with "
    "the driver branches that NVIDIA lists for it. It remains a warning.",
)


def through_compat(scene: Scene, finding: Finding, needed: Release) -> Excused | None:
    """If a libcuda here offers that release. Its file is named for the driver that it is from."""
    loaded = (binary for process in scene.processes for binary in process.loaded)
    for binary in (*scene.binaries, *scene.surroundings(), *loaded):
        if (release_of_libcuda(binary.path.name) or ()) >= needed:
            why = f"{scene.subject(binary)} may stand in for the driver's libcuda"
            return FORWARD_COMPATIBLE.grant(finding.subject, finding.rule, why)
    return None
