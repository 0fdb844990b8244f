"""An excerpt without what terminals, CI services, build tools and mail programs added to it."""
# ruff: noqa: RUF001 (it maps look-alike quotation marks)

import bisect
import html
import re

from hetval.logs.excerpts import Excerpt

_ESCAPES = re.compile(
    r"(?:\x1b|\^\[)\[[\d;?]{0,20}[A-Za-z]|\x1b\]8;[^\x07\x1b\n]{0,500}(?:\x07|\x1b\\)|\x1b\(B"
    r"|[\x00-\x08\x0e-\x1f\ufeff]|\r+(?=\n)(?<!\r\r\r\r)"
)
# Quoted-printable mail breaks a full line anywhere, and marks that with `=`.
_SOFT_BREAK = re.compile(r"^(.{72,74}[^=\n])=\n(\S*)", re.MULTILINE)
# The tags of archives and forums, and Markdown's escapes.
_MARKUP = re.compile(r"</?(?:br ?/?|em|I|pre|code|span|div)>|\[/?code\]|\\(?=[_*`<>#])")
_ENTITY = re.compile(r"&(?:[lg]t|amp|quot|nbsp|[lr][sd]quo|#39|#x27|#82[12]\d);")
# Quotation marks of any language, and what a wrong encoding makes of GCC's.
_QUOTES = re.compile(
    r"[«‹][ \u202f]|[ \u202f][»›](?!\w)|â€[˜™œ]?|â[\x80-\x9f]{0,2}|=E2=80=9[89]"
    r"|\\xe2\\x80\\x9[89]|[`\"‘’‚“”„«»‹›´′「」\ufffd]+"
)  # fmt: skip
_PREFIX = re.compile(
    r"^(?:[ \t]*+(?:"
    r"[>│┃]|[A-Z]{2,3}> |\| |##\[\w+\]"  # mail, rattler-build, CI
    r"|\[rank\d+\]:|E {3}"  # torchrun, pytest
    r"|\[?(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?\]?"
    r"|\#\d+ \d+\.\d+ |\d+: |\d+ {2,}(?![ |])"  # Docker, CTest, Spack
    r")){0,12}[ \t]*",
    re.MULTILINE,
)
# A bold or italic line, as mail programs write it in plain text.
_EMPHASIS = re.compile(r"^([*/]) ?(?!\*)(.*)\1 ?$", re.MULTILINE)

# Configure scripts compile small programs to see what works, so those may fail in a good build.
_PROBE_FILE = re.compile(
    r"conftest(?!\.py)|cmTC_|cmTryCompile|CMakeTmp|CMakeScratch|meson-private|CompilerId[A-Z]"
)
_PROBE = re.compile(
    r"^configure:\d+: (?!result|checking|error|\$\?).*(?:\n(?!configure:\d+: ).*)*"
    r"|^configure: failed program was:(?:\n(?!configure:\d+: ).*)*"
    r"|^(?:Run Build Command|Compiling the \w+ compiler identification).*"
    r"(?:\n(?!-- |exitCode|CMake Error|\n).*+(?<!/fast\] Error 2)(?<!subcommand failed\.))*\n?.*"
    # What a test prints on its way to passing, in pytest, CTest and GoogleTest.
    r"|^=+ (?:XFAILURES|XPASSES|PASSES) =+(?:\n(?!=+ ).*)*"
    r"|^Start +\d+: .*(?:\n(?!Start |\d+/\d+ Test).*)*+\n\d+/\d+ Test .*(?:Passed|Skipped) "
    r"|^\[ RUN +\].*(?:\n(?!\[ +[A-Z]+ +\]).*)*+\n\[ +(?:OK|SKIPPED) +\]"
    # Python reports these and goes on.
    r"|^Exception ignored .*(?:\n(?![\w.]+(?:Error|Exception|Interrupt|Exit)\b).*){0,40}+"
    r"\n[\w.]+(?:Error|Exception|Interrupt|Exit)\b.*",
    re.MULTILINE,
)
# A line that may hold an error's words, and reports none.
_QUIET = re.compile(
    r"\b(?:XFAIL|XPASS|SKIPPED|PASSED)\b|^(?:SKIP|PASS): |\.\.\. (?:ok$|skipped\b|expected failure)"
    r"|^(?:ok \d|not ok \d.*# TODO|Start +\d+: |\[ +(?:RUN|OK) +\])"
    r"|Test +#\d+: .*(?:Passed|Skipped)"
    r"|^(?:checking (?:for|whether|if)|-- (?:Looking for|Performing Test)) (?!.*error:)"
    r"|(?i:(?:errors?(?: code)?|aborted|killed|terminated) ?[:=] ?"
    r"(?:0|none|no errors?|success)\W{0,2}$)"
    r"|^(?:\$|\++) .*\b(?:echo|grep|printf)\b|^(?:echo|raise) |\(ignored\)|: ignored\."
    # The subject of a commit, as git shows it.
    r"|^HEAD is now at |^Previous HEAD position "
    r"|^(?!\d+ )[0-9a-f]{7,12} (?:[A-Z][a-z]+ |\(HEAD)"
    r"|^(?:[-*] )?(?:Fix(?:e[sd])?|Avoid|Prevent) (?!.*error:)"
)
_CARET = re.compile(r".{0,300}+\n[~ ]*+\^")
_REASON = re.compile(
    r".{0,300}+(?<=:)\n{1,2}((?:(?!-- |Call Stack|CMake Error|make\b).{1,400}+\n?){1,5})"
)
_CMAKE_ERROR = re.compile(r"^CMake Error.*(?:\n(?!-- ).*)*", re.MULTILINE)


class Passage:
    """Cleaned text that still knows its line numbers. All quotation marks have become `'`."""

    def __init__(self, excerpt: Excerpt) -> None:
        text = _ESCAPES.sub("", excerpt.text).replace("##[error]", "Error: ")
        text = _SOFT_BREAK.sub("\\1\\2\n", text) if "=\n" in text else text
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", text))
        text = _PREFIX.sub("", text.replace("\xa0", " ").replace("\uff1a", ": "))
        text = _QUOTES.sub("'", _EMPHASIS.sub(r"\2", text))
        self._excerpt = excerpt
        self._breaks = [match.start() for match in re.finditer("\n", text)]
        if text.count("\n\n") > 0.45 * len(self._breaks):  # some mail programs double every break
            text = text.replace("\n\n", " \n")
        # A progress bar's carriage returns end a line, but editors don't count them.
        self.text = text.replace("\r", "\n")
        self._probes = _edges(_PROBE, self.text)
        self._cmake_errors = _edges(_CMAKE_ERROR, self.text)

    def line(self, offset: int) -> int:
        """The log's line number at an offset in `text`."""
        return self._excerpt.first_line + bisect.bisect_left(self._breaks, offset)

    def before(self, offset: int) -> str:
        """The line up to an offset."""
        return self.text[max(0, offset - 300) : offset].rpartition("\n")[2]

    def after(self, offset: int) -> str:
        """The line from an offset."""
        return self.text[offset : offset + 300].partition("\n")[0]

    def is_underlined(self, offset: int) -> bool:
        """Whether a compiler's caret follows this line, which makes it a line of source."""
        return _CARET.match(self.text, offset) is not None

    def quote(self, start: int, end: int) -> str:
        """The lines that hold a match, as one."""
        whole = self.before(start) + self.text[start : min(end, start + 300)] + self.after(end)
        return unwrap(whole)[-400:]

    def reason(self, offset: int) -> str:
        """The paragraph under this line, if the line is only a heading."""
        match = _REASON.match(self.text, offset)
        return unwrap(match[1])[:400] if match else ""

    def counts(self, offset: int) -> bool:
        """Whether a message here is the job's own: not a probe's, a passing test's or source."""
        before = self.before(offset)
        if self.line(offset) not in self._excerpt.core or re.match(r"\d+ +\| ", before):
            return False
        return not _QUIET.search(before + self.after(offset)) and not self.in_probe(offset)

    def in_probe(self, offset: int) -> bool:
        """Whether a probe printed this. One that CMake quotes as its reason to stop is real."""
        if bisect.bisect(self._cmake_errors, offset) % 2:
            return False
        line = self.before(offset) + self.after(offset)
        return bool(bisect.bisect(self._probes, offset) % 2 or _PROBE_FILE.search(line))


def unwrap(text: str) -> str:
    """Text on one line, with single spaces."""
    return " ".join(text.split())


def _edges(pattern: re.Pattern[str], text: str) -> list[int]:
    """Where matches start and end: an offset is inside one if an odd number come before it."""
    return [edge for match in pattern.finditer(text) for edge in match.span()]
