"""Which extension modules a Python package can do without, by its own import statements."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from hetval.analysis.loading.roles import is_python_extension
from hetval.analysis.python.startup import is_importable
from hetval.analysis.python.statements import SURE, Step, steps_of
from hetval.groups import group, reachable
from hetval.model.binary import Binary
from hetval.model.devfiles import PythonPackage
from hetval.model.rule import Excuse
from hetval.model.scene import Process, Scene

OPTIONAL_MODULE = Excuse(
    "optional-module",
    "A Python module lacks a library that is nowhere here, and its package does without it. An "
    "import under `except ImportError`, in a package with modules that work, is proof and leaves a "
    "note. It remains a warning if the package imports it only in a function or under a condition, "
    "or never, or has another build of it that works; and in a wheel, if `import` of its package "
    "doesn't reach it and an extra may bring the library.",
)

GUARDED = "its package is written to do without it"
_FALLS_BACK = "its package is written to do without it, and has no module that works"
_ON_DEMAND = "its package imports it only on demand"
_OTHER_BUILD = "its package has another build of it that works"
_UNUSED = "its package never imports it"


def spare_modules(scene: Scene) -> dict[Path, str]:
    """The binaries that lack a library, in a package that works without them, and why it does."""
    broken = (p for p in scene.processes if p.missing and p.root.kind == "library")
    packages = {p: package for p in broken if (package := scene.python_package(p.root.path))}
    spare: dict[Path, str] = {}
    working = _working_modules(scene) if packages else {}
    for folder, same in group(packages, lambda process: packages[process].folder).items():
        if folder / "__init__.py" in (package := packages[same[0]]).sources:
            spare.update(_spare(package, same, working.get(folder, [])))
    return spare


def _working_modules(scene: Scene) -> dict[Path, list[Binary]]:
    """Those under each folder, at any depth."""
    found: dict[Path, list[Binary]] = {}
    for process in scene.processes:
        if not process.missing and is_python_extension(process.root):
            for folder in process.root.path.parents:
                found.setdefault(folder, []).append(process.root)
    return found


def _spare(
    package: PythonPackage, broken: list[Process], whole: list[Binary]
) -> Iterator[tuple[Path, str]]:
    """A library is optional, or not, for all the modules that need it."""
    modules = [process for process in broken if is_python_extension(process.root)]
    working = {package.module(module.path) for module in whole}
    builds = [
        p for p in modules if not is_importable(p.root) and package.module(p.root.path) in working
    ]
    reasons = {link.name: _OTHER_BUILD for process in builds for link in process.missing}
    if others := [process for process in modules if process not in builds]:
        reasons |= _reasons(package, others, bool(whole))
    helpers = _helpers(broken, modules)
    for process in broken:
        whys = [reasons.get(link.name, "") for link in process.missing]
        if process.root in helpers and all(whys):
            yield process.root.path, max(whys, key=GUARDED.__ne__)


def _reasons(package: PythonPackage, broken: list[Process], any_works: bool) -> dict[str, str]:
    """Why the package can do without each library that these modules lack; empty if it can't."""
    files = _leading_to(package, [package.module(process.root.path) for process in broken])
    if files is None:
        return {}  # what can't be read excuses nothing

    def imported(*kinds: str) -> set[str]:
        return {step.module for steps in files.values() for step in steps if step.kind in kinds}

    def reached(names: Iterable[str]) -> list[str]:
        return reachable(names, lambda n: (s.module for s in files.get(n, ()) if s.kind in SURE))

    plain, guarded, late = (
        imported("plain"),
        imported("guarded", "refused"),
        imported("conditional", "function"),
    )
    inside = (p for p in package.sources if p.name == "__init__.py" and package.folder in p.parents)
    packages = set(map(package.module, inside))
    essential = reached(
        {package.module(package.folder / "__init__.py")} | (packages - guarded - late)
    )
    ranks = [  # a later one outweighs an earlier one
        ({package.module(p.root.path) for p in broken}, _UNUSED if any_works else ""),
        (plain, ""),
        (reached(late), _ON_DEMAND),
        (reached(guarded), GUARDED if any_works else _FALLS_BACK),
        (essential, ""),
    ]
    return {
        link.name: why
        for names, why in ranks
        for process in broken
        if package.module(process.root.path) in names
        for link in process.missing
    }


def _leading_to(package: PythonPackage, modules: list[str]) -> dict[str, Sequence[Step]] | None:
    """The imports of each file that may name these modules, or one that is sure to import them."""
    files: dict[str, Sequence[Step]] = {}
    unread = {path for path in package.sources if path.suffix == ".py"}
    for module in modules:  # which grows
        word, below = os.fsencode(module.rpartition(".")[2]), f"/{module.replace('.', '/')}/"
        for path in [p for p in unread if word in package.sources[p] or below in str(p)]:
            unread.remove(path)
            home = package.module(path.with_name("__init__.py")).removesuffix("__init__")
            if (steps := steps_of(package.sources[path], home)) is None:
                return None
            files[package.module(path)] = steps
        for name, known in files.items():
            if name not in modules and any(s.module == module and s.kind in SURE for s in known):
                modules.append(name)
    return files


def _helpers(broken: list[Process], modules: Iterable[Process]) -> set[Binary]:
    """The modules and what they load. A wheel holds a copy of a library for each of its names."""
    names = {binary.name for module in modules for binary in module.loaded}
    return {process.root for process in broken if process.root.name in names}
