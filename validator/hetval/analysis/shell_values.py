"""Expand a shell's words and decide its tests. What only a run would tell stays unknown."""

import glob
import operator
import re
from collections.abc import Callable, Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import groupby

from hetval.analysis.shell_syntax import UNKNOWN, without_substitutions

Truth = bool | None  # nothing if it is not known
Lookup = Callable[[str], str | None]  # a variable's value; nothing if it is not set

_LONGEST = 8000
_VARIABLE = r"\$(?:\{(?:[^{}]|\{[^{}]*\})*+\}|\w+|[@*#?!$'])"
_PIECE = re.compile(rf"""{_VARIABLE}|'[^']*'|"(?:\\.|{_VARIABLE}|[^"\\])*+"|\\.|.""", re.DOTALL)
_QUOTED_PIECE = re.compile(rf"""{_VARIABLE}|\\[$"\\\n]""")
_PARTS = re.compile(r"([A-Za-z_]\w*)(?:(:?[-+]|%%?|##?|//?|:)(.*))?", re.DOTALL)
_ORDERS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}


def both(*truths: Truth) -> Truth:
    """And."""
    return False if False in truths else None if None in truths else True


def negated(truth: Truth) -> Truth:
    """Not."""
    return None if truth is None else not truth


def either(*truths: Truth) -> Truth:
    """Or."""
    return negated(both(*map(negated, truths)))


def expand(word: str, lookup: Lookup, quote: Callable[[str], str] = str) -> str:
    """A word's text. What was in quotes passes through `quote`."""

    def inner(match: re.Match[str]) -> str:
        return _value(match[0], lookup) if match[0][0] == "$" else match[0][1:].strip("\n")

    def piece(match: re.Match[str]) -> str:
        text = match[0]
        if len(text) == 1:
            return text
        if text[0] == '"':
            return quote(_QUOTED_PIECE.sub(inner, text[1:-1]))
        if text[0] == "'":
            return quote(text[1:-1])
        return inner(match) if text[0] == "$" else quote(inner(match))

    text = _PIECE.sub(piece, without_substitutions(word))
    return text if len(text) < _LONGEST else UNKNOWN


def _value(variable: str, lookup: Lookup) -> str:
    parts = _PARTS.fullmatch(variable[2:-1] if variable[1] == "{" else variable[1:])
    if not parts:
        return UNKNOWN
    value, how, rest = lookup(parts[1]), parts[2], parts[3]
    if not how:
        return value or ""
    if how[-1] in "-+":
        is_set = bool(value) if how[0] == ":" else value is not None
        if value and not value.strip(UNKNOWN):
            return UNKNOWN
        if is_set == (how[-1] == "+"):
            return expand(rest, lookup)
        return value or ""
    return UNKNOWN if UNKNOWN in (value or "") else _edited(value or "", how, rest)


def _edited(value: str, how: str, rest: str) -> str:
    """As by `${v%.*}`, `${v:0:2}` and `${v//./}`, with plain patterns."""
    if how == ":" and (span := re.fullmatch(r"(\d):(\d)", rest)):
        return value[int(span[1]) :][: int(span[2])]
    if how[0] == "/" and (swap := re.fullmatch(r"([\w.,; +-]+)(?:/([\w.,; +-]*))?", rest)):
        return value.replace(swap[1], swap[2] or "", -1 if how == "//" else 1)
    if how[0] not in "%#" or not re.fullmatch(r"[\w.*?;+-]+", rest):
        return UNKNOWN
    splits = [(value[:at], value[at:]) for at in range(len(value) + 1)]
    splits = splits if how[0] == "#" else [(end, start) for start, end in reversed(splits)]
    kept = [left for cut, left in splits if fnmatchcase(cut, rest)] or [value]
    return kept[-1] if how[1:] else kept[0]


def matches(text: str, pattern: str, lookup: Lookup) -> Truth:
    """Whether `case` would match expanded text with a pattern as it is written."""
    pattern = expand(pattern, lookup, glob.escape)
    if pattern == "*":
        return True
    is_plain = UNKNOWN not in text + pattern and not re.search(r"\[[:^]|[(\\]", pattern)
    return fnmatchcase(text, pattern) if is_plain else None


def decide(words: Sequence[str], lookup: Lookup) -> Truth:
    """Whether a command succeeds, if it is a test of variables alone."""
    if words[0] == "[[" and words[-1] == "]]" and "(" not in words:
        choices = _split(words[1:-1], "||")
        return either(*(both(*(_test(t, lookup) for t in _split(c, "&&"))) for c in choices))
    if words[0] == "test" or (words[0], words[-1]) == ("[", "]"):
        terms = words[1:] if words[0] == "test" else words[1:-1]
        # Here no pattern is matched, and a value without quotes may become no word or several.
        if all('"' in t or re.fullmatch(r"[\w.!=-]+", expand(t, lookup)) for t in terms):
            return _test(terms, lookup, patterns=False)
    return {"true": True, ":": True, "false": False}.get(words[0])


def _split(words: Iterable[str], joint: str) -> list[list[str]]:
    return [list(part) for is_joint, part in groupby(words, joint.__eq__) if not is_joint]


def _test(words: Sequence[str], lookup: Lookup, patterns: bool = True) -> Truth:
    if words[1:] and words[0] == "!":
        return negated(_test(words[1:], lookup, patterns))
    texts = [expand(word, lookup) for word in words]
    if UNKNOWN in "".join(texts):
        return None
    match texts:
        case ["-v", name]:
            return None if UNKNOWN in (lookup(name) or "") else lookup(name) is not None
        case ["-z", text]:
            return not text
        case [text] | ["-n", text]:
            return bool(text)
        case [left, "=" | "==" | "!=" as how, right]:
            same = matches(left, words[2], lookup) if patterns else left == right
            return negated(same) if how == "!=" else same
        case [left, "=~", _] if re.fullmatch(r"\^?(?:(?:\\?\.|\w)[*+]?)+\$?", words[2]):
            return bool(re.search(words[2], left)) if len(words[2]) < 16 else None
        case [left, how, right] if how in _ORDERS and re.fullmatch(
            r"[1-9]\d{0,8} [1-9]\d{0,8}", f"{left} {right}"
        ):
            return bool(_ORDERS[how](int(left), int(right)))
    return None
