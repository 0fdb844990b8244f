"""Find the Python packages that would bring two rivals into one interpreter."""

import functools
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from hetval.analysis.loading.mixes import Rivals
from hetval.analysis.loading.roles import is_python_extension
from hetval.analysis.python.uses import Uses
from hetval.groups import distinct, group
from hetval.model.report import Finding, Severity
from hetval.model.rule import Fault
from hetval.model.scene import Process, Scene
from hetval.model.target import Package


def across_packages(
    scene: Scene,
    rivals_in: Callable[[Process], Rivals],
    describe: Callable[[Process, Rivals], Finding | None],
    if_imported: Callable[[Rivals], Severity | None] = lambda rivals: "error",
) -> Iterator[Fault]:
    """One for each set of rivals. It is a risk, unless importing one package is sure to load both.

    `if_imported` says how grave that is.
    """
    if not scene.target.packager.for_python:
        return iter(())
    ours, theirs = (
        _by_package(scene, some, rivals_in) for some in (scene.processes, scene.neighbours())
    )
    uses, found = Uses(scene), dict[frozenset[str], Finding]()
    importers = functools.cache(functools.partial(_importers, scene, uses))
    for one, other in _unlike([*ours, *theirs], lambda process: frozenset(rivals_in(process))):
        rivals = {**rivals_in(one), **rivals_in(other)}
        known = found.get(frozenset(rivals))
        if known and known.severity == "error":
            continue
        severity = if_imported(rivals)
        shared = (
            (wheel for wheel in importers(one) if wheel in importers(other)) if severity else ()
        )
        importer = next(iter(shared), None)
        if not importer and (known or not severity or one not in ours):
            continue
        both = Process(one.root, distinct(one.loaded, other.loaded), (*one.links, *other.links))
        if item := describe(both, rivals):
            names = " and ".join(owner.name for p in (one, other) if (owner := scene.owner(p.root)))
            when = (
                f"by {names} when {importer.name} is imported"
                if importer
                else f"if one program imports {names}"
            )
            found[frozenset(rivals)] = replace(
                item,
                subject=importer.name if importer and one not in ours else item.subject,
                message=f"{item.message} {when}",
                severity=item.severity if importer and severity == "error" else "warning",
            )
    return map(Fault, found.values())


def _by_package(
    scene: Scene, processes: Iterable[Process], rivals_in: Callable[[Process], Rivals]
) -> list[Process]:
    """One for each package whose working libraries all have the same; an extension if it can be."""
    having = (p for p in processes if p.root.kind == "library" and not p.missing and rivals_in(p))
    chosen = []
    for owner, same in group(having, lambda process: scene.owner(process.root)).items():
        if owner and len({kind for process in same for kind in rivals_in(process)}) == 1:
            best = max(same, key=lambda process: is_python_extension(process.root))
            chosen += [best] if owner.site or is_python_extension(best.root) else []
    return sorted(chosen, key=lambda process: not is_python_extension(process.root))


def _unlike(
    processes: Sequence[Process], kind_of: Callable[[Process], Hashable]
) -> Iterator[tuple[Process, Process]]:
    """Each with every later one of another kind."""
    places = group(range(len(processes)), lambda at: kind_of(processes[at]))
    for at, one in enumerate(processes):
        own = kind_of(one)
        later = (same[bisect_right(same, at) :] for kind, same in places.items() if kind != own)
        yield from ((one, processes[other]) for other in sorted(chain(*later)))


def _importers(scene: Scene, uses: Uses, process: Process) -> list[Package]:
    """The wheels of the target that can't be imported without loading it."""
    wheels = [scene.target.package] if scene.target.package else scene.target.packages
    return [wheel for wheel in wheels if wheel.site and uses.is_loaded_with(wheel, process.root)]
