"""The code in public headers, which programs compile into themselves. It is read as text."""

import hashlib
import re
from collections.abc import Iterator, Set

from hetval.facts.headers.catalog import WORD, Headers
from hetval.model.abi import Macro

_DEFINE = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w++)(.*)", re.MULTILINE)
_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_MARK = re.compile(r"""[{};]|"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])'""")
_SCOPE = re.compile(r'\b(namespace|struct|class|union|enum)\b[^()=]*$|\bextern\s*"C(\+\+)?"\s*$')
_ATTRIBUTE = re.compile(
    r"\b(__attribute__|__declspec|alignas|_Pragma)\s*\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)"
)
_TEMPLATE = re.compile(r"\btemplate\s*<(?:[^<>]|<(?:[^<>]|<[^<>]*>)*>)*>")
_NAMED = re.compile(r"\b(operator)\b|\b(\w++)\s*+[(\[=]")
_BRANCH = re.compile(r"\b(if|switch|for|while|sizeof|decltype|\w*typeof\w*)\b|\?|&&|\|\|")
_LONGEST_HEAD = 2000


def inline_code(headers: Headers, symbols: Set[str]) -> tuple[Macro, ...]:
    """Function bodies, initializers and macros. A name that ends in `()` is a plain function's."""
    found = set()
    for text in headers.public_texts():
        for name, code in (*_macros(text), *_bodies(_DIRECTIVE.sub("", text))):
            calls = () if _BRANCH.search(code) else sorted(symbols & set(WORD.findall(code)))
            digest = hashlib.sha256("".join(code.split()).encode()).hexdigest()[:12]
            found.add(Macro(name, digest, tuple(calls)))
    return tuple(sorted(found))


def _macros(text: str) -> Iterator[tuple[str, str]]:
    """Those that are more than a name, a literal or an attribute."""
    for name, code in _DEFINE.findall(text):
        body = code.partition(")")[2] if code.startswith("(") else code
        if _ATTRIBUTE.sub("", body).strip() and re.search(r"[({]|->", _ATTRIBUTE.sub("", code)):
            yield name, code


def _bodies(text: str) -> Iterator[tuple[str, str]]:
    """What stands between braces, other than a namespace's or a type's."""
    depth = start = 0
    name = ""
    for mark in _MARK.finditer(text):
        if depth:
            depth += (mark[0] == "{") - (mark[0] == "}")
            if not depth:
                yield name, text[start : mark.end()]
                start = mark.end()
        elif mark[0] == "{":
            head = text[max(start, mark.start() - _LONGEST_HEAD) : mark.start()]
            head = _TEMPLATE.sub("", _ATTRIBUTE.sub("", head))
            if _SCOPE.search(head):
                start = mark.end()
            else:  # a constructor's body may follow the braces of its members' initializers
                depth, name = 1, _name_in(head) or name or "an initializer"
                start += text[start : mark.start()].find("(") + 1
        elif mark[0] in ";}":
            start, name = mark.end(), ""
    if depth:  # the two sides of an #if may each open a brace
        yield name.removesuffix("()"), text[start:]


def _name_in(head: str) -> str:
    """A macro in capitals may stand before the name. A `constexpr` call may leave no trace."""
    found = [match[1] or match[2] for match in _NAMED.finditer(head)]
    name = next((word for word in found if not word.isupper()), "".join(found[:1]))
    is_plain = (
        head.rstrip().endswith((")", "const", "noexcept")) and "constexpr" not in head.lower()
    )
    return f"{name}()" if name and is_plain else name
