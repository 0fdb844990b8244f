"""The rules for a package or an environment. Each module here with a `check(scene)` is run."""

import importlib
import pkgutil
from collections.abc import Iterator

from hetval.model.rule import Result
from hetval.model.scene import Scene


def check_scene(scene: Scene) -> Iterator[Result]:
    """What every rule has to say."""
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        check = getattr(importlib.import_module(module.name), "check", None)
        if check:
            yield from check(scene)
    if scene.target.machines:
        from hetval.rules.machine import check_machines  # late: most checks name no machine

        yield from check_machines(scene)
