"""From a log's bytes to its messages."""

import io
import itertools
import re
from collections.abc import Iterator

from hetval.groups import distinct
from hetval.logs.compilers import diagnostics
from hetval.logs.ending import with_ending
from hetval.logs.excerpts import Scanner
from hetval.logs.forms import FORMS, Form
from hetval.logs.known import known_in
from hetval.logs.passage import Passage, unwrap
from hetval.logs.patterns import compiled
from hetval.logs.stages import stage_of
from hetval.model.log import BuildLog, Diagnostic, Message

_MOST_ERRORS = 50  # of unknown meaning in one passage: only the first are ever shown
_MOST_PATHS = 50
_PATH = re.compile(r"(?<![\w.])/[^\s':(),]+")
_FRAME = re.compile(r"File '?(/[^\s':]{1,400})")
_SYMBOL_KINDS = ("unlinked", "unbound", "defined")
_FILE = re.compile(r"[^\s':(),]+\.(?:[oa]|so[.\d]*|dylib|c|cc|cpp|cxx|cu|[fF](?:90)?)(?=[:(\s]|$)")
# Intel's, Apple's and LLVM's linkers say after the symbol who uses it.
_USER = re.compile(r"(?::\s[^']{1,300}? in|\s+Referenced in|\s+referenced by) (\S{1,300})")
_DRIVER = re.compile(r"ld returned|linker command failed|errors? generated|symbol\(s\) not found")


def read_log(stream: io.BufferedReader, name: str) -> BuildLog:
    """Read a plain or gzipped log to its end. One that is no text is an `InputError`."""
    scanner = Scanner(stream, name)
    messages: dict[tuple[int, str, str], Message] = {}
    errors: list[Diagnostic] = []
    frames: list[str] = []
    for excerpt in scanner:
        passage = Passage(excerpt)
        for message in (*known_in(passage), *_messages(passage)):
            messages.setdefault((message.line, message.kind, message.name), message)
        errors += diagnostics(passage)
        frames = (frames + _FRAME.findall(passage.text))[-_MOST_PATHS:]
    if not messages:
        scanner.require_text(0.05)
    found = with_ending([*messages.values()], Passage(scanner.tail))
    ordered = tuple(sorted(found, key=lambda message: message.line))
    named = (path for message in ordered[:_MOST_PATHS] for path in _PATH.findall(message.quote))
    paths = distinct(named, reversed(frames))
    return BuildLog(name, ordered, tuple(errors), scanner.lines, scanner.stopped_at, paths)


def _messages(passage: Passage) -> Iterator[Message]:
    for form in FORMS:
        if form.word not in passage.text:
            continue
        matches = (
            match
            for match in compiled(form.pattern).finditer(passage.text)
            if passage.counts(match.start()) and not _is_harmless(passage, match.start())
        )
        most = _MOST_ERRORS if form.kind in ("error", "aftermath") else None
        for match in itertools.islice(matches, most):
            yield _message(passage, form, match)


def _is_harmless(passage: Passage, offset: int) -> bool:
    """Whether a line only warns, is echoed source, or is the driver's last word on a probe."""
    before = passage.before(offset)
    if "'" in before and passage.is_underlined(offset):
        return True
    if re.search(r"(?:[Ww]arning|WARNING|: note) ?:(?!.*(?:\berror|\(\.text))", before):
        return True
    line_start = offset - len(before)
    is_driver = _DRIVER.search(before + passage.after(offset))
    return bool(is_driver and line_start and passage.in_probe(line_start - 1))


def _message(passage: Passage, form: Form, match: re.Match[str]) -> Message:
    groups = match.groupdict()
    name, detail = groups.get("name") or "", unwrap(groups.get("detail") or "")
    before = passage.before(match.start())
    macos = form.macos or "ld64" in before or _follows_ld64(passage, form, match)
    if form.kind in _SYMBOL_KINDS:
        name, version = _symbol(name, macos)
        # `foo@@V` comes from a library that has the version, so only `foo@V` says anything.
        if form.kind != "defined" and not version.startswith("@"):
            detail = detail or version
    user = _USER.match(passage.text, match.end()) if form.kind == "unlinked" else None
    files = _FILE.findall(user[1] if user else before)
    quote = passage.quote(*match.span())
    if form.kind == "error":
        quote = f"{quote} {passage.reason(match.start())}".rstrip()
    return Message(
        kind=form.kind,
        line=passage.line(match.start()),
        quote=quote,
        name=unwrap(name),
        detail=detail,
        file=files[0] if files else "",
        macos=macos,
        stage=form.stage or stage_of(form.kind, quote),
    )


def _follows_ld64(passage: Passage, form: Form, match: re.Match[str]) -> bool:
    return form.kind == "defined" and "ld64" in passage.text[: match.start()][-600:]


def _symbol(text: str, macos: bool) -> tuple[str, str]:
    """A symbol's name as C would spell it, and its version."""
    text = re.split(r"\s(?:>>>|referenced by|\[--no-allow)", text)[0].strip().rstrip(".\\")
    is_plain = re.fullmatch(r"[\w$.@\n]+", text)
    if is_plain and not re.match(r"(?:operator|typeinfo|vtable)\n", text):
        text = text.replace("\n", "")  # a terminal broke the line inside the name
    name, _, version = text.partition("@")
    return (name.removeprefix("_") if macos and is_plain else name), version
