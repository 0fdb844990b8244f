"""`dangling-link`: a library's name leads nowhere."""

from collections.abc import Iterator

from hetval.analysis.loading.roles import is_private
from hetval.knowledge import system
from hetval.knowledge.providers import library_stem
from hetval.model.binary import Binary
from hetval.model.report import Severity
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Scene

DANGLING_LINK = Rule(
    "dangling-link",
    "package",
    "A symbolic link with a library's name leads nowhere, or its SONAME's link is absent",
    "Programs don't find the library by its SONAME, or the linker doesn't by `-l`. It is an error "
    "in a package that is installed with its dependencies, or where the library lies beside the "
    "link under another name. Elsewhere the file may come with another package, and it is a "
    "warning. Links to the GPU driver are not reported.",
    "Point the link at the file that is installed, or depend on the package that has it.",
)


def check(scene: Scene) -> Iterator[Fault]:
    """One finding for each library, however many of its names are lost."""
    for link, end in sorted(scene.dangling.items(), key=lambda pair: -len(pair[0].name)):
        stem, owner = library_stem(link.name), scene.owner(link)
        if system.is_driver(end.name) or (owner and owner.external):
            continue
        beside = [
            binary.path.name
            for binary in scene.binaries
            if binary.kind == "library" and binary.path.parent == link.parent
            if library_stem(binary.path.name) == stem
        ]
        is_whole = scene.target.package and not scene.target.unsolved
        severity: Severity = "error" if beside or is_whole else "warning"
        finding = DANGLING_LINK.finding(
            scene.subject(link),
            f"it is a link to {scene.subject(end)}, which is not there",
            evidence=[f"{name} lies beside it" for name in beside],
            fix=f"Point it at {beside[0]}." if len(beside) == 1 else DANGLING_LINK.remedy,
            severity=severity,
        )
        yield Fault(finding, end)
    yield from (_nameless(scene, b) for b in scene.nameless if not is_private(b, scene.target))


def _nameless(scene: Scene, library: Binary) -> Fault:
    """On a system, ldconfig would make the link. Nothing does in a package."""
    is_whole = scene.target.package and not scene.target.unsolved
    finding = DANGLING_LINK.finding(
        scene.subject(library),
        "no library beside it has its SONAME for a name, so programs that link it won't find it",
        evidence=[f"{library.path.name} has the SONAME {library.soname}"],
        fix="Install a symbolic link of that name.",
        severity="error" if is_whole else "warning",
    )
    return scene.fault(library, finding)
