"""Which machines a target is held against."""

from collections.abc import Sequence
from dataclasses import replace

from hetval.machines.write import to_data
from hetval.model.machine import Machine
from hetval.model.report import Report, Unchecked
from hetval.model.scene import Scene
from hetval.rules.machine.processor import fits


def with_promised(scene: Scene, promised: Sequence[Machine]) -> tuple[Scene, Report]:
    """The scene without the promised machines that are another build's, and a row for each other.

    A promise of an x86 and an Arm partition is kept by one build for each.
    """
    others = [machine.name for machine in promised if not fits(scene, machine)]
    others = others if len(others) < len(promised) else []
    held = tuple(machine for machine in scene.target.machines if machine.name not in others)
    why = "it is left to the build for its processor"
    gaps = tuple(Unchecked(name, "the machine", why) for name in others)
    scene = _against(scene, held) if others else scene
    return scene, Report(unchecked=gaps, machines=tuple(map(to_data, held)))


def _against(scene: Scene, machines: tuple[Machine, ...]) -> Scene:
    aside = scene.aside and _against(scene.aside, machines)
    return replace(scene, target=replace(scene.target, machines=machines), aside=aside)
