"""`cpu-baseline`, against a machine's processor."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING

from hetval.analysis.loading.running import Running
from hetval.knowledge import x86
from hetval.model.machine import Machine
from hetval.model.rule import Result
from hetval.model.scene import Scene
from hetval.rules.package.cpu_baseline import result, sampled

if TYPE_CHECKING:
    from hetval.analysis.cpu.judge import Judge


def check(running: Running, machine: Machine) -> Iterator[Result]:
    """Hold each binary, and the libraries that it brings, against the machine's features."""
    if not (sets := lacking(machine)):
        return
    scene, judge = running.scene, _judge(running.scene)
    for root, binaries in running.blamed.items():
        for binary in binaries:
            if misfit := judge.misfit(binary, sets):
                more, who = running.if_dependency(binary, root), running.named(binary, root)
                yield result(scene, root, misfit, "the processor lacks", more, who)
    yield from sampled(judge)


def lacking(machine: Machine) -> frozenset[str]:
    """The sets that are judged, and that it is known not to have."""
    if machine.features is None or machine.processor not in (None, "x86_64"):
        return frozenset()
    return x86.lacking(machine.features)


@functools.lru_cache(maxsize=1)  # a scene's machines come in a row
def _judge(scene: Scene) -> "Judge":
    from hetval.analysis.cpu.judge import Judge  # late: it loads the decoder

    return Judge(scene, frozenset().union(*map(lacking, scene.target.machines)))
