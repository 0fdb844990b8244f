"""Stream a log of any size, and keep only the stretches around words that errors have.

Everything here counts bytes, not lines, so a very long line costs no more than many short ones.
"""

import functools
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ahocorasick_rs import BytesAhoCorasick, Implementation

from hetval.errors import InputError
from hetval.knowledge.messages import known_messages
from hetval.logs.patterns import for_bytes, opening

MAX_UNPACKED = 2**30  # of a gzipped log
MAX_EXCERPTS = 8 * 2**20
MAX_REPEATED = 2**17  # bytes of excerpts spent on one message, digits aside
BLOCK = 2**22
POST = 2**15  # a log this short may be a post, wrapped anywhere, and is read whole
CONTEXT = 1500  # on each side of a word, and as much again to reach the end of a line

# Each word of `forms`, and what must be beside it. The first letter is left off where its case
# varies. The known messages bring their own.
_COLOUR = r"(?:\x1b\[[\d;]*[mK])*"
_GAP = r"\s[\s>]{0,40}"
# Listing every place where these stand would cost more than a pass for each.
_COMMON = {
    "rror": rf"(?<!-Werror){_COLOUR}(?:\s{{0,9}}:(?! *[-+]?\d+[.e]-?\d)|NoKernel|UnsupportedPtx"
    r"|\r?$|\]| (?:#|\(|[A-Z]*\d|at\b|in\b|while|\xc3\x97))",
    "ndefined": r"(?<!-undefined)(?<!,undefined)(?: (?:ref|sym|hidden)| ?\r?$)",
    "not found": r"(?:(?<=[>,)'] not found)|(?<=(?:mbol|rary|mand) not found))",
}
_WORDS = {
    "RROR": r"(?: ?[:(]|_NO_BINARY|_UNSUPPORTED_PTX)",
    "unresolved": r"\s",
    "atal": r"(?<=\b[Ff]atal)\s",
    "*** ": r"(?:\[|No rule)",
    "FAILED": "",
    "not loaded": "",
    "kernel image": "",
    "provided PTX": "",
    "may conflict": "",
    ": line ": r"\d+: ",
    "referenced": rf"{_GAP}from",
    "annot ": "(?:find -l|open shared)",
    "unsupported": rf"{_GAP}(?:GNU|clang|tool)",
    **dict.fromkeys(("(required", "build stopped", "Traceback", "LC_RPATH"), ""),
    **dict.fromkeys(("Expected in", "provides version", "ld returned"), ""),
    # "Error", and GNU ld's "undefined", in other languages.
    **dict.fromkeys(("rreur", "Fehler", "错误", "錯誤", "エラー", "шибка", "омилка"), r"\W"),
    **dict.fromkeys(("Verweis", "sin definir", "non definito", "indéfinie", "não definida"), ""),
    **dict.fromkeys(("odefinierad", "ссылка", "посилання", "未定", "ない参照"), ""),
}
_STRAY = 8  # control characters that even the shortest log may have
_DIGITS = b"0123456789"
_CONTROL = bytes(set(range(32)) - set(b"\b\t\n\f\r\x1b"))


@dataclass(frozen=True)
class Excerpt:
    """A stretch of a log. Only the lines in `core` are sure to have their context with them."""

    first_line: int
    text: str
    core: range


class Scanner:
    """Iterate once for the excerpts; the attributes then describe the whole log."""

    def __init__(self, stream: io.BufferedReader, name: str) -> None:
        self._stream = stream
        self._name = name
        self._spent: Counter[bytes] = Counter()
        self.lines = 0
        self.tail = Excerpt(1, "", range(0))
        self.stopped_at: int | None = None
        self.control_share = 0.0  # of the first block: about 0.1 in random bytes, 0 in text

    def __iter__(self) -> Iterator[Excerpt]:
        data, done, line, kept = b"", 0, 1, 0  # `line` is the number of data's first line
        for block in self._blocks():
            data += block
            is_post = not done and len(data) <= POST
            if is_post and block:
                continue
            limit = max(done, len(data) - 2 * CONTEXT) if block else len(data)
            counted, at = 0, line
            for first, last in [(0, limit)] if is_post else self._stretches(data, done, limit):
                start, end = _whole_lines(data, first - CONTEXT, last + CONTEXT)
                at += data.count(b"\n", counted, first)
                counted = first
                kept += end - start
                if kept > MAX_EXCERPTS:
                    self.lines = self.stopped_at = at
                    return
                core = range(at - 3, at + data.count(b"\n", first, last) + 4)
                text = data[start:end].decode(errors="replace")
                yield Excerpt(at - data.count(b"\n", start, first), text, core)
            dropped = max(0, limit - 2 * CONTEXT)
            line += data.count(b"\n", 0, dropped)
            data, done = data[dropped:], limit - dropped
        self.lines = line + data.count(b"\n") - (not data or data.endswith(b"\n"))
        text = data[-4 * CONTEXT :].decode(errors="replace")
        first = line + data.count(b"\n") - text.count("\n")
        self.tail = Excerpt(first, text, range(first, self.lines + 1))

    def _stretches(self, data: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
        """The first and last offsets of each run of nearby words."""
        hits = sorted(self._hits(data, start, end))
        first = 0
        for index, hit in enumerate(hits):
            if index + 1 == len(hits) or hits[index + 1] - hit > 2 * CONTEXT:
                yield hits[first], hit
                first = index + 1

    def _hits(self, data: bytes, start: int, end: int) -> Iterator[int]:
        """Where the words stand, leaving out messages that have been seen often enough."""
        spent = self._spent
        for word, whole in _present(data):
            if (first := data.find(word, start)) < 0:
                continue
            pattern = re.compile(rf"(?:{whole})[^\n]{{0,120}}".encode(), re.MULTILINE)
            found = b"\0".join(pattern.findall(data, first)).translate(None, _DIGITS)
            if not found or all(spent[key] >= MAX_REPEATED for key in set(found.split(b"\0"))):
                continue
            previous = first - 2 * CONTEXT
            for match in pattern.finditer(data, first):
                key = match[0].translate(None, _DIGITS)
                if spent[key] < MAX_REPEATED and (hit := match.start()) < end:
                    spent[key] += min(hit - previous, 2 * CONTEXT)
                    yield (previous := hit)

    def _blocks(self) -> Iterator[bytes]:
        """The log's bytes, and then an empty block."""
        packed = self._stream.peek(2).startswith(b"\x1f\x8b")
        source = gzip.GzipFile(fileobj=self._stream) if packed else self._stream
        size = 0
        try:
            if packed and self._stream.seekable():  # unpacking alone is far quicker than reading
                self._limit(source.seek(MAX_UNPACKED + 1))
                source.seek(0)
            while block := source.read(BLOCK):
                if not size:
                    controls = len(block) - len(block.translate(None, _CONTROL))
                    self.control_share = (controls - _STRAY) / len(block)
                    self.require_text(0.3)
                size += len(block)
                if packed:
                    self._limit(size)
                yield block
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"{self._name} is a damaged gzip file: {error}") from None
        yield b""

    def _limit(self, unpacked: int) -> None:
        if unpacked > MAX_UNPACKED:
            raise InputError(
                f"{self._name} unpacks to more than {MAX_UNPACKED >> 20} MiB; "
                "if that is meant, pipe it through zcat"
            )

    def require_text(self, tolerance: float) -> None:
        """Refuse a file with more than this share of control characters."""
        if self.control_share > tolerance:
            raise InputError(
                f"{self._name} is not a text log: it is binary, UTF-16, or compressed with "
                "something other than gzip"
            )


def _present(data: bytes) -> Iterator[tuple[bytes, str]]:
    """The words that may be in the data, each with the pattern that makes it worth a look."""
    yield from ((word.encode(), word + beside) for word, beside in _COMMON.items())
    for index in {found[0] for found in _finder().find_matches_as_indexes(data, overlapping=True)}:
        word, pattern, is_known = _sought()[index]
        yield word.encode(), for_bytes(pattern) if is_known else re.escape(word) + pattern


@functools.cache
def _sought() -> list[tuple[str, str, bool]]:
    known = [(opening(text), text, True) for entry in known_messages() for text in entry.says]
    return [(word, beside, False) for word, beside in _WORDS.items()] + known


@functools.cache
def _finder() -> BytesAhoCorasick:
    """It finds all the words in one pass, however many there are."""
    return BytesAhoCorasick(
        [word.encode() for word, _, _ in _sought()], implementation=Implementation.DFA
    )


def _whole_lines(data: bytes, start: int, end: int) -> tuple[int, int]:
    """Widen a stretch to the ends of its lines, if they are near."""
    start = max(0, start)
    before = data.rfind(b"\n", max(0, start - CONTEXT), start)
    after = data.find(b"\n", end, end + CONTEXT)
    return (
        before + 1 if before >= 0 else max(0, start - CONTEXT),
        after if after >= 0 else min(len(data), end + CONTEXT),
    )
