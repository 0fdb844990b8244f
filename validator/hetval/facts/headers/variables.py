"""The `constexpr` and `static const` values of headers. Programs hold them as they do macros'."""

import re
from collections.abc import Iterator, Mapping

from hetval.analysis.abi.names import in_runtime_scope
from hetval.facts.headers.catalog import BODY, WORD
from hetval.facts.headers.constants import constant

_MARK = re.compile(r""""(?:\\.|[^"\\\n])*+"|\b\d[\w'.]*+|'(?:\\.|[^'\\\n])++'|([{};])""")
_ATTRIBUTE = re.compile(r"(__attribute__|alignas)\s*\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)")
_NAMESPACE = re.compile(r'\b(?:(inline)\s+)?namespace\b\s*+([\w:]*+)|\bextern\s*+"C')
_DECLARATOR = r"\b(\w++)\s*+(?:\[\w*+\]\s*+)?"
_CONSTANT = re.compile(rf"\bconst(?:expr)?\b[^;{{}}()=#]{{0,200}}?{_DECLARATOR}(?:=(?!=)|(?=\{{))")
_NEXT = re.compile(rf",\s*+{_DECLARATOR}=(?!=)")
_TEMPLATE = re.compile(r"\b(template|using|operator)\b")
_VALUE = re.compile(r"\s*+\{([^{};,]{1,2000}+)\}|((?:[^{};]|(?<=\w)\{[^{};]*+\}){1,2000}+);")


def written_constants(text: str) -> dict[str, str]:
    """Each bare name with its value as a header writes it, whatever its scope or conditions."""
    return dict(item for found in _CONSTANT.finditer(text) for item in _declarators(text, found))


def _declarators(text: str, found: re.Match[str]) -> Iterator[tuple[str, str]]:
    if value := _VALUE.match(text, found.end()):
        parts = [found[1], *_NEXT.split(value[1] or value[2])]
        yield from zip(parts[::2], parts[1::2], strict=True)


def constant_variables(
    source: str, own: Mapping[str, str], enumerators: Mapping[str, int]
) -> Iterator[tuple[str, str, str]]:
    """The name, bare name and value of those of `own` that preprocessed source offers programs.

    One in a namespace or a class is named from the root, as in `::mesh::Grid::rank`.
    """
    known = dict(enumerators)
    for scope, name, text in _declarations(source) if own else ():
        if name not in own or in_runtime_scope(scope):
            continue
        value = constant(text, known, is_variable=True)
        if value.lstrip("-").isdecimal():
            known[name] = int(value)
        yield f"::{scope}::{name}" if scope else name, name, value


def _declarations(source: str) -> Iterator[tuple[str, str, str]]:
    """Those outside functions and templates. A class's must be static."""
    scopes: list[tuple[str, bool]] = []  # each name, and whether it is a class's
    start = skipped = 0
    for mark in (mark for mark in _MARK.finditer(source) if mark[1]):
        head, start = source[start : mark.end()], mark.end()
        if skipped:
            skipped += (mark[1] == "{") - (mark[1] == "}")
            continue
        if mark[1] == "}":
            del scopes[-1:]
            continue
        if mark[1] == ";" and "=" not in head:
            continue
        bare = _ATTRIBUTE.sub("", head)
        found = _CONSTANT.search(bare)
        if found and _is_shared(bare[: found.end()], any(is_class for _, is_class in scopes)):
            text = bare + (source[start : start + 2002] if mark[1] == "{" else "")
            scope = "::".join(name for name, _ in scopes if name)
            yield from ((scope, name, value) for name, value in _declarators(text, found))
        if mark[1] == "{":
            if opened := _scope(bare):
                scopes.append(opened)
            else:
                skipped = 1


def _is_shared(start: str, in_class: bool) -> bool:
    """Whether a declaration that starts so is of one variable: no parameter, nor each object's."""
    is_member = in_class and "static" not in WORD.findall(start)
    return not (is_member or "(" in start or _TEMPLATE.search(start))


def _scope(head: str) -> tuple[str, bool] | None:
    """The namespace or class that a brace opens."""
    if "(" in head or "=" in head or _TEMPLATE.search(head):
        return None
    if found := _NAMESPACE.search(head):
        return "" if found[1] else found[2] or "", False
    return (found[1], True) if (found := BODY.search(head)) else None
