"""The report as SARIF 2.1.0, for code scanning and editors."""

import hashlib
import json
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hetval.model.report import Finding, Report, Unchecked
from hetval.report.digest import Matrix, message, printable
from hetval.rules.catalog import all_rules

MOST_EVIDENCE = 20


def render(report: Report) -> str:
    """One run. What was not checked is among its invocation's notifications."""
    matrix = Matrix(report.variants)
    names = sorted({finding.rule for finding in report.findings})
    invocation = {
        "executionSuccessful": not any(item.required for item in report.unchecked),
        "toolExecutionNotifications": [_notification(item) for item in report.unchecked],
    }
    driver = {"name": "hetval", "version": version("hetval"), "rules": list(map(_rule, names))}
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": [_result(finding, matrix) for finding in report.findings],
        "properties": {"verdict": report.verdict},
    }
    return json.dumps({"version": "2.1.0", "runs": [run]}, indent=1)


def _rule(name: str) -> dict[str, Any]:
    if not (rule := all_rules().get(name)):  # a run saved by another release
        return {"id": name}
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": rule.explanation},
        "help": {"text": rule.remedy},
    }


def _result(finding: Finding, matrix: Matrix) -> dict[str, Any]:
    lines = [f"{finding.subject}: {message(finding)}", *finding.evidence[:MOST_EVIDENCE]]
    if (rest := len(finding.evidence) - MOST_EVIDENCE) > 0:
        lines.append(f"... and {rest:,} more")
    if finding.variants:
        lines.append(f"In: {matrix.describe(finding.variants)}")
    if finding.fix:
        lines.append(f"Fix: {finding.fix}")
    identity = json.dumps([finding.rule, finding.subject, finding.message])
    result = {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _message("\n".join(lines)),
        "locations": [_location(finding, matrix)],
        "partialFingerprints": {"hetval/v1": hashlib.sha256(identity.encode()).hexdigest()},
        "properties": {"evidence": finding.evidence, "variants": finding.variants},
    }
    if finding.in_base is not None:
        result["baselineState"] = "unchanged" if finding.in_base else "new"
    return result


def _location(finding: Finding, matrix: Matrix) -> dict[str, Any]:
    """The line to change; else the top of the recipe; else the subject. GitHub needs a line."""
    recipes = (matrix.by_id[name].recipe for name in finding.variants if name in matrix.by_id)
    recipe = next(filter(None, recipes), None)
    if recipe and (finding.file or "").endswith(".log"):  # a build's log is not in the repository
        finding = replace(finding, file=None, line=None)
    path = Path(finding.file or recipe or finding.subject)
    if path.is_relative_to(Path.cwd()):
        path = path.relative_to(Path.cwd())
    uri = quote(path.as_posix(), errors="backslashreplace")
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": f"file://{uri}" if path.is_absolute() else uri},
            "region": {"startLine": finding.line or 1},
        },
        "logicalLocations": [{"name": printable(finding.subject)}],
    }


def _notification(item: Unchecked) -> dict[str, Any]:
    return {
        "level": "error" if item.required else "warning",
        "message": _message(f"Not checked: {item.subject}, {item.what}: {item.why}"),
    }


def _message(text: str) -> dict[str, str]:
    """Even plain SARIF text has `[links](target)` and `{0}` placeholders: defuse both."""
    plain = printable(text).replace("](", "] (")
    return {"text": plain.replace("{", "{{").replace("}", "}}")}
