"""A Python package loads a library before the extension that needs it."""

from collections.abc import Iterator

from hetval.analysis.loading.bindings import defined_in
from hetval.analysis.loading.hosts import Hosts, Loan
from hetval.analysis.python.preloading import is_part
from hetval.analysis.python.startup import imported_by, names_library, opens_libraries
from hetval.knowledge.providers import library_stem
from hetval.model.binary import Binary, Symbols
from hetval.model.devfiles import PythonPackage
from hetval.model.rule import Excuse
from hetval.model.scene import Scene

PRELOADED = Excuse(
    "preloaded",
    "A file in a Python package lacks a library that is loaded before it, and is then judged with "
    "that library. It is proven if the package is sure to import first an extension that loads the "
    "library, as `import torch` does. It remains a warning, which `--confirm` settles, if the "
    "source that runs first opens libraries, through ctypes or cuda-pathfinder, or imports what "
    "may; or if it uses `RTLD_GLOBAL`, and some library here has the missing symbols.",
    risk="it loads only after another library, which its package or its user may load first",
    fix="Nothing, if it does; --confirm tries the import. Otherwise link that library, and give "
    "the file an RPATH to it.",
)


def opened_from_elsewhere(scene: Scene, library: Binary, needed: str) -> str:
    """How the package around a file may get a library that is not here; empty if it can't."""
    package = scene.python_package(library.path) if library.kind == "library" else None
    if not package or not is_part(package, library):
        return ""
    if any(names_library(t, needed) and opens_libraries(t) for t in package.sources.values()):
        return "it can be imported only if its package opens that first, as it may"
    is_named = not package.is_whole and library_stem(needed) in _others(package)
    return f"it can be imported only after {library_stem(needed)}" * is_named


def lend(hosts: Hosts, library: Binary, symbols: Symbols) -> Iterator[Loan]:
    """What any library here defines, if the package makes some library's symbols global."""
    package = hosts.scene.python_package(library.path)
    if not package or not is_part(package, library):
        return
    for lender in hosts.lenders(symbols):
        theirs = hosts.scene.python_package(lender.path)
        is_imported = theirs and theirs.module(lender.path).partition(".")[0] in _others(package)
        if _makes_global(package) or (theirs and is_imported and _makes_global(theirs)):
            why = f"its package may first load {lender.name} with RTLD_GLOBAL, which defines"
            yield Loan(PRELOADED, defined_in([lender], symbols), why)


def _makes_global(package: PythonPackage) -> bool:
    return any(b"RTLD_GLOBAL" in text for text in package.sources.values())


def _others(package: PythonPackage) -> set[str]:
    return imported_by(package) - {package.folder.name}
