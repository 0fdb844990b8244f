"""What a package.py says of versions and splices. It is parsed, never run."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from hetval.ecosystems.spack import versions

_NAME = re.compile(r"\s*(?:\w+\.)*(\w[\w-]*)(?![\w-]|:?=)")
_TERM = re.compile(r"\s*(?:@\s*([\w.:,=-]+)|([+~])\2?(\w[\w-]*)|(\w[\w-]*)==?([\w.,-]+))")


class Directive(NamedTuple):
    """One call, such as `depends_on("mesh@1", when="+grid")`."""

    spec: str | None  # its first argument, unless that is computed
    when: tuple[str | None, ...]  # its own condition and those of the blocks around it, likewise
    text: str
    line: int
    matched: tuple[str, ...] = ()  # `match_variants`, where `*` is all of them


def directives(source: str, name: str) -> list[Directive]:
    """Each call of this name. Raises `ValueError` if the text is not Python."""
    try:
        return list(_calls(ast.parse(source), name, ()))
    except (SyntaxError, RecursionError) as error:
        raise ValueError(f"it is not Python: {error}") from error


def is_runtime(source: str) -> bool:
    """Whether the package is a copy of a compiler's libraries, by the tag that Spack goes by."""
    return bool(re.search(r"""^\s+tags\s*=.*["']runtime["']""", source, re.MULTILINE))


def named(spec: str) -> str:
    """The package that a spec starts with, if any."""
    return found[1] if (found := _NAME.match(spec)) else ""


def holds(spec: str | None, node: Mapping[str, Any]) -> bool | None:
    """Whether a concrete node satisfies a spec; `None` if only Spack could tell."""
    if spec is None:
        return None
    if (found := _NAME.match(spec)) and found[1] != node["name"]:
        return False
    position = found.end() if found else 0
    while term := _TERM.match(spec, position):
        ranges, sign, flag, key, values = term.groups()
        if ranges and not versions.admits(ranges, str(node["version"])):
            return False
        if not ranges:
            wanted = {str(sign == "+").lower()} if sign else set(values.lower().split(","))
            if (value := node.get("parameters", {}).get(flag or key)) is None and key:
                return None  # such as `platform=`
            have = value if isinstance(value, list) else [value]
            if not wanted <= {str(one).lower() for one in have}:
                return False
        position = term.end()
    return None if spec[position:].strip() else True


def applies(directive: Directive, node: Mapping[str, Any]) -> bool | None:
    """Whether all of its conditions hold."""
    answers = {holds(condition, node) for condition in directive.when}
    return False if False in answers else None if None in answers else True


def _calls(node: ast.AST, name: str, when: tuple[str | None, ...]) -> Iterator[Directive]:
    if isinstance(node, ast.Call) and _called(node) == name:
        first = node.args[:1] or [k.value for k in node.keywords if k.arg in ("spec", "target")]
        spec = _literal(first[0]) if first else None
        own = [*map(_literal, node.args[1:2]), *_conditions(node)]
        text = ast.unparse(node).replace("'", '"')
        yield Directive(spec, (*when, *own), text, node.lineno, _matched(node))
    elif isinstance(node, ast.With):
        calls = (item.context_expr for item in node.items)
        when += tuple(c for call in calls if isinstance(call, ast.Call) for c in _conditions(call))
    elif isinstance(node, ast.If):
        when += (None,)
    for child in ast.iter_child_nodes(node):
        yield from _calls(child, name, when)


def _conditions(call: ast.Call) -> list[str | None]:
    given = call.args[:1] if _called(call) == "when" else []
    return [*map(_literal, given + [k.value for k in call.keywords if k.arg == "when"])]


def _matched(call: ast.Call) -> tuple[str, ...]:
    values = (keyword.value for keyword in call.keywords if keyword.arg == "match_variants")
    items = (
        x for value in values for x in (value.elts if isinstance(value, ast.List) else [value])
    )
    return tuple(_literal(item) or "*" for item in items)


def _called(call: ast.Call) -> str:
    return call.func.id if isinstance(call.func, ast.Name) else ""


def _literal(node: ast.expr) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
