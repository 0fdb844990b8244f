"""Find the entries of knowledge/messages in a passage."""

import functools
import itertools
import re
from collections.abc import Iterator

from hetval.knowledge.messages import known_messages
from hetval.logs.passage import Passage, unwrap
from hetval.logs.patterns import compiled, opening
from hetval.logs.stages import stage_of
from hetval.model.log import Known, Message

_MOST = 200  # matches of one pattern in one passage
_NEAR = 1500  # characters on each side
_FILE = re.compile(r"[^\s':(),]+\.(?:[oa]|so[.\d]*|dylib|[ch](?:c|pp|xx)?|cuh?|[fF]\d*)(?=[:(\s])")
# The level of a line in Python's warnings, glog, NCCL, ONNX Runtime and most loggers.
_WARNS = re.compile(r"[Ww]arning ?[:\]]|\bWARN(?:ING)?\b|\b[WI](?:\d{4} |:| \S+\])")
_LOUD = re.compile(r"\w(?:Error|Exception): |\b(?:error|ERROR): ")


def known_in(passage: Passage) -> Iterator[Message]:
    """The messages, in the order of their entries, with those that yield last."""
    plain = unwrap(passage.text.replace(">", " "))
    for words, pattern, known in _patterns():
        if words in plain:
            matches = itertools.islice(compiled(pattern).finditer(passage.text), _MOST)
            yield from filter(None, (_message(passage, known, match) for match in matches))


@functools.cache
def _patterns() -> list[tuple[str, str, Known]]:
    """Each with the words that it opens with: a quick test before it runs."""
    return [
        (unwrap(opening(pattern).replace(">", " ")), pattern, known)
        for known in sorted(known_messages(), key=lambda known: known.yields)
        for pattern in known.says
    ]


def _message(passage: Passage, known: Known, match: re.Match[str]) -> Message | None:
    start, before = match.start(), passage.before(match.start())
    is_source = "'" in before and passage.is_underlined(start)
    values = None if is_source or not passage.counts(start) else _values(passage, known, match)
    # A wrapper may pass on all that its child printed as INFO, a crash included.
    is_info = "INFO" in before and known.means not in ("error", "aftermath")
    warns = bool(is_info or _WARNS.search(before)) and not _LOUD.search(before + match[0])
    # A program that warns at load or run time has usually lost something. A build tool has not.
    matters = known.rule and (known.severity != "error" or known.stage in ("load", "run"))
    if values is None or (warns and not matters):
        return None
    span = match.span("why") if match.groupdict().get("why") else match.span()
    quote, files = passage.quote(*span), _FILE.findall(f"{before} ")
    return Message(
        kind=known.means,
        line=passage.line(span[0]),
        quote=quote,
        name=values.get("name", ""),
        file=files[-1] if files and known.stage in ("compile", "link", "load") else "",
        stage=known.stage or stage_of(known.means, quote),
        known=known,
        values=values,
        warns=warns,
    )


def _values(passage: Passage, known: Known, match: re.Match[str]) -> dict[str, str] | None:
    """What the entry's groups hold; None if one of its conditions is not met."""
    start, end = match.span()
    line = passage.before(start) + passage.after(start)
    if known.unless and compiled(known.unless).search(line):
        return None
    around = passage.text[max(0, start - _NEAR) : end + _NEAR]
    groups = match.groupdict()
    for pattern, text in ((known.line, line), (known.near, around)):
        if not (found := compiled(pattern).search(text)):
            return None
        groups |= {key: value for key, value in found.groupdict().items() if value}
    return {key: unwrap(value) for key, value in groups.items() if value}
