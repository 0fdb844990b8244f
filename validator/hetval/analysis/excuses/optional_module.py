"""Which extension modules a Python package can do without, by its own import statements."""

import ast
import builtins
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from hetval.analysis.loading.roles import is_python_extension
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
    "or never, or has another build of it that works.",
)

GUARDED = "its package is written to do without it"
_FALLS_BACK = "its package is written to do without it, and has no module that works"
_ON_DEMAND = "its package imports it only on demand"
_OTHER_BUILD = "its package has another build of it that works"
_UNUSED = "its package never imports it"

_CATCHES = {"ImportError", "Exception", "BaseException"}
_DEFERRING = (ast.FunctionDef, ast.AsyncFunctionDef, ast.If, ast.Match)
_USUAL_ENDING = re.compile(r"\w+(\.(cpython-[\w-]+|abi3))?\.so")


class _Imports(NamedTuple):
    plain: set[str]  # they fail the file's own import
    guarded: set[str]
    late: set[str]  # in a function, or under a condition
    refused: set[str]  # the file expects their failure, and then fails with a message of its own


_Outcome = Literal["plain", "guarded", "late", "refused"]


def spare_modules(scene: Scene) -> dict[Path, str]:
    """The binaries that lack a library, in a package that works without them, and why it does."""
    broken = (p for p in scene.processes if p.missing and p.root.kind == "library")
    packages = {p: package for p in broken if (package := scene.python_package(p.root.path))}
    spare: dict[Path, str] = {}
    for folder, same in group(packages, lambda process: packages[process].folder).items():
        inside = (
            p.root for p in scene.processes if not p.missing and folder in p.root.path.parents
        )
        if folder / "__init__.py" in (package := packages[same[0]]).sources:
            spare.update(_spare(package, same, list(filter(is_python_extension, inside))))
    return spare


def _spare(
    package: PythonPackage, broken: list[Process], whole: list[Binary]
) -> Iterator[tuple[Path, str]]:
    """A library is optional, or not, for all the modules that need it."""
    modules = [process for process in broken if is_python_extension(process.root)]
    working = {_name(package.folder, module.path) for module in whole}
    builds = [
        p for p in modules if _is_chosen(p.root) and _name(package.folder, p.root.path) in working
    ]
    reasons = {link.name: _OTHER_BUILD for process in builds for link in process.missing}
    # What can't be read excuses nothing.
    with suppress(SyntaxError, ValueError, RecursionError):
        reasons |= _reasons(package, [p for p in modules if p not in builds], bool(whole))
    helpers = _helpers(broken, modules)
    for process in broken:
        whys = [reasons.get(link.name, "") for link in process.missing]
        if process.root in helpers and all(whys):
            yield process.root.path, max(whys, key=GUARDED.__ne__)


def _reasons(package: PythonPackage, broken: list[Process], any_works: bool) -> dict[str, str]:
    """Why the package can do without each library that these modules lack; empty if it can't."""
    folder, sources = package
    files = {_name(folder, path): _read(folder, path, text) for path, text in sources.items()}
    kinds = zip(*files.values(), strict=True)
    plain, guarded, late, refused = (set[str]().union(*kind) for kind in kinds)
    packages = {_name(folder, path) for path in sources if path.name == "__init__.py"}

    def reached(names: Iterable[str]) -> list[str]:
        return reachable(names, lambda n: files[n].plain | files[n].refused if n in files else ())

    essential = reached({folder.name} | (packages - guarded - late - refused))
    ranks = [  # a later one outweighs an earlier one
        ({_name(folder, p.root.path) for p in broken}, _UNUSED if any_works else ""),
        (plain, ""),
        (reached(late), _ON_DEMAND),
        (reached(guarded | refused), GUARDED if any_works else _FALLS_BACK),
        (essential, ""),
    ]
    return {
        link.name: why
        for names, why in ranks
        for process in broken
        if _name(folder, process.root.path) in names
        for link in process.missing
    }


def _is_chosen(module: Binary) -> bool:
    """Whether `import` would not find it by itself, so that its package must choose it."""
    return not _USUAL_ENDING.fullmatch(module.path.name)


def _helpers(broken: list[Process], modules: Iterable[Process]) -> set[Binary]:
    """The modules and what they load. A wheel holds a copy of a library for each of its names."""
    names = {binary.name for module in modules for binary in module.loaded}
    return {process.root for process in broken if process.root.name in names}


def _name(package: Path, path: Path) -> str:
    parts = (*path.parent.relative_to(package.parent).parts, path.name.partition(".")[0])
    return ".".join(parts).removesuffix(".__init__")


def _read(package: Path, path: Path, text: bytes) -> _Imports:
    found = _Imports(set(), set(), set(), set())
    home = path.parent.relative_to(package.parent).parts

    def visit(nodes: Iterable[ast.AST], into: set[str]) -> None:
        for node in nodes:
            if isinstance(node, ast.Import):
                into.update(alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = home[: len(home) + 1 - node.level] if node.level else ()
                module = ".".join((*base, *filter(None, [node.module])))
                into.update((module, *(f"{module}.{alias.name}" for alias in node.names)))
            elif isinstance(node, ast.Try) and (outcome := _on_failure(node)) != "plain":
                is_weaker = into is found.plain or outcome == "guarded"
                visit(node.body, getattr(found, outcome) if is_weaker else into)
                visit((*node.handlers, *node.orelse), found.late)
                visit(node.finalbody, into)
            elif isinstance(node, ast.With) and _suppresses(node):
                visit(node.body, found.guarded)
            elif isinstance(node, _DEFERRING) and into is found.plain:
                visit(ast.iter_child_nodes(node), found.late)
            elif not isinstance(node, ast.expr):
                visit(ast.iter_child_nodes(node), into)

    visit(ast.parse(text).body, found.plain)
    return found


def _suppresses(node: ast.With) -> bool:
    words = set(re.findall(r"\w+", ast.unparse(node.items[0])))
    return "suppress" in words and not _CATCHES.isdisjoint(words)


def _on_failure(node: ast.Try) -> _Outcome:
    """What becomes of the file's own import if one in the `try` fails."""
    for handler in node.handlers:
        caught = {n.id for n in ast.walk(handler.type or ast.Pass()) if isinstance(n, ast.Name)}
        is_sure = not handler.type or not _CATCHES.isdisjoint(caught)
        if not is_sure and all(hasattr(builtins, name) for name in caught):
            continue
        if is_sure and any(map(_gives_up, handler.body)):
            return "refused"
        retries = _imported(handler.body) & _imported(node.body)
        doubtful = retries or any(map(_gives_up, ast.walk(handler)))
        return "guarded" if is_sure and not doubtful else "late"
    return "plain"


def _gives_up(node: ast.AST) -> bool:
    exits = isinstance(node, ast.Expr) and re.match(r"(\w+\.)?_?exit\(", ast.unparse(node))
    return isinstance(node, ast.Raise) or bool(exits)


def _imported(body: list[ast.stmt]) -> set[str]:
    """The names that `import` takes, where no module stands after a `from`."""
    imports = (n for n in body if isinstance(n, ast.Import | ast.ImportFrom))
    bare = (n for n in imports if not getattr(n, "module", None))
    return {alias.name.rpartition(".")[2] for node in bare for alias in node.names}
