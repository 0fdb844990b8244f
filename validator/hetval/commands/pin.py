"""`hetval pin`: walk a package's published releases, and see where its ABI broke."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from hetval import ecosystems
from hetval.commands import Paths, command, texts
from hetval.errors import InputError
from hetval.groups import distinct
from hetval.model.release import Succession
from hetval.model.report import Report, Unchecked
from hetval.report.digest import one_line
from hetval.report.text import table
from hetval.rules.release.pin_history import changed_part, loose_pin, recommended_parts
from hetval.rules.release.pin_too_loose import pin_line

_CAUSE_WIDTH = 64  # of the table in text; JSON has all of it


@command
def pin(
    package: str, *, channels: Paths = (), platform: str | None = None, releases: int = 12
) -> Report:
    """Show where a package's ABI broke in its last releases, and recommend its pin."""
    if releases < 2:
        raise InputError("--releases must be at least 2")
    ecosystem = ecosystems.claiming(package) or ecosystems.named(ecosystems.DEFAULT)
    steps, gaps = ecosystem.history(package, texts(channels), platform, releases)
    if not any(step.libraries for step in steps):
        why = "no two releases with a shared library could be compared"
        return gaps + Report.incomplete(package, "its pin", why)
    return gaps + _account(steps)


def _account(steps: Sequence[Succession]) -> Report:
    history = [step for step in steps if step.libraries]
    newest, parts = history[-1].new, recommended_parts(history)
    line = pin_line(newest.package, parts, history[-1].packager)
    rows = [_row(step) for step in steps]
    cells = [
        [r["old"], r["new"], r["change"], r["compared"], one_line(r["cause"], _CAUSE_WIDTH)]
        for r in rows
    ]
    summary = table([["from", "to", "ABI", "compared", "cause"], *cells]).splitlines()
    summary += ["", f"{newest.version} exports: {', '.join(newest.pins) or 'nothing'}"]
    summary.append(f"Recommended run_exports: {line}")
    if parts and all(changed_part(step) != parts + 1 for step in history):
        summary.append("No step of the largest size that this pin admits was among those compared.")
    return Report(
        findings=tuple(filter(None, (loose_pin(step, line) for step in steps))),
        unchecked=_gaps(steps, newest.package),
        binaries=sum(len(step.libraries) for step in history) + len(history[0].libraries),
        summary=tuple(summary),
        excused=tuple(
            replace(item, subject=f"{item.subject} in {step.new.version}")
            for step in steps
            for item in step.comparison.excused
        ),
        details={"releases": rows, "max_pin": ".".join("x" * parts) or None, "run_exports": line},
    )


def _gaps(steps: Sequence[Succession], package: str) -> tuple[Unchecked, ...]:
    gaps = [(step, item) for step in steps for item in step.comparison.unchecked]
    others = distinct(item for _, item in gaps if item.what != "types")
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
        "compared": next((depth for depth in ("symbols", "types") if depth in depths), "nothing"),
        "cause": breaks[0] + more if breaks else "",
    }
