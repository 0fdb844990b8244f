"""A newer libcuda is shipped for machines with an older driver."""

from collections.abc import Mapping

from hetval.groups import distinct
from hetval.knowledge.cuda_drivers import release_of_libcuda
from hetval.model.binary import Binary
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


def libcudas(scene: Scene) -> dict[Binary, Release]:
    """Those here, with the release that each offers. Its file is named for its driver."""
    loaded = (binary for process in scene.processes for binary in process.loaded)
    every = distinct(scene.binaries, scene.surroundings(), loaded)
    return {one: offered for one in every if (offered := release_of_libcuda(one.path.name))}


def through_compat(
    scene: Scene, offers: Mapping[Binary, Release], finding: Finding, needed: Release
) -> Excused | None:
    """If one of the `libcudas` offers that release."""
    for binary, offered in offers.items():
        if offered >= needed:
            why = f"{scene.subject(binary)} may stand in for the driver's libcuda"
            return FORWARD_COMPATIBLE.grant(finding.subject, finding.rule, why)
    return None
