"""Add to a failed load what the site has to do with it: LD_LIBRARY_PATH, modules and upgrades."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from hetval.analysis.excuses.search_path import SEARCH_PATH
from hetval.knowledge import mpi
from hetval.knowledge.providers import library_stem, provider_of_library
from hetval.model.rule import Fault, Result
from hetval.model.scene import Link, Process, Scene
from hetval.model.target import External
from hetval.rules.package.missing_library import MISSING_LIBRARY
from hetval.rules.package.version_floor import VERSION_FLOOR

_OPTION = "check with --ld-library-path"


def with_site(scene: Scene, results: Iterable[Result]) -> Iterator[Result]:
    """The same results. Only a library that comes with a module changes a severity."""
    for item in results:
        if isinstance(item, Fault) and (process := scene.by_subject.get(item.finding.subject)):
            if item.finding.rule == MISSING_LIBRARY.name:
                yield _missing(scene, process, item)
                continue
            if item.stops_loading or item.finding.rule == VERSION_FLOOR.name:
                yield _on_path(item, _moved(scene, process, scene.target.ignored_path))
                continue
        yield item


def _missing(scene: Scene, process: Process, fault: Fault) -> Fault:
    names = {part.name for part in fault.finding.parts}
    moved = _moved(scene, process, scene.target.ignored_path)
    fault = _on_path(fault, [link for link in moved if link.name in names])
    link = next((link for link in process.missing if link.name in names), None)
    if not link:
        return fault
    for package in scene.target.packages:
        if package.is_absent and any(package.build in folder for folder in link.tried):
            line = f"its dependency {package.spec} is not installed"
            return _saying(fault, [line], f"If that has it, install /{package.build[:7]} again.")
    externals = scene.target.externals
    suppliers = [external for external in externals if _supplies(scene, external, process, link)]
    if drifted := next((external for external in suppliers if external.has_drifted), None):
        line = f"the external {drifted.spec} is no longer what the spec recorded"
        return _saying(fault, [line], "Restore that external, or rebuild with the new one.")
    with_modules = [external for external in suppliers or externals if external.modules]
    if not with_modules:
        return fault
    lines = [f"{one.spec} comes with the module {', '.join(one.modules)}" for one in with_modules]
    modules = " ".join(name for external in with_modules for name in external.modules)
    fault = _saying(fault, lines, f"If users run `module load {modules}`, do so and {_OPTION}.")
    if fault.excused or not suppliers:
        return fault
    finding = fault.finding
    return fault._replace(excused=SEARCH_PATH.grant(finding.subject, finding.rule, *lines))


def _supplies(scene: Scene, external: External, process: Process, link: Link) -> bool:
    """By the library's name, by its place, or because the external itself needs it."""
    provider, family = provider_of_library(link.name), mpi.family_of_library(link.name)
    if (family and family == mpi.family_of_package(external.name)) or external.name in (
        library_stem(link.name).removeprefix("lib"),
        provider and provider.family,
    ):
        return True
    if not external.root or str(external.root) in ("/", "/usr"):
        return False
    folders = (f"{external.root}/lib", f"{external.root}/lib64")
    there = (other.name for other in _moved(scene, process, folders))
    return link.name in there or link.needer.path.is_relative_to(external.root)


def _moved(scene: Scene, process: Process, folders: tuple[str, ...]) -> list[Link]:
    """The links that would end elsewhere with these folders on LD_LIBRARY_PATH."""
    if not folders or process.root.format != "elf":
        return []
    before = {link.name: link.found for link in process.links}
    links = scene.load_with(process.root, folders).links
    found = (link for link in links if link.found and link.path.rpartition("/")[0] in folders)
    return [link for link in found if before.get(link.name, link.found) is not link.found]


def _on_path(fault: Fault, links: list[Link]) -> Fault:
    lines = [f"LD_LIBRARY_PATH, which was not searched, has {link.path}" for link in links]
    return (
        _saying(fault, lines, f"If users have this LD_LIBRARY_PATH, {_OPTION}.") if links else fault
    )


def _saying(fault: Fault, lines: list[str], advice: str) -> Fault:
    finding = fault.finding
    told = replace(
        finding, evidence=(*lines, *finding.evidence), fix=f"{advice} Otherwise: {finding.fix}"
    )
    return fault._replace(finding=told, cause=fault.cause and (fault.cause, advice))
