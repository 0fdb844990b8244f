"""Judge a target by every package rule."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

from hetval.facts.scene import gather
from hetval.knowledge.gpus import sort_archs
from hetval.model.report import Examined, Report, Unchecked
from hetval.model.scene import Scene
from hetval.model.target import Target
from hetval.policy import Policy
from hetval.rules.package import check_scene

_SUPPLIED = "(the user's system)"


def check_target(
    target: Target, policy: Policy | None = None, *, may_be_empty: bool = False
) -> Report:
    """The findings for a target. The caller applies the policy's waivers.

    A target without binaries is `incomplete`, unless it `may_be_empty`, as a package of headers.
    """
    with _without_collecting():
        scene = gather(target, policy.exports if policy else {})
        report = Report.of(check_scene(scene))
    if not (scene.binaries or scene.dormant or scene.damaged):
        why = "it holds no ELF or Mach-O binary and no static archive"
        report += Report.of([Unchecked(target.label, "everything", why, not may_be_empty)])
    files = len({binary.path for binary in scene.binaries})
    return report + Report(binaries=files, examined=_examined(scene))


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Millions of small records are made and all kept: looking for garbage among them is waste."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _examined(scene: Scene) -> tuple[Examined, ...]:
    links = {process.root: process.direct for process in scene.processes}
    examined = {}
    for binary in scene.binaries:
        loads = {
            link.name: scene.subject(link.found)
            if link.found
            else None
            if link.missing
            else _SUPPLIED
            for link in links.get(binary, ())
        }
        archs = (image.arch for unit in scene.fatbins(binary) for image in unit.images)
        examined[binary.path] = Examined(scene.subject(binary), loads, sort_archs(archs))
    return tuple(examined.values())
