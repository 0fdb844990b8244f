"""A report as text, one module for each format. Each has `render(report) -> str`."""

import importlib
from dataclasses import replace

from hetval.model.report import Finding, Report
from hetval.model.rule import waiver_for

FORMATS = ("text", "json", "markdown", "sarif", "junit", "html")


def render(report: Report, format_name: str, verbose: bool = False) -> str:
    """The report in one of `FORMATS`. Only that format's libraries are imported."""
    if format_name in ("text", "markdown"):  # the others have no use for brevity
        report = _with_waivers(report) if verbose else replace(report, excused=())
    text: str = importlib.import_module(f"hetval.report.{format_name}").render(report)
    return text


def _with_waivers(report: Report) -> Report:
    def offered(finding: Finding) -> Finding:
        if finding.severity != "error" or "waive" in finding.rule + finding.fix:
            return finding
        return replace(finding, fix=f"{finding.fix}\nTo accept it, waive `{waiver_for(finding)}`")

    return replace(report, findings=tuple(map(offered, report.findings)))
