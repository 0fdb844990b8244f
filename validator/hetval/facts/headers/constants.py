"""The value of an expanded macro, in one spelling however the header writes it."""

import codecs
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

Number = int | float

_TOKEN = re.compile(
    r"""(?:u8|[LuU])?(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])++')|\.?\d(?:[eEpP][+-]|[\w.'])*+"""
    r"|(?:::)?\w++(?:::\w++)*+|<<|>>|[<>=!]=|&&|\|\||\S"
)
_INTEGER = re.compile(r"(0x[\da-f]+|0b[01]+|\d+)(u?l{0,2}u?)")
_NOT_A_VALUE = re.compile(r"[;{}=#]|__(attribute|declspec|asm)\w*|_Pragma|extern|_?[aA]lignas")
_ESCAPE = re.compile(r"""\\([abfnrtv\\'"x]|[0-3]|[4-7].?$)""")
_NARROW = {"char": 8, "short": 16, "int8_t": 8, "int16_t": 16, "uint8_t": 8, "uint16_t": 16}
_WORDS = {"true": 1, "false": 0, "nullptr": 0}
_SIZES = {"char": 1, "short": 2, "int": 4, "float": 4, "double": 8}
_SIZES |= {f"{sign}int{8 * size}_t": size for sign in ("", "u") for size in (1, 2, 4, 8)}
_SIZEOF = re.compile(r"\bsizeof\s*\(\s*(?:unsigned\s+|std::)?(\w+)\s*\)")
_LARGEST = re.compile(
    r"\bstd::numeric_limits<(?:std::)?(short|int|u?int(?:8|16|32|64)_t)>::max\(\)"
)
# C++'s spellings of a cast: `static_cast<int>(n)`, `std::size_t{n}`.
_CXX_CAST = re.compile(
    r"\b(?:static|reinterpret)_cast\s*<([\w\s:*]+)>"
    r"|(?<![\w:])((?:std::)?(?:\w+_t|int|unsigned|long|double))\s*(?:\{([^{}]*)\}|(?=\())"
)
_MOST_TOKENS = 400


def _divided(a: Number, b: Number) -> Number:
    if isinstance(a, int) and isinstance(b, int):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
    return a / b


_UNARY: dict[str, Callable[[Any], Number]] = {
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
    "!": operator.not_,
}
# C's operators, the loosest first.
_LEVELS: tuple[dict[str, Callable[[Any, Any], Number]], ...] = (
    {"||": lambda a, b: bool(a or b)},
    {"&&": lambda a, b: bool(a and b)},
    {"|": operator.or_},
    {"^": operator.xor},
    {"&": operator.and_},
    {"==": operator.eq, "!=": operator.ne},
    {"<": operator.lt, ">": operator.gt, "<=": operator.le, ">=": operator.ge},
    {"<<": lambda a, b: a << min(b, 128), ">>": operator.rshift},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "/": _divided, "%": lambda a, b: a - b * _divided(a, b)},
)
_BINARY = {sign: (at, do) for at, level in enumerate(_LEVELS) for sign, do in level.items()}


def constant(text: str, enumerators: Mapping[str, int], is_variable: bool = False) -> str:
    """A number, a string, or the tokens of what only a compiler can work out; else nothing.

    A macro without any number is taken for no constant, but a variable always is one.
    """
    tokens = _TOKEN.findall(text if '"' in text else _as_c(text))
    bare = [token for token in tokens if token not in "()"]
    if bare and all(token.endswith('"') and token[1:] for token in bare):
        return '"' + "".join(token[token.index('"') + 1 : -1] for token in bare) + '"'
    if len(tokens) > _MOST_TOKENS or any(map(_NOT_A_VALUE.fullmatch, tokens)):
        return ""
    try:
        value = _Expression(tokens, enumerators).whole()
        return str(int(value) if math.isfinite(value) and value == int(value) else value)
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError):
        bare = [n[1] if (n := _INTEGER.fullmatch(token.lower())) else token for token in bare]
        is_value = is_variable or any(t[0] in "0123456789'" or t == "sizeof" for t in bare)
        return " ".join(bare) if is_value else ""


def _as_c(text: str) -> str:
    """With C's casts, and the sizes and limits that are the same on every machine."""

    def cast(found: re.Match[str]) -> str:
        kind = (found[1] or found[2]).replace("std::", "")
        return f"({kind})" if found[3] is None else f"({kind})({found[3] or 0})"

    def largest(found: re.Match[str]) -> str:
        return str((1 << 8 * _SIZES[found[1]] - (found[1][0] != "u")) - 1)

    text = _LARGEST.sub(largest, text)
    sized = _SIZEOF.sub(lambda found: str(_SIZES.get(found[1], found[0])), text)
    return _CXX_CAST.sub(cast, sized)


class _Expression:
    def __init__(self, tokens: list[str], enumerators: Mapping[str, int]):
        self._left, self._enumerators = ["", *reversed(tokens)], enumerators
        self._unsigned = self._long = False

    def whole(self) -> Number:
        value = self._conditional()
        self._take("")
        wraps = self._unsigned and isinstance(value, int) and value < 0
        return value % (1 << (64 if self._long else 32)) if wraps else value

    def _take(self, token: str) -> None:
        if self._left.pop() != token:
            raise ValueError(token)

    def _conditional(self) -> Number:
        value = self._binary(0)
        if self._left[-1] != "?":
            return value
        self._take("?")
        first = self._conditional()
        self._take(":")
        second = self._conditional()
        return first if value else second

    def _binary(self, least: int) -> Number:
        value = self._operand()
        while self._left[-1] in _BINARY and _BINARY[self._left[-1]][0] >= least:
            level, apply = _BINARY[self._left.pop()]
            value = apply(value, self._binary(level + 1))
        return value

    def _operand(self) -> Number:
        token = self._left.pop()
        if token in _UNARY:
            return _UNARY[token](self._operand())
        if token != "(":
            return self._literal(token)
        if words := self._cast():
            value = self._operand()
            if "*" not in words and (bits := min(_NARROW.get(word, 99) for word in words)) < 99:
                least = 0 if any(word[0] == "u" for word in words) else -(1 << bits - 1)
                return (int(value) - least) % (1 << bits) + least
            self._unsigned |= not words.isdisjoint(("unsigned", "uint32_t", "uint64_t", "size_t"))
            self._long |= not words.isdisjoint(("long", "uint64_t", "size_t"))
            return float(value) if words & {"float", "double"} else value
        value = self._conditional()
        self._take(")")
        return value

    def _cast(self) -> set[str]:
        """Take the type that follows an opening bracket, if one does."""
        count = self._left[::-1].index(")")
        words = set(self._left[len(self._left) - count :])
        if not all(w == "*" or self._is_type(w) for w in words):
            return set()
        del self._left[-count - 1 :]
        return words

    def _is_type(self, word: str) -> bool:
        return word.isidentifier() and word not in self._enumerators and word not in _WORDS

    def _literal(self, token: str) -> Number:
        if token.endswith("'"):
            inside = token[token.index("'") + 1 : -1]
            return ord(codecs.decode(inside, "unicode_escape") if _ESCAPE.match(inside) else inside)
        if (name := token.rpartition("::")[2]).isidentifier():
            return self._enumerators[name] if name in self._enumerators else _WORDS[name]
        text = token.lower().replace("'", "")
        if not (whole := _INTEGER.fullmatch(text)):
            return (float.fromhex if "x" in text else float)(text.rstrip("fl"))
        self._unsigned |= "u" in whole[2]
        self._long |= "l" in whole[2]
        return int(whole[1], 8 if whole[1].isdigit() and whole[1][0] == "0" else 0)
