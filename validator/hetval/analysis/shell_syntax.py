"""Split a shell script into its simple commands. What it doesn't understand, it steps over."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hetval import patterns

UNKNOWN = "\0"  # stands for text that only a run would give

_SUBSTITUTION = r"\$\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\)|`[^`]*+`"
_BRACES = r"\$\{(?:[^{}\n]|\{[^{}\n]*+\})*+\}"
_QUOTED = rf"""'[^']*+'|"(?:\\.|{_SUBSTITUTION}|[^"\\])*+\""""
_WORD = rf"""(?:\\.|{_QUOTED}|{_SUBSTITUTION}|{_BRACES}|(?<==)\([^()]*+\)|[^\s;&|()<>])++"""
_TOKEN = patterns.lazy(
    r"""\\\n|\#[^\n]*|(?<!<)<<-?[ \t]*["'\\]?(?P<document>[A-Za-z_]\w*)["']?"""
    rf"|\d?(?:&?>>?|<+)&?[ \t]*(?:{_WORD})?|(?P<end>&&|\|\||;;|\(\)|[\n;&|()])|(?P<word>{_WORD})",
    re.DOTALL,
)
_INNER = patterns.lazy(rf"\\.|'[^'\"]*+'|({_SUBSTITUTION})", re.DOTALL)
_OPENS = frozenset(("if", "while", "until", "case", "for", "{"))
_CLOSES = frozenset(("fi", "done", "esac", "}"))
_KEYWORDS = (_OPENS - {"case", "for"}) | _CLOSES | {"then", "else", "elif", "do", "!", "function"}
_LEADING = _KEYWORDS | _OPENS


_List = tuple[int, list[str], str]  # its line, its words and the operator that ends it


class Command(NamedTuple):
    """Its words are as written, but for `$(...)`, which is a command of its own."""

    line: int
    words: list[str]
    end: str  # the operator that follows it
    always: bool  # it stands outside every branch, loop and function
    is_condition: bool
    function: str  # the one that it is part of


def commands(text: str, first_line: int = 1, depth: int = 0) -> Iterator[Command]:
    """In the order in which they are written."""
    blocks: list[str] = []  # the name of each open function, and "" for any other block
    named = before = ""
    for line, words, end in _without_patterns(lists(text, first_line)):
        is_condition = False
        while words and words[0] in _LEADING:
            if (word := words[0]) in _OPENS:
                blocks.append(named)
            named = words.pop(1) if word == "function" and words[1:] else ""
            del blocks[len(blocks) - (word in _CLOSES) :]
            is_condition |= word in ("if", "elif", "while", "until")
            if word not in _KEYWORDS:
                break
            del words[0]
        if end == "()":
            named = words[0] if words else named
        elif words:
            always = not blocks and before not in ("&&", "||")
            whole = " ".join(words)
            nests = "$(" in whole or "`" in whole
            plain = list(map(without_substitutions, words)) if nests else words
            own = Command(line, plain, end, always, is_condition, next(filter(None, blocks), ""))
            for inner in filter(None, _INNER.findall(whole) if nests and depth < 3 else ()):
                for item in commands(inner.removeprefix("$")[1:-1], line, depth + 1):
                    yield item._replace(always=False, function=own.function)
            yield own
        before = end if words or end != "\n" else before


def without_substitutions(word: str) -> str:
    """What a `$(...)` gives is unknown."""
    return _INNER.sub(lambda match: UNKNOWN if match[1] else match[0], word)


def _without_patterns(items: Iterator[_List]) -> Iterator[_List]:
    """Those of `case` follow its `in` or a `;;`, up to a `)`."""
    in_pattern = False
    for line, words, end in items:
        in_pattern &= words[:1] != ["esac"]
        if not in_pattern:
            starts = next((word for word in words if word not in _KEYWORDS), "") == "case"
            in_pattern = starts or end == ";;"
            yield line, words[: words.index("case") + 2] if starts else words, end
        in_pattern &= end != ")"


def lists(text: str, line: int) -> Iterator[_List]:
    """The words up to each operator, without comments, redirections and here-documents."""
    words: list[str] = []
    position, document, start = 0, "", line
    while token := _TOKEN.search(text, position):
        whole, named, end, word = token.group(0, "document", "end", "word")
        position, line, document = token.end(), line + whole.count("\n"), named or document
        if word:
            words.append(word)
        elif _is_in_test(words, whole):
            words += [] if whole.strip() in ("", "\\") else [whole]
        elif end:
            yield start, words, end
            if document and end == "\n":
                last = re.compile(rf"(?m)^\t*{document}$|\Z").search(text, position)
                assert last
                line += text.count("\n", position, last.end())
                position, document = last.end(), ""
            words, start = [], line
    yield start, words, "\n"


def _is_in_test(words: list[str], token: str) -> bool:
    """Between `[[` and `]]`, operators are words."""
    is_open = "[[" in words[:4] and "]]" not in words[-200:]
    return is_open and (token != "\n" or words[-1] in ("[[", "&&", "||"))
