"""Which extension modules a Python package can do without, by its own import statements."""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from hetval.analysis.loading.roles import is_python_extension
from hetval.groups import reachable
from hetval.model.binary import Binary
from hetval.model.rule import Excuse
from hetval.model.scene import Process

OPTIONAL_MODULE = Excuse(
    "optional-module",
    "A Python module lacks a library that is nowhere here, and its package has modules that work. "
    "It remains a note if the package imports it under `except ImportError`, and a warning if the "
    "package never imports it.",
)

GUARDED = "its package is written to do without it"
UNUSED = "its package never imports it"

_CATCHES = {"ImportError", "Exception", "BaseException"}


class _Imports(NamedTuple):
    plain: set[str]  # they fail the file's own import
    guarded: set[str]
    late: set[str]  # in a function


def spare_modules(
    processes: Sequence[Process],
    package_of: Callable[[Path], Path | None],
    sources: Callable[[Path], Mapping[Path, bytes]],
) -> dict[Path, str]:
    """The binaries that lack a library, in a package that works without them, and why it does.

    `package_of` gives the folder of a file's top-level package, and `sources` its Python files.
    """
    broken: dict[Path, list[Process]] = defaultdict(list)
    for process in processes:
        is_module = process.missing and process.root.kind == "library"
        if is_module and (package := package_of(process.root.path)):
            broken[package].append(process)
    spare: dict[Path, str] = {}
    for package, group in broken.items():
        whole = (p.root for p in processes if not p.missing and package in p.root.path.parents)
        if any(map(is_python_extension, whole)):  # else the package has nothing left to offer
            spare.update(_spare(package, group, sources(package)))
    return spare


def _spare(
    package: Path, broken: list[Process], sources: Mapping[Path, bytes]
) -> Iterator[tuple[Path, str]]:
    """A library is optional, or not, for all the modules that need it."""
    try:
        files = {_name(package, path): _read(package, path, text) for path, text in sources.items()}
    except (SyntaxError, ValueError, RecursionError):  # what can't be read excuses nothing
        return
    modules = {_name(package, p.root.path): p for p in broken if is_python_extension(p.root)}

    def lacked_by(names: Iterable[str]) -> set[str]:
        return {link.name for name in modules.keys() & names for link in modules[name].missing}

    starts = [_name(package, path) for path in sources if path.name == "__init__.py"]
    essential = lacked_by(
        reachable(starts, lambda name: files[name].plain if name in files else ())
    )
    guarded = lacked_by(name for file in files.values() for name in file.guarded) - essential
    used = lacked_by(name for file in files.values() for name in file.plain | file.late)
    unused = lacked_by(modules) - used - essential
    helpers = _helpers(broken, modules.values())
    for process in broken:
        lacks = {link.name for link in process.missing}
        if process.root in helpers and lacks <= guarded | unused:
            yield process.root.path, GUARDED if lacks <= guarded else UNUSED


def _helpers(broken: list[Process], modules: Iterable[Process]) -> set[Binary]:
    """The modules and what they load. A wheel holds a copy of a library for each of its names."""
    names = {binary.name for module in modules for binary in module.loaded}
    return {process.root for process in broken if process.root.name in names}


def _name(package: Path, path: Path) -> str:
    parts = (*path.parent.relative_to(package.parent).parts, path.name.partition(".")[0])
    return ".".join(parts).removesuffix(".__init__")


def _read(package: Path, path: Path, text: bytes) -> _Imports:
    found = _Imports(set(), set(), set())
    home = path.parent.relative_to(package.parent).parts

    def visit(nodes: Iterable[ast.AST], into: set[str]) -> None:
        for node in nodes:
            if isinstance(node, ast.Import):
                into.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = home[: len(home) + 1 - node.level] if node.level else ()
                module = ".".join((*base, *filter(None, [node.module])))
                into.update((module, *(f"{module}.{alias.name}" for alias in node.names)))
            elif isinstance(node, ast.Try) and _guards(node, path):
                visit((*node.body, *node.orelse), found.guarded)
            elif isinstance(node, ast.FunctionDef) and into is found.plain:
                visit(node.body, found.late)
            elif not isinstance(node, ast.expr):
                visit(ast.iter_child_nodes(node), into)

    visit(ast.parse(text).body, found.plain)
    return found._replace(plain=found.plain - found.guarded)


def _guards(node: ast.Try, path: Path) -> bool:
    """Whether it expects a failed import. A package that then refuses to load is not guarded."""
    for handler in node.handlers:
        caught = [n.id for n in ast.walk(handler.type or ast.Pass()) if isinstance(n, ast.Name)]
        if not handler.type or not _CATCHES.isdisjoint(caught):
            raises = any(isinstance(item, ast.Raise) for item in ast.walk(handler))
            return not (raises and path.name == "__init__.py")
    return False
