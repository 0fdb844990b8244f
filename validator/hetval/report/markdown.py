"""The report as one pull-request comment.

Anything in users' text that a forge could act on (markup, links, mentions, issue references,
emoji) goes into a code span, the only place where none of those is recognised.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from hetval.groups import group
from hetval.model.report import Report
from hetval.model.variant import Variant
from hetval.report import digest, machines
from hetval.report.digest import Cause, Gap, Matrix, count, one_line
from hetval.report.grid import lay_out

MARKER = "<!-- hetval report -->"  # lets a pipeline find the comment that it should update
MAX_BYTES = 60_000  # GitHub refuses a comment of more than 65,536 characters
MOST_EVIDENCE = 20
MOST_SUBJECTS = 6

_ICONS = {
    **dict.fromkeys(("pass", "passed"), "✅"),
    **dict.fromkeys(("fail", "failed", "unsolvable", "error"), "❌"),
    **dict.fromkeys(("incomplete", "blocked"), "⏸️"),
    "warning": "⚠️",
}
_WORD = re.compile(r"(?<!\S)(?P<open>[(\"']*)(?P<word>`[^`]+`|\S+?)(?P<close>[.,;:?!)\"']*)(?!\S)")
_HARMLESS = re.compile(r"(?!.*(?:www\.|gh-\d))[^\W_]+(?:[-.,'/+][^\W_]+)*\+*", re.IGNORECASE)


def render(report: Report) -> str:
    """GitHub-flavoured Markdown of at most `MAX_BYTES`; it says what it had to leave out."""
    matrix = Matrix(report.variants)
    causes = digest.causes(report.findings)
    blocks = [MARKER, f"## hetval: {_marked(report.verdict)}", prose(digest.totals(report))]
    if report.change:
        blocks.append(digest.CHANGES[report.change])
    blocks += _fitting((prose(sentence) for sentence in report.summary), 4_000, "remark")
    if report.variants:
        blocks.append(_matrix(report.variants))
    if report.machines:
        rows = [[*map(prose, row[:-1]), _marked(row[-1])] for row in machines.table(report)]
        blocks.append("\n".join(_fitting(_table(rows), 8_000, "machine")))
    closing = []
    if gaps := digest.gaps(report.unchecked):
        closing = ["### Not checked", "\n".join(_fitting(map(_gap, gaps), 10_000, "reason"))]
    if excuses := digest.excuses(report.excused):
        listed = (f"- {prose(title)}: {_names(lines)}" for title, lines in excuses.items())
        closing += ["### Excused", "\n".join(_fitting(listed, 10_000, "excuse"))]
    new = [_cause(cause, matrix) for cause in causes if not cause.finding.in_base]
    old = [_cause(cause, matrix) for cause in causes if cause.finding.in_base]
    compared = any(finding.in_base is not None for finding in report.findings)
    for title, entries in ("New findings" if compared else "Findings", new), ("In the base", old):
        if entries:
            room = MAX_BYTES - 500 - _size([*blocks, *closing])
            blocks += [f"### {title} ({len(entries):,})", *_fitting(entries, room, "finding")]
    return "\n\n".join([*blocks, *closing])


def code(text: str) -> str:
    """A code span that holds any text."""
    text = one_line(text, 300).strip()
    if not text or "`" not in text:
        return f"`{text}`" if text else ""
    ticks = _fence(text, 1)
    return f"{ticks} {text} {ticks}"


def prose(text: str) -> str:
    """A sentence on one line, with every word that isn't plain in a code span."""

    def guard(match: re.Match[str]) -> str:
        word = match["word"]
        starts_list = match.start() == 0 and word.isdecimal() and match["close"]
        if starts_list or not _HARMLESS.fullmatch(word):
            word = code(word[1:-1] if re.fullmatch("`[^`]+`", word) else word)
        return match["open"] + word + match["close"]

    return _WORD.sub(guard, one_line(text).strip())


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _marked(word: str) -> str:
    return f"{_ICONS.get(word, '')} {prose(word)}".strip()


def _size(blocks: Iterable[str]) -> int:
    return sum(len(block.encode()) + 2 for block in blocks)


def _fitting(blocks: Iterable[str], room: int, noun: str) -> Iterator[str]:
    """The blocks that fit, then a count of the others."""
    left_out = 0
    for block in blocks:
        if _size([block]) <= room:
            room -= _size([block])
            yield block
        else:
            left_out += 1
    if left_out:
        yield f"\n**{count(left_out, 'more ' + noun)} left out:** see the HTML or JSON report."


def _matrix(variants: Sequence[Variant]) -> str:
    """The grid or, if that is too large to take in, each package's totals."""
    grid = lay_out(variants)
    if len(grid.rows) <= 60:
        rows = [["", *(prose(", ".join(column)) for column in grid.columns)]]
        for row in grid.rows:
            cells = (_tally(grid.cells.get((row, column), ())) for column in grid.columns)
            rows.append([prose(", ".join(row)), *cells])
        if _size(lines := _table(rows)) <= 20_000:
            return "\n".join(lines)
    worst_first = sorted(variants, key=lambda variant: variant.status in ("passed", "resolved"))
    packages = group(worst_first, lambda variant: variant.package)
    rows = [["Package", "Variants"], *([prose(name), _tally(of)] for name, of in packages.items())]
    return "\n".join(_fitting(_table(rows), 10_000, "package"))


def _tally(variants: Sequence[Variant]) -> str:
    if len(variants) == 1:
        return _marked(variants[0].status)
    statuses = Counter(variant.status for variant in variants)
    return ", ".join(f"{_marked(status)} ({number:,})" for status, number in statuses.items())


def _table(rows: list[list[str]]) -> list[str]:
    header, *body = ([cell.replace("|", r"\|") for cell in row] for row in rows)
    return [f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *body)]


def _names(names: Sequence[str]) -> str:
    shown = [code(name) for name in names[:MOST_SUBJECTS]]
    return digest.some([*shown, *names[MOST_SUBJECTS:]], MOST_SUBJECTS)


def _cause(cause: Cause, matrix: Matrix) -> str:
    finding = cause.finding
    title = f"#### {_marked(finding.severity)}: {code(finding.rule)} in {_names(cause.subjects)}"
    parts = [title, prose(digest.message(finding))]
    if cause.evidence:
        lines = [one_line(line, 300) for line in cause.evidence[:MOST_EVIDENCE]]
        if (rest := len(cause.evidence) - MOST_EVIDENCE) > 0:
            lines.append(f"... and {rest:,} more")
        fence = _fence("\n".join(lines), 3)
        block = "\n".join([f"{fence}text", *lines, fence])
        folded = f"<details><summary>Evidence</summary>\n\n{block}\n\n</details>"
        parts.append(folded if len(lines) > 5 else block)
    facts = {
        "In": prose(matrix.describe(cause.variants)),
        "On": _names(cause.machines),
        "Stage": prose(finding.stage or ""),
        "At": _names(cause.locations),
        "Fix": prose(finding.fix),
    }
    parts.append("\n".join(f"- **{label}:** {fact}" for label, fact in facts.items() if fact))
    return "\n\n".join(filter(None, parts))


def _gap(gap: Gap) -> str:
    label = f"{_marked('incomplete')}: " if gap.required else ""
    return f"- {label}{_names(gap.subjects)}, {prose(gap.what)}: {prose(gap.why)}"
