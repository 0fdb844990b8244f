"""The report as SARIF 2.1.0, for code scanning and editors."""

import hashlib
import json
import os
import re
import textwrap
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from hetval.model.report import Finding, Report, Unchecked
from hetval.report.digest import Matrix, message, printable
from hetval.report.machines import verdicts
from hetval.rules.catalog import all_rules

MOST_EVIDENCE = 20
LONGEST_DESCRIPTION = 1024  # GitHub's limit
SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"

# What differs between two runs that show one finding.
_PASSING = re.compile(
    r"""(?<![\w.$@}/+-])/(?:[^\s/'"`]+/)+"""  # the folders of an absolute path
    r"|(?<![a-zA-Z\d])h[\da-f]{7}(?:_\d+)?(?![a-zA-Z\d])|-[a-z2-7]{32}\b"  # conda's, Spack's hash
    r"|-\d[^\s-]*-[^\s-]+(?=\.conda\b|\.tar\.bz2\b)"  # a package file's version and build
    r"|(?<=\.so)(?:\.\d+){2,}|(?:\.\d+){2,}(?=\.dylib)"  # a library's release
    r"|(?<=line )\d+|(?<=\w):\d+\b"
    r"|,? and [\d,]+ (?:more|others?)\b"
)
_COUNT = re.compile(r"(?<!\S)(?<!CUDA )\d[\d,]* ([a-zA-Z]+?)s?\b")


def render(report: Report) -> str:
    """One run. What was not checked is among its invocation's notifications."""
    matrix = Matrix(report.variants)
    names = sorted({finding.rule for finding in report.findings})
    invocation = {
        "executionSuccessful": not any(item.required for item in report.unchecked),
        "toolExecutionNotifications": [_notification(item) for item in report.unchecked],
    }
    driver = {"name": "hetval", "version": version("hetval"), "rules": list(map(_rule, names))}
    tracked = zip(report.findings, _fingerprints(report.findings), strict=True)
    run: dict[str, Any] = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": [_result(finding, fingerprint, matrix) for finding, fingerprint in tracked],
        "properties": {"verdict": report.verdict},
    }
    if report.machines:
        run["properties"]["machines"] = verdicts(report)
    # An upload replaces the last of its category. Naming one overrides the uploader's own choice.
    configs = {variant.config for variant in report.variants}
    if len(configs) == 1 and (config := configs.pop()):
        run["automationDetails"] = {"id": f"hetval/{config}/"}
    return json.dumps({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}, indent=1)


def _fingerprints(findings: Sequence[Finding]) -> list[str]:
    """What GitHub knows each finding by. Those that read alike are numbered, in a fixed order."""
    seen: Counter[str] = Counter()
    fingerprints = [""] * len(findings)
    order = [(f.variants, f.message, f.subject, f.evidence, at) for at, f in enumerate(findings)]
    for *_, at in sorted(order):
        texts = findings[at].subject, _COUNT.sub(r"N \1", findings[at].message)
        digest = _digest(findings[at].rule, *(_PASSING.sub("", text) for text in texts))[:16]
        seen[digest] += 1
        fingerprints[at] = f"{digest}:{seen[digest]}"
    return fingerprints


def _digest(*texts: str) -> str:
    return hashlib.sha256(json.dumps(texts).encode()).hexdigest()


def _rule(name: str) -> dict[str, Any]:
    if not (rule := all_rules().get(name)):  # a run saved by another release
        return {"id": name}
    return {
        "id": name,
        "shortDescription": {"text": rule.summary},
        "fullDescription": {"text": textwrap.shorten(rule.explanation, LONGEST_DESCRIPTION)},
        "help": {"text": rule.remedy},
    }


def _result(finding: Finding, fingerprint: str, matrix: Matrix) -> dict[str, Any]:
    lines = [f"{finding.subject}: {message(finding)}", *finding.evidence[:MOST_EVIDENCE]]
    if (rest := len(finding.evidence) - MOST_EVIDENCE) > 0:
        lines.append(f"... and {rest:,} more")
    if finding.variants:
        lines.append(f"In: {matrix.describe(finding.variants)}")
    if finding.machines:
        lines.append(f"On: {'; '.join(finding.machines)}")
    if finding.stage:
        lines.append(f"Stage: {finding.stage}")
    if finding.fix:
        lines.append(f"Fix: {finding.fix}")
    result = {
        "ruleId": finding.rule,
        "level": finding.severity,
        "message": _message("\n".join(lines)),
        "locations": [_location(finding, matrix)],
        "partialFingerprints": {
            "primaryLocationLineHash": fingerprint,  # the only one that GitHub reads
            "hetval/v1": _digest(finding.rule, finding.subject, finding.message),
        },
        "properties": {"evidence": finding.evidence, "variants": finding.variants},
    }
    if finding.in_base is not None:
        result["baselineState"] = "unchanged" if finding.in_base else "new"
    return result


def _location(finding: Finding, matrix: Matrix) -> dict[str, Any]:
    """The line to change; else the top of the recipe; else the subject. GitHub needs a line."""
    own = [matrix.by_id[name] for name in finding.variants if name in matrix.by_id]
    recipe = min((v.recipe for v in own or matrix.by_id.values() if v.recipe), default="")
    path, line = _in_repository(finding.file or ""), finding.line
    if not path or (recipe and path.endswith(".log")):  # a build's log is not in the repository
        name = recipe or finding.file or finding.subject
        path, line = _in_repository(name) or Path(name).name, None if recipe else line
    return {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(path or ".", errors="backslashreplace")},
            "region": {"startLine": line or 1},
        },
        "logicalLocations": [{"name": printable(finding.subject)}],
    }


def _in_repository(name: str) -> str:
    """A path from the repository's top, or else from the working folder; empty if it is outside."""
    path, here = Path(os.path.abspath(name)), Path.cwd()
    if not (name and (os.path.exists(path) or os.path.isabs(name))):
        return "" if name.startswith("../") else name  # in a package, or as a saved run names it
    tops = [top for top in (here, *here.parents, *path.parents) if os.path.exists(top / ".git")]
    for top in (*tops, here):
        if path.is_relative_to(top):
            return str(path.relative_to(top))
    # A run that was saved in a container, or on another machine, had the checkout elsewhere.
    tails = (os.path.join(*path.parts[start:]) for start in range(1, len(path.parts)))
    return next((tail for tail in tails if os.path.isfile((*tops, here)[0] / tail)), "")


def _notification(item: Unchecked) -> dict[str, Any]:
    return {
        "level": "error" if item.required else "warning",
        "message": _message(f"Not checked: {item.subject}, {item.what}: {item.why}"),
    }


def _message(text: str) -> dict[str, str]:
    """Even plain SARIF text has `[links](target)` and `{0}` placeholders: defuse both."""
    plain = printable(text).replace("](", "] (")
    return {"text": plain.replace("{", "{{").replace("}", "}}")}
