"""A report as text, one module for each format. Each has `render(report) -> str`."""

import importlib
from dataclasses import replace

from hetval.model.report import Report

FORMATS = ("text", "json", "markdown", "sarif", "junit", "html")


def render(report: Report, format_name: str, verbose: bool = False) -> str:
    """The report in one of `FORMATS`. Only that format's libraries are imported."""
    if format_name in ("text", "markdown") and not verbose:  # the others have no use for brevity
        report = replace(report, excused=())
    text: str = importlib.import_module(f"hetval.report.{format_name}").render(report)
    return text
