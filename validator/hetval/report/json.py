"""The JSON report, schema 1."""

import json
from dataclasses import asdict, replace
from typing import Any

from hetval import stored
from hetval.model.report import Report
from hetval.report.machines import described, verdicts

SCHEMA = 1
_ALWAYS = ("findings", "unchecked", "binaries", "variants", "summary", "examined")


def to_data(report: Report) -> dict[str, Any]:
    """The report as plain data, whole."""
    data = {"schema": SCHEMA, "verdict": report.verdict, **asdict(replace(report, examined=()))}
    data["examined"] = tuple(vars(one) | {"loads": dict(one.loads)} for one in report.examined)
    data.update(data.pop("details"))
    data["machines"] = verdicts(report)
    if report.change is None:
        del data["change"]
    return data


def from_data(data: dict[str, Any]) -> Report:
    """The report that `to_data` was given. Anything else is a `ValueError`."""
    if missing := [key for key in _ALWAYS if key not in data]:
        raise ValueError(f"it has no {missing[0]!r}")
    known = {"schema", "verdict", "change", "excused", "machines", *_ALWAYS}
    details = {key: value for key, value in data.items() if key not in known}
    report = stored.typed(data | {"details": details}, Report)
    return replace(report, machines=tuple(map(described, report.machines)))


def render(report: Report) -> str:
    """Exactly one JSON object. A finding's parts repeat its evidence, and are left out."""
    data = to_data(replace(report, findings=tuple(replace(f, parts=()) for f in report.findings)))
    for finding in data["findings"]:
        del finding["parts"]
    return json.dumps(data, indent=1)
