"""The patterns of messages.

They are regular expressions in which a space stands for any gap, since mail wraps lines anywhere.
None is tied to the start of a line unless it must be, and every repeat is bounded. `'` is any
quotation mark.
"""

import functools
import re

_LITERAL = re.compile(r"(?:(?:[^\\.^$*+?{}\[\]|()']|\\\W)(?![?*{]))*")

_PIECE = re.compile(r"\\.|\[(?:\\.|[^\]])*\]|[.'](?![*+{])|\$")
_CHARACTER = r"(?:.[\x80-\xbf]{0,2}+)"
_RAW = {".": _CHARACTER, "'": _CHARACTER, "$": r"\r?$"}


def _gaps(pattern: str) -> str:
    return pattern.replace(" ?", r"\s{0,40}+").replace(" ", r"\s[\s>]{0,40}+")


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiled on first use: one log needs few of them."""
    return re.compile(_gaps(pattern), re.MULTILINE | re.ASCII)


@functools.cache
def for_bytes(pattern: str) -> str:
    """The pattern without its groups, for UTF-8 that has not been cleaned."""
    ungrouped = re.sub(r"\(\?P<\w+>", "(?:", _gaps(pattern))
    return _PIECE.sub(lambda piece: _RAW.get(piece[0], piece[0]), ungrouped)


@functools.cache
def opening(pattern: str) -> str:
    """The plain text that every match starts with, unless it was wrapped."""
    match = _LITERAL.match(pattern)
    return re.sub(r"\\(\W)", r"\1", match[0]).rstrip() if match else ""
