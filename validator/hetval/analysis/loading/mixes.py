"""Find the processes that hold two things of which there may be only one."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace

from hetval.model.report import Finding
from hetval.model.rule import Fault
from hetval.model.scene import Link, Process, Scene

Rivals = Mapping[str, Link]  # for each kind, the first link that brings it in


def mixes(
    scene: Scene,
    kind_of: Callable[[str, str], str | None],
    describe: Callable[[Process, Rivals], Finding],
) -> Iterator[Fault]:
    """One cause for each set of rivals, described by the smallest process that holds it.

    `kind_of` is given the name that is needed, and the name of the file that it leads to.
    """
    kinds: dict[Hashable, str | None] = {}
    groups: dict[Hashable, list[tuple[Process, Rivals]]] = {}
    for process in scene.processes:
        rivals: dict[str, Link] = {}
        for link in process.links:
            key = (link.name, link.found)
            if key not in kinds:
                kinds[key] = kind_of(link.name, link.found.name if link.found else link.name)
            if kind := kinds[key]:
                rivals.setdefault(kind, link)
        if len(rivals) > 1:
            groups.setdefault((scene.owner(process.root), frozenset(rivals)), []).append(
                (process, rivals)
            )
    for cause, same in groups.items():
        (process, found), *rest = sorted(same, key=lambda pair: len(pair[0].loaded))
        finding = describe(process, found)
        for other, _ in [(process, found), *rest]:
            yield Fault(replace(finding, subject=scene.subject(other.root)), cause)


def who_needs(scene: Scene, rivals: Rivals) -> list[str]:
    """Evidence: how each rival gets into the process."""
    return [f"{scene.subject(link.needer)} needs {link.name}" for link in rivals.values()]
