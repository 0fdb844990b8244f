"""`pin-too-loose` for a dependency: its oldest admitted version lacks what the package uses."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from hetval.analysis.symbols.names import demangle
from hetval.model.binary import Binary
from hetval.model.report import Finding
from hetval.model.scene import Process, Scene
from hetval.rules.release.pin_too_loose import PIN_TOO_LOOSE

_LIBRARY, _VERSION, _SYMBOL = range(3)


class Need(NamedTuple):
    """Something that the loader must find for one of the package's files."""

    kind: int
    name: str
    user: str


def met_needs(scene: Scene) -> dict[Need, str]:
    """What the loader finds in this environment, and in which package; empty if in none."""
    met = {}
    for process in scene.processes:
        for kind, name, provider in _found(process):
            owner = scene.owner(provider)
            met[Need(kind, name, scene.subject(process.root))] = owner.name if owner else ""
    return met


def _found(process: Process) -> Iterator[tuple[int, str, Binary]]:
    root = process.root
    for link in process.direct:
        if link.found and link.name not in root.optional:
            yield _LIBRARY, link.name, link.found
            for version in link.found.versions_defined.intersection(
                root.versions_needed.get(link.name, ())
            ):
                yield _VERSION, f"{version} of {link.name}", link.found
    system = {link.name for link in process.direct if link.system}
    wanted = {s.name for s in root.imports if not s.weak and s.library not in system}
    for library in process.loaded[1:]:
        names = [name for name in wanted if name in library.export_names]
        wanted.difference_update(names)
        yield from ((_SYMBOL, name, library) for name in names)


def loose_bound(
    package: str, specs: Collection[str], oldest: str, lacking: Collection[Need], bound: str
) -> Finding:
    """`specs` admit `oldest`, a name and version, which doesn't give what is `lacking`."""
    # Where a library is absent, so are its symbols, which says nothing more.
    shown = [need for need in lacking if need.kind == _LIBRARY] or lacking
    return PIN_TOO_LOOSE.finding(
        package,
        f"`{', '.join(specs)}` admits {oldest}, which lacks what {package} uses.",
        evidence=[f"{need.user} needs {demangle(need.name)}" for need in sorted(shown)],
        names=(need.name for need in shown),
        fix=f"Add `{bound}` to `run:`, or build against the oldest version that you support.",
    )
