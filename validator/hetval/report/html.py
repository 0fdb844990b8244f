"""The report as one page that needs no other file and runs no script."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import jinja2

from hetval.knowledge import gpus
from hetval.model.gpu import Arch
from hetval.model.report import Examined, Finding, Report
from hetval.model.variant import Variant
from hetval.report import digest, graph, grid, machines

MAX_LOG_BYTES = 200_000  # the end of one log
MAX_ALL_LOGS_BYTES = 8_000_000

_TERMINAL_STYLE = re.compile(r"\x1b\[[0-9;]*[mK]")


class _Coverage(NamedTuple):
    """How a binary runs on each known GPU: `native`, `PTX` or `none`."""

    path: str
    code: tuple[str, ...]
    runs: list[str]


class _Panel(NamedTuple):
    """What the page shows of one variant."""

    variant: Variant
    causes: list[digest.Cause]
    examined: list[Examined]
    log: str


def render(report: Report) -> str:
    """The page. Every value is escaped by the template engine."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("hetval.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(digest=digest, graph=graph, coverage=_coverage)
    known = {variant.id for variant in report.variants}
    page = environment.get_template("page.html").render(
        report=report,
        matrix=digest.Matrix(report.variants),
        grid=grid.lay_out(report.variants),
        machines=machines.table(report),
        panels=_panels(report),
        loose=[binary for binary in report.examined if binary.variant not in known],
    )
    return digest.printable(page).strip()


def _panels(report: Report) -> list[_Panel]:
    findings: dict[str, list[Finding]] = defaultdict(list)
    for finding in report.findings:
        for name in finding.variants:
            findings[name].append(finding)
    examined = defaultdict(list)
    for binary in report.examined:
        examined[binary.variant].append(binary)
    log_bytes = min(MAX_LOG_BYTES, MAX_ALL_LOGS_BYTES // max(1, len(report.variants)))
    return [
        _Panel(item, digest.causes(findings[item.id]), examined[item.id], _tail(item, log_bytes))
        for item in report.variants
    ]


def _tail(variant: Variant, limit: int) -> str:
    """The end of a variant's log, which is where a failure is."""
    if not variant.log:
        return ""
    if not Path(variant.log).is_file():
        return "[The log is not in this copy of the run.]"
    with open(variant.log, "rb") as file:
        skipped = file.seek(max(0, file.seek(0, os.SEEK_END) - limit))
        text = _TERMINAL_STYLE.sub("", file.read(limit).decode(errors="replace"))
    return f"[The first {skipped:,} bytes are left out.]\n{text}" if skipped else text


def _coverage(examined: Sequence[Examined]) -> Iterator[tuple[list[Arch], list[_Coverage]]]:
    """A table for each vendor: its usual GPUs, and the binaries that have code for it."""
    holders = defaultdict(list)
    for item in examined:
        for vendor in sorted({gpus.arch_named(name).vendor for name in item.gpu_code}):
            holders[vendor].append(item)
    for vendor, items in holders.items():
        usual = gpus.known_gpus(vendor)
        rows = [_Coverage(x.path, x.gpu_code, [_how(x.gpu_code, g) for g in usual]) for x in items]
        yield usual, rows


def _how(names: Sequence[str], gpu: Arch) -> str:
    usable = [code for code in map(gpus.arch_named, names) if gpus.runs_on(code, gpu)]
    return "none" if not usable else "PTX" if all(code.portable for code in usable) else "native"
