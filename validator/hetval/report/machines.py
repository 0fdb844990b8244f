"""The table of machines, for every format."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hetval.groups import group
from hetval.model.report import Report
from hetval.report.digest import causes

_SHOWN = ("gpu", "driver", "cpu", "glibc", "page-size")
_OUTCOME = ("errors", "warnings", "verdict")


def verdicts(report: Report) -> list[dict[str, Any]]:
    """Each description, with the verdict that the run would have with that machine alone."""
    rows = []
    for machine, *_ in group(report.machines, _shown).values():
        own = tuple(f for f in report.findings if not f.machines or machine["name"] in f.machines)
        severities = [cause.finding.severity for cause in causes(own)]
        outcome = {
            "verdict": replace(report, findings=own).verdict,
            "errors": severities.count("error"),
            "warnings": severities.count("warning"),
        }
        rows.append({**machine, **outcome})
    return rows


def described(row: Mapping[str, Any]) -> dict[str, Any]:
    """A stored row without its outcome, which waivers and other shards may change."""
    if not isinstance(row.get("name"), str):
        raise ValueError("a machine has no name")
    return {key: value for key, value in row.items() if key not in _OUTCOME}


def table(report: Report) -> list[list[str]]:
    """A heading, and a row for each machine that ends in its verdict. `-` was left out."""
    rows = [["machine", *_SHOWN, *_OUTCOME]]
    for row in verdicts(report):
        counts = (str(row[key]) for key in _OUTCOME)
        rows.append([row["name"], *(_cell(row, key) for key in _SHOWN), *counts])
    return rows


def _shown(machine: Mapping[str, Any]) -> str:
    return str([(key, machine.get(key)) for key in ("name", *_SHOWN)])


def _cell(row: Mapping[str, Any], key: str) -> str:
    value = row.get(key, row.get("processor") if key == "cpu" else None)
    if isinstance(value, list):
        return " ".join(map(str, value)) or "none"
    text = f"{value >> 10}k" if isinstance(value, int) else str(value or "-")
    return f"{text} (CUDA {row['cuda']})" if key == "driver" and "cuda" in row else text
