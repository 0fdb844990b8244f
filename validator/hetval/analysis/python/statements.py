"""A module's import statements, in order, and whether each is sure to be run."""

import ast
import builtins
import functools
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Literal, NamedTuple

from hetval import patterns
from hetval.groups import reachable

# plain: its failure is the file's. refused: the file catches that, to fail in its own words.
# guarded: the file goes on without it. conditional, and function: it may never be run.
# call: no import, but a statement that calls something as the file is imported.
Kind = Literal["plain", "refused", "guarded", "conditional", "function", "call"]
SURE = ("plain", "refused")

_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
_LINUX = {"sys.platform": "linux", "os.name": "posix", "platform.system()": "Linux"}
_PLATFORM_TEST = patterns.lazy(
    rf"({'|'.join(map(re.escape, _LINUX))})"
    r"( == | != | in | not in |\.startswith)([(\[{]*'[\w', ]*'[)\]}]*)"
)
_CATCHES = {"ImportError", "Exception", "BaseException"}


class Step(NamedTuple):
    """`from a import b` gives one for `a` and one for `a.b`, which may be no module."""

    kind: Kind
    module: str = ""


@functools.lru_cache(maxsize=4096)
def steps_of(text: bytes, package: str) -> tuple[Step, ...] | None:
    """Those of a file in this package; nothing if it can't be parsed."""
    try:
        return tuple(
            _steps(
                _with_calls_inlined(_parse(text)), "plain", package.split(".") if package else []
            )
        )
    except _UNREADABLE:
        return None


def run_at_import(texts: Iterable[bytes], or_tried: bool) -> bytes:
    """The names and quoted strings of top-level code, and of the functions that it leads to.

    Unless `or_tried`, what stands in a `try` whose failure is passed over is left out.
    """
    defined: dict[str, list[ast.AST]] = {"": []}
    for text in texts:
        with suppress(*_UNREADABLE):
            for node in _parse(text):
                name = node.name if isinstance(node, ast.FunctionDef | ast.ClassDef) else ""
                defined.setdefault(name, []).append(node)

    def inner(node: ast.AST) -> Iterable[ast.AST]:
        if isinstance(node, ast.Try) and not or_tried and _goes_on(node):
            return node.finalbody
        return ast.iter_child_nodes(node)

    def words(name: str) -> Iterator[str]:
        for node in reachable(defined.get(name, ()), inner):
            if isinstance(node, ast.Name | ast.Attribute):
                yield node.id if isinstance(node, ast.Name) else node.attr
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield f'"{node.value}"'

    return "\n".join(reachable([""], words)).encode(errors="replace")


def _goes_on(node: ast.Try) -> bool:
    """Whether the code catches a library's failure to open, and neither retries nor gives up."""
    for handler in node.handlers:
        if not handler.type or re.search("OSError|Exception", ast.unparse(handler.type)):
            calls = (ast.unparse(n.func) for n in ast.walk(handler) if isinstance(n, ast.Call))
            is_final = not any(re.search("(?i)dll|load|open|append", call) for call in calls)
            return is_final and not any(map(_gives_up, ast.walk(handler)))
    return False


def _with_calls_inlined(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """A file's own function that a top-level statement calls runs up to its first `return`."""
    functions = {node.name: node for node in body if isinstance(node, ast.FunctionDef)}
    for node in body:
        call = node.value if isinstance(node, ast.Expr | ast.Assign) else None
        called = functions.get(getattr(getattr(call, "func", None), "id", ""))
        yield node
        for statement in called.body if called and not called.decorator_list else ():
            if any(isinstance(n, ast.Return | ast.Yield) for n in ast.walk(statement)):
                break
            yield statement


def _on_linux(test: ast.expr) -> bool | None:
    """The outcome of a test for the platform; nothing for any other test."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return None if (inner := _on_linux(test.operand)) is None else not inner
    if not (match := _PLATFORM_TEST.fullmatch(ast.unparse(test))):
        return None
    value, how, named = _LINUX[match[1]], match[2], re.findall(r"'(\w*)'", match[3])
    fits = value.startswith(tuple(named)) if how == ".startswith" else value in named
    return fits != (how.strip() in ("!=", "not in"))


def _parse(text: bytes) -> list[ast.stmt]:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text).body


def _steps(nodes: Iterable[ast.AST], kind: Kind, home: list[str]) -> Iterator[Step]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (Step(kind, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = home[: len(home) + 1 - node.level] if node.level else ()
            module = ".".join((*base, *filter(None, [node.module])))
            yield Step(kind, module)
            yield from (Step(kind, f"{module}.{alias.name}") for alias in node.names)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _steps(node.body, "function", home)
        elif isinstance(node, ast.Try) and (outcome := _on_failure(node)) != "plain":
            is_weaker = kind == "plain" or outcome == "guarded"
            yield from _steps(node.body, outcome if is_weaker else kind, home)
            yield from _steps((*node.handlers, *node.orelse), _maybe(kind, always=True), home)
            yield from _steps(node.finalbody, kind, home)
        elif isinstance(node, ast.With) and _suppresses(node):
            yield from _steps(node.body, "guarded", home)
        elif isinstance(node, ast.If):
            yield from _branches(node, kind, home)
        elif isinstance(node, ast.Match):
            yield from _steps(node.cases, _maybe(kind), home)
        elif not isinstance(node, ast.expr):
            yield from _steps(ast.iter_child_nodes(node), kind, home)
        elif isinstance(node, ast.Call) and kind != "function":
            yield Step("call")


def _maybe(kind: Kind, always: bool = False) -> Kind:
    return "conditional" if kind == "plain" or (always and kind != "function") else kind


def _branches(node: ast.If, kind: Kind, home: list[str]) -> Iterator[Step]:
    """What both branches import is imported either way. Another platform's may yet be meant."""
    one, other = (list(_steps(body, kind, home)) for body in (node.body, node.orelse))
    is_taken = _on_linux(node.test) if one or other else None
    sure = set(one).intersection(other) if is_taken is None else set(one if is_taken else other)
    for step in (*one, *other):
        yield step if step in sure else step._replace(kind=_maybe(step.kind))


def _suppresses(node: ast.With) -> bool:
    words = set(re.findall(r"\w+", ast.unparse(node.items[0])))
    return "suppress" in words and not _CATCHES.isdisjoint(words)


def _on_failure(node: ast.Try) -> Kind:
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
        return "guarded" if is_sure and not doubtful else "conditional"
    return "plain"


def _gives_up(node: ast.AST) -> bool:
    exits = isinstance(node, ast.Expr) and re.match(r"(\w+\.)?_?exit\(", ast.unparse(node))
    return isinstance(node, ast.Raise) or bool(exits)


def _imported(body: list[ast.stmt]) -> set[str]:
    """The names that `import` takes, where no module stands after a `from`."""
    imports = (n for n in body if isinstance(n, ast.Import | ast.ImportFrom))
    bare = (n for n in imports if not getattr(n, "module", None))
    return {alias.name.rpartition(".")[2] for node in bare for alias in node.names}
