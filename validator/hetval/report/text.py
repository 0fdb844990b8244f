"""The report for a terminal: the matrix, the findings by cause, what is unchecked, the verdict."""

import os
import sys
import textwrap
from collections.abc import Iterator, Sequence

from hetval.model.report import Report
from hetval.model.variant import AXES, Variant
from hetval.report import digest, machines
from hetval.report.digest import Cause, Gap, Matrix, one_line, some

WIDTH = 100
MOST_EVIDENCE = 12
MOST_SUBJECTS = 4

_COLOURS = {
    **dict.fromkeys(("error", "fail", "failed", "unsolvable"), "1;31"),
    **dict.fromkeys(("warning", "incomplete", "blocked", "unchecked"), "1;33"),
    **dict.fromkeys(("pass", "passed", "resolved"), "1;32"),
    **dict.fromkeys(("note", "excused"), "1;36"),
}


def render(report: Report) -> str:
    """Plain text, in colour if standard output is a terminal."""
    matrix = Matrix(report.variants)
    blocks = [table(_matrix_rows(report.variants, matrix.keys))] if report.variants else []
    blocks += ["\n".join(_cause(cause, matrix)) for cause in digest.causes(report.findings)]
    blocks.append("\n".join(map(_gap, digest.gaps(report.unchecked))))
    for title, lines in digest.excuses(report.excused).items():
        evidence = (f"    | {one_line(line, 300)}" for line in lines)
        blocks.append("\n".join([f"{_paint('excused')}: {one_line(title)}", *evidence]))
    if report.machines:
        rows = machines.table(report)
        blocks.append(
            table([[*(one_line(c, 80) for c in row[:-1]), _paint(row[-1])] for row in rows])
        )
    closing = [digest.printable(sentence) for sentence in report.summary]
    if report.change:
        closing.append(digest.CHANGES[report.change])
    closing.append(f"{_paint(report.verdict)}: {digest.totals(report)}")
    return "\n\n".join(filter(None, [*blocks, "\n".join(closing)]))


def table(rows: Sequence[Sequence[str]]) -> str:
    """Rows in aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _matrix_rows(variants: Sequence[Variant], keys: Sequence[str]) -> list[list[str]]:
    rows = [["package", "version", *AXES[1:], *map(one_line, keys), "status"]]
    for variant in variants:
        values = (variant.value(key) or "-" for key in (*AXES[1:], *keys))
        cells = [one_line(cell, 60) for cell in (variant.package, variant.version, *values)]
        status = _paint(variant.status)
        if variant.cached or variant.seconds:
            status += " (cached)" if variant.cached else f" ({variant.seconds:.0f} s)"
        rows.append([*cells, status])
    return rows


def _cause(cause: Cause, matrix: Matrix) -> Iterator[str]:
    finding = cause.finding
    age = {True: " (already in the base)", False: " (new)", None: ""}[finding.in_base]
    subjects = one_line(some(cause.subjects, MOST_SUBJECTS))
    yield f"{_paint(finding.severity)}[{one_line(finding.rule)}] {subjects}{age}"
    yield _paragraph("", digest.message(finding))
    for line in cause.evidence[:MOST_EVIDENCE]:
        yield f"    | {one_line(line, 300)}".rstrip()
    if (rest := len(cause.evidence) - MOST_EVIDENCE) > 0:
        yield f"    | ... and {rest:,} more; --format json has them all"
    if finding.stage:
        yield _paragraph("stage: ", finding.stage)
    if cause.variants:
        yield _paragraph("in: ", matrix.describe(cause.variants))
    if cause.machines:
        yield _paragraph("on: ", "; ".join(cause.machines))
    if cause.locations:
        yield _paragraph("at: ", some(cause.locations, MOST_SUBJECTS))
    if finding.fix:
        yield _paragraph("fix: ", finding.fix)


def _gap(gap: Gap) -> str:
    label = _paint("incomplete" if gap.required else "unchecked")
    subjects = one_line(some(gap.subjects, MOST_SUBJECTS))
    return f"{label}[{one_line(gap.what)}] {subjects}\n{_paragraph('', gap.why)}"


def _paragraph(label: str, text: str) -> str:
    """Indented text. Lines are folded at spaces only, so that names and flags can be copied."""
    indent = " " * (2 + len(label))
    lines = [
        folded
        for line in digest.printable(text[:5000]).splitlines()
        for folded in textwrap.wrap(
            line, WIDTH - len(indent), break_long_words=False, break_on_hyphens=False
        )
    ]
    return f"  {label}" + f"\n{indent}".join(lines) + ("..." if len(text) > 5000 else "")


def _paint(word: str) -> str:
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    if plain or word not in _COLOURS or not sys.stdout.isatty():
        return one_line(word)
    return f"\x1b[{_COLOURS[word]}m{word}\x1b[0m"
