"""Find the processes that hold two things of which there may be only one."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import replace

from hetval.groups import group
from hetval.model.report import Finding
from hetval.model.rule import Fault
from hetval.model.scene import Link, Process, Scene

Rivals = Mapping[str, Link]  # for each kind, the first link that brings it in


def by_kind(kind_of: Callable[[Link], str | None]) -> Callable[[Process], Rivals]:
    """A search for the links that are of some kind. It asks once about each library."""
    kinds: dict[Hashable, str | None] = {}

    def rivals_in(process: Process) -> Rivals:
        rivals: dict[str, Link] = {}
        for link in process.first_links:
            key = (link.name, link.found)
            if key not in kinds:
                kinds[key] = kind_of(link)
            if kind := kinds[key]:
                rivals.setdefault(kind, link)
        return rivals

    return rivals_in


def mixes(
    scene: Scene,
    rivals_in: Callable[[Process], Rivals],
    describe: Callable[[Process, Rivals], Finding | None],
) -> Iterator[Fault]:
    """One cause for each set of rivals and severity, told of the smallest process that has it."""
    mixed = ((p, rivals) for p in scene.processes if len(rivals := rivals_in(p)) > 1)
    seen = ((p, rivals, finding) for p, rivals in mixed if (finding := describe(p, rivals)))
    causes = group(seen, lambda x: (scene.owner(x[0].root), frozenset(x[1]), x[2].severity))
    for cause, same in causes.items():
        same.sort(key=lambda item: len(item[0].loaded))
        for process, _, _ in same:
            yield Fault(replace(same[0][2], subject=scene.subject(process.root)), cause)


def file_of(link: Link) -> str:
    """The name of the library that a link leads to."""
    return link.found.name if link.found else link.name.rpartition("/")[2]


def who_needs(scene: Scene, links: Iterable[Link]) -> list[str]:
    """Evidence: how each rival gets into the process."""
    return [f"{scene.subject(link.needer)} needs {link.name}" for link in links]
