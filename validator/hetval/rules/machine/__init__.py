"""The rules that hold a target against a machine. Each module has a `check(running, machine)`."""

import importlib
import pkgutil
from collections.abc import Iterator
from dataclasses import replace

from hetval.analysis.loading.running import Running
from hetval.model.binary import CorruptBinaryError
from hetval.model.machine import Machine
from hetval.model.report import Unchecked
from hetval.model.rule import Fault, Result
from hetval.model.scene import Scene
from hetval.rules.machine import processor

_BUILT_SO = ("cpu-baseline", "driver-floor", "gpu-arch", "page-size", "version-floor")
_FOR_USERS = "Install a build that suits the machine, or make one. "


def check_machines(scene: Scene) -> Iterator[Result]:
    """What every rule has to say of each machine. Of another processor's, one thing is enough."""
    running = Running(scene)
    modules = [
        importlib.import_module(m.name) for m in pkgutil.iter_modules(__path__, f"{__name__}.")
    ]
    for machine in scene.target.machines:
        for module in modules if processor.fits(scene, machine) else [processor]:
            try:
                yield from (_on(scene, machine, item) for item in module.check(running, machine))
            except CorruptBinaryError as error:  # of a dependency, which nothing has read so far
                yield Unchecked(scene.subject(error.path), "its machines", str(error), True)


def _on(scene: Scene, machine: Machine, item: Result) -> Result:
    if not isinstance(item, Fault):
        return item
    finding = replace(item.finding, machines=(machine.name,))
    is_error = finding.severity == "error" and not item.excused
    if scene.target.is_environment and is_error and finding.rule in _BUILT_SO:
        finding = replace(finding, fix=_FOR_USERS + finding.fix)
    return item._replace(finding=finding)
