"""What wheels promise, and fixes in the terms of pyproject.toml and pip."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from hetval.knowledge.manylinux import is_everywhere
from hetval.model.packager import Packager, Topic
from hetval.model.report import Finding

if TYPE_CHECKING:
    from hetval.ecosystems.wheel.archive import Wheel
    from hetval.ecosystems.wheel.targets import Order
    from hetval.model.scene import Scene

_DECLARE = 'In pyproject.toml, add "$package" to `dependencies`.'
_PHRASES: Mapping[Topic, str] = {
    "claim": "$package's tag $build",
    "declare": _DECLARE,
    "depend": _DECLARE,
    "glibc-floor": "Build it in the manylinux image of the oldest glibc that you support.",
    "optional": "In pyproject.toml, list the wheels that have them under "
    "`[project.optional-dependencies]`, or under `dependencies` if every user needs them.",
    "raise-bound": 'In pyproject.toml, raise the lower bound of "$package".',
}
_FOR_USERS: Mapping[Topic, str] = {
    **_PHRASES,
    "declare": f"Keep $package installed. Its own packager can mend this: i{_DECLARE[1:]}",
    "optional": "Nothing, unless you use it. Then install the wheels that have them.",
    "install": "Run `pip install $spec`.",
    "swap": "Run `pip uninstall $old`, then `pip install --force-reinstall --no-deps $spec`.",
    "update": "Get releases that belong together: run `pip install --upgrade $names`.",
}


class WheelPackager(Packager):
    """Of a wheel that was installed by `order` to be judged; or else, of an environment's."""

    name, title = "wheel", "PyPI"
    owns_files = for_python = True

    def __init__(self, order: Order | None = None, beside: Sequence[Wheel] = ()):
        self.order, self.beside = order, beside
        self.phrases = _PHRASES if order else _FOR_USERS
        # A `linux_x86_64` wheel is for the machine that built it.
        tags = order.tags if order else ()
        self.self_contained = any(not tag.platform.startswith("linux_") for tag in tags)

    def system_has(self, library: str) -> bool:
        return not self.order or is_everywhere(library)

    def advise(self, scene: Scene, finding: Finding) -> Finding:
        from hetval.ecosystems.wheel.advice import advised

        return advised(self, scene, finding)


INSTALLED = WheelPackager()
