"""Find the Python packages that would bring two rivals into one interpreter."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import product

from hetval.analysis.loading.mixes import Rivals
from hetval.analysis.loading.roles import is_python_extension
from hetval.analysis.loading.specs import spec_name
from hetval.analysis.python.uses import Uses
from hetval.groups import distinct, group
from hetval.model.report import Finding, Severity
from hetval.model.rule import Fault
from hetval.model.scene import Process, Scene


def across_packages(
    scene: Scene,
    rivals_in: Callable[[Process], Rivals],
    describe: Callable[[Process, Rivals], Finding | None],
    if_imported: Callable[[Rivals], Severity | None] = lambda rivals: "error",
) -> Iterator[Fault]:
    """One for each set of rivals. It is a risk, unless importing one package is sure to load both.

    `if_imported` says how grave that is.
    """
    ours = (
        _by_package(scene, scene.processes, rivals_in) if scene.target.packager.for_python else []
    )
    theirs = _by_package(scene, scene.neighbours(), rivals_in) if ours else []
    uses, found = Uses(scene), dict[frozenset[str], Finding]()
    for one, other in product(ours, [*ours, *theirs]):
        rivals = {**rivals_in(one), **rivals_in(other)}
        if len(rivals) < 2 or not (severity := if_imported(rivals)):
            continue
        known = found.get(frozenset(rivals))
        is_sure = severity == "error" and _is_sure(scene, uses, one, other)
        if known and (known.severity == "error" or not is_sure):
            continue
        both = Process(one.root, distinct(one.loaded, other.loaded), (*one.links, *other.links))
        if item := describe(both, rivals):
            names = " and ".join(owner.name for p in (one, other) if (owner := scene.owner(p.root)))
            message = f"{item.message}, {'as' if is_sure else 'if'} one program imports {names}"
            found[frozenset(rivals)] = replace(
                item, message=message, severity=item.severity if is_sure else "warning"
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


def _is_sure(scene: Scene, uses: Uses, one: Process, other: Process) -> bool:
    ours, theirs = (scene.owner(process.root) for process in (one, other))
    if not (ours and theirs and theirs.name in map(spec_name, ours.depends)):
        return False
    files = (one.root, other.root)
    return uses.imports_at_start(*files) and all(
        uses.is_imported_at_start(b) or uses.is_opened_at_start(b) for b in files
    )
