"""Say which package a finding is in, where its subject does not."""

from collections.abc import Collection
from dataclasses import replace
from typing import TypeVar

from hetval.model.report import Excused, Finding, Report

_Entry = TypeVar("_Entry", Finding, Excused)


def labelled(report: Report, label: str, *, first: bool = False) -> Report:
    """With a line of evidence in each entry. The `first` line is shown however many follow."""

    def entry(item: _Entry) -> _Entry:
        if item.subject == label:
            return item
        line = f"in {label}"
        return replace(item, evidence=(line, *item.evidence) if first else (*item.evidence, line))

    findings, excused = map(entry, report.findings), map(entry, report.excused)
    return replace(report, findings=tuple(findings), excused=tuple(excused))


def among_specs(report: Report, spec: str, shared: Collection[str]) -> Report:
    """What is unchecked has no evidence, so its subject names the spec, unless it is `shared`."""
    gaps = (
        gap if gap.subject in shared else replace(gap, subject=f"{spec}/{gap.subject}")
        for gap in report.unchecked
    )
    return replace(report, unchecked=tuple(gaps))
