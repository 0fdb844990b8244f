"""What of a target has to run on a machine, and what it takes from that machine."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

from hetval.analysis.excuses.optional_plugin import OPTIONAL_PLUGIN, may_lack
from hetval.analysis.loading import roles
from hetval.analysis.loading.plugins import Plugins
from hetval.groups import reachable
from hetval.knowledge import system
from hetval.model.binary import Binary
from hetval.model.report import Excused, Finding
from hetval.model.scene import Link, Scene

Answer = TypeVar("Answer")
_RUNTIMES = {"nvidia": "libcudart.so", "amd": "libamdhip64.so"}


class Running:
    """One scene, as it is for any machine."""

    def __init__(self, scene: Scene):
        self.scene = scene
        self.plugins = Plugins(scene)
        self.links: dict[Binary, Sequence[Link]] = {p.root: p.direct for p in scene.processes}
        self._answers: dict[object, Any] = {}

    def once(self, question: Callable[[Scene], Answer]) -> Answer:
        """The answer to a question about the whole scene, which is asked only the first time."""
        if question not in self._answers:
            self._answers[question] = question(self.scene)
        answer: Answer = self._answers[question]
        return answer

    @cached_property
    def blamed(self) -> Mapping[Binary, list[Binary]]:
        """Each binary of the target, with itself and the dependencies that it answers for.

        One that several load goes to a program or a public library, if any of them is one.
        """
        blamed = {binary: [binary] for binary in self.scene.binaries}
        for process in sorted(self.scene.processes, key=lambda p: self._is_plugin(p.root)):
            if all(binary in self.links for binary in process.loaded):
                continue
            for binary in self._brought(process.root, process.links_of):
                if binary not in self.links:
                    self.links[binary] = process.links_of[binary]
                    blamed[process.root].append(binary)
        return blamed

    def is_machines(self, link: Link) -> bool:
        """Whether each machine has its own copy of this library, or lacks one."""
        if not link.found or link.found in self.scene.own:
            return link.system
        return system.is_system_path(link.path)

    def from_machine(self, binary: Binary) -> Iterator[Link]:
        """The links of one of `blamed` that end in the machine's libraries."""
        return filter(self.is_machines, self.links.get(binary, ()))

    def named(self, binary: Binary, root: Binary) -> str:
        """How a line of evidence about `root` starts."""
        owner = self.scene.owner(binary)
        whose = f" of {owner.name} {owner.version}" if owner else ""
        return "it" if binary is root else f"it loads {self.scene.subject(binary)}{whose}, which"

    def if_dependency(self, binary: Binary, root: Binary) -> str:
        """A sentence to follow a fix, where it is not the target's own build that must change."""
        return "" if binary is root else " That is for the dependency, or use another build of it."

    def if_optional(
        self, root: Binary, finding: Finding, vendor: str, has_gpu: bool
    ) -> Excused | None:
        """A GPU's plugin is opened where that GPU is: there its package must call it optional."""
        basis = may_lack(self.plugins, root, _RUNTIMES[vendor])
        if not basis or (has_gpu and basis != "proof"):
            return None
        return OPTIONAL_PLUGIN.grant(finding.subject, finding.rule, "it is opened on demand")

    def _is_plugin(self, root: Binary) -> bool:
        return root.kind == "library" and roles.is_private(root, self.scene.target)

    def _brought(self, root: Binary, links_of: Mapping[Binary, Sequence[Link]]) -> list[Binary]:
        def following(binary: Binary) -> Iterator[Binary]:
            return (x.found for x in links_of[binary] if x.found and not self.is_machines(x))

        return reachable([root], following)
