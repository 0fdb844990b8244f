"""`hetval pin`: walk a package's published releases, and see where its ABI broke."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Unpack

from hetval import ecosystems
from hetval.commands import Paths, command, texts
from hetval.ecosystems import indexes
from hetval.ecosystems.base import Ecosystem
from hetval.ecosystems.indexes import IndexOptions
from hetval.errors import InputError
from hetval.groups import distinct
from hetval.model.release import Succession, doubts
from hetval.model.report import Report, Unchecked
from hetval.report.digest import one_line
from hetval.report.text import table
from hetval.rules.release.pin_history import (
    changed_part,
    recommended_parts,
)

_CAUSE_WIDTH = 64  # of the table in text; JSON has all of it


@command
def pin(
    package: str,
    *,
    channels: Paths = (),
    platform: str | None = None,
    releases: int = 12,
    **wheels: Unpack[IndexOptions],
) -> Report:
    """Show where a package's ABI broke in its last releases, and recommend its pin."""
    if releases < 2:
        raise InputError("--releases must be at least 2")
    ecosystem = ecosystems.claiming(package) or ecosystems.named(ecosystems.DEFAULT)
    if os.path.isdir(package) and os.sep in package and not ecosystems.claiming(package):
        raise InputError(f"{package} has no history: name a package, as NAME or pypi:NAME")
    with indexes.using(**wheels):
        steps, gaps = ecosystem.history(package, texts(channels), platform, releases)
    if not any(step.libraries for step in steps):
        why = "no two releases with a shared library could be compared"
        return gaps + Report.incomplete(package, "its pin", why)
    return gaps + _account(steps, ecosystem)


def _account(steps: Sequence[Succession], ecosystem: Ecosystem) -> Report:
    history = [step for step in steps if step.libraries]
    parts, rows = recommended_parts(history), [_row(step) for step in steps]
    advice = ecosystem.pin_advice(history, parts)
    summary = [*_table(rows), "", *advice.summary]
    if parts and all(changed_part(step) != parts + 1 for step in history):
        summary.append("No step of the largest size that this pin admits was among those compared.")
    if any(finding.severity == "warning" for finding in advice.findings):
        summary.append(
            "Only errors count as breaks. This pin admits changes that a guess let through."
        )
    return Report(
        findings=advice.findings,
        unchecked=_gaps(steps, history[-1].new.package),
        binaries=sum(len(step.libraries) for step in history) + len(history[0].libraries),
        summary=tuple(summary),
        excused=tuple(
            replace(item, subject=f"{item.subject} in {step.new.version}")
            for step in steps
            for item in step.comparison.excused
        ),
        details={"releases": rows, "max_pin": ".".join("x" * parts) or None, **advice.details},
    )


def _table(rows: Sequence[dict[str, Any]]) -> list[str]:
    def cause(row: dict[str, Any]) -> str:
        warning = "".join(f"warning: {message}" for message in row["warnings"][:1])
        return one_line(row["cause"] or warning, _CAUSE_WIDTH)

    cells = [[r["old"], r["new"], r["change"], r["compared"], cause(r)] for r in rows]
    return table([["from", "to", "ABI", "compared", "cause"], *cells]).splitlines()


def _gaps(steps: Sequence[Succession], package: str) -> tuple[Unchecked, ...]:
    gaps = [(step, item) for step in steps for item in step.comparison.unchecked]
    latest = {(item.subject, item.what): item for _, item in gaps if item.what != "types"}
    others = tuple(latest.values())
    if not (untyped := distinct(step.new.version for step, item in gaps if item.what == "types")):
        return others
    why = (
        f"some symbols of {', '.join(untyped)} have no type in headers or debug information; "
        "`hetval diff` on two releases names them"
    )
    return (*others, Unchecked(package, "types", why))


def _row(step: Succession) -> dict[str, Any]:
    breaks = [f.message for f in step.comparison.errors]
    depths = {library.compared for library in step.libraries}
    more = f" (and {len(breaks) - 1} more)" if breaks[1:] else ""
    return {
        "old": step.old.version,
        "new": step.new.version,
        "builds": [step.old.build, step.new.build],
        "change": step.comparison.change,
        "compared": next((depth for depth in ("types", "symbols") if depth in depths), "nothing"),
        "cause": breaks[0] + more if breaks else "",
        "warnings": list(distinct(doubt.message for doubt in doubts(step.comparison))),
    }
