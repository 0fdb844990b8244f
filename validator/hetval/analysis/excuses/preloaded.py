"""A Python package loads a library before the extension that needs it."""

import os
import re
from collections.abc import Iterator, Sequence

from hetval.analysis.loading import roles
from hetval.analysis.loading.bindings import defined_in
from hetval.analysis.loading.hosts import Hosts, Loan
from hetval.knowledge.providers import library_stem
from hetval.model.binary import Binary, Symbols
from hetval.model.devfiles import PythonPackage
from hetval.model.rule import Excuse
from hetval.model.scene import Process, Scene

PRELOADED = Excuse(
    "preloaded",
    "A library in a Python package lacks another that the package may load first: its source opens "
    "libraries, and that one is here or named there; or it imports what loads it; or it or a "
    "package that it imports uses `RTLD_GLOBAL`, and some library here has the symbols. It remains "
    "a warning, which `--confirm` settles.",
    risk="it can be imported only if its package first loads a library with RTLD_GLOBAL",
    fix="Link the library that defines them, or run with --confirm to try the import.",
)

_OPENS = re.compile(rb"\b(CDLL|PyDLL|cdll|pydll|load_library|dlopen|load_nvidia_dynamic_lib)\b")


def loaded_first(scene: Scene, process: Process, needed: str, copies: Sequence[Binary]) -> str:
    """How the package around a file may get a library that it lacks; empty if it can't."""
    package = scene.python_package(process.root.path) if process.root.kind == "library" else None
    if not package or not _is_part(package, process.root):
        return ""
    opening = [text for text in package.sources.values() if _OPENS.search(text)]
    stem = re.compile(
        rb"(?<![a-z])(lib)?%s(?![a-z])" % re.escape(os.fsencode(library_stem(needed)))
    )
    if opening and (copies or any(map(stem.search, opening))):
        return "it can be imported only if its package opens that first, as it may"
    first = next(_bringers(scene, process, package, copies), "")
    return first and f"it can be imported only after {first}"


def lend(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """What any library here defines, if the package makes some library's symbols global."""
    package = hosts.scene.python_package(library.path)
    if not package or not _is_part(package, library):
        return
    for lender in hosts.lenders(symbols):
        theirs = hosts.scene.python_package(lender.path)
        is_imported = theirs and theirs.folder.name in _imported(package)
        if _makes_global(package) or (theirs and is_imported and _makes_global(theirs)):
            why = f"its package may first load {lender.name}, which defines"
            yield Loan(PRELOADED, defined_in([lender], symbols), why)


def _makes_global(package: PythonPackage) -> bool:
    return any(b"RTLD_GLOBAL" in text for text in package.sources.values())


def _imported(package: PythonPackage) -> set[str]:
    """The other top-level packages that it imports."""
    return {
        os.fsdecode(name)
        for text in package.sources.values()
        for name in re.findall(rb"(?m)^[ \t]*(?:import|from)[ \t]+(\w+)", text)
    } - {package.folder.name}


def _is_part(package: PythonPackage, library: Binary) -> bool:
    return package.folder / "__init__.py" in package.sources or roles.is_python_extension(library)


def _bringers(
    scene: Scene, process: Process, package: PythonPackage, copies: Sequence[Binary]
) -> Iterator[str]:
    """The modules that load a copy, and the packages that hold one or are named like one."""
    imported = _imported(package)
    for other in (*scene.processes, *scene.neighbours()) if copies else ():
        if not other.missing and not other.members.isdisjoint(copies):
            is_module = roles.is_python_extension(other.root)
            if is_module and other.root.path.is_relative_to(package.folder):
                yield other.root.name
            elif other.root.path.is_relative_to(site := package.folder.parent):
                yield from imported.intersection(other.root.path.relative_to(site).parts[:1])
    yield from sorted(imported.intersection(library_stem(link.name) for link in process.missing))
