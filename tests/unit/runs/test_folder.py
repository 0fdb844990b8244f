"""A saved run opens for good, and a damaged one gets a message."""

import copy
import json
import shutil
from pathlib import Path

import pytest

from hetval.errors import InputError
from hetval.report import FORMATS, render
from hetval.runs.folder import Run

FORMAT_1 = Path(__file__).with_name("run-format-1")
SAVED = json.loads((FORMAT_1 / "report.json").read_text())
WRONG = (None, True, -1, 10**400, float("nan"), "", "../x", "a\0\ud800", [], [[]], {}, {"a": {}})


def saved(folder, data):
    (folder / "report.json").write_text(json.dumps(data))
    return folder


def places(data, path=()):
    """The path of every value, looking only at the first item of each list."""
    items = data.items() if isinstance(data, dict) else enumerate(data[:1])
    for key, value in items:
        yield (*path, key)
        if isinstance(value, dict | list):
            yield from places(value, (*path, key))


def changed(path, value):
    data = inner = copy.deepcopy(SAVED)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = value
    if value is ...:
        del inner[path[-1]]
    return data


def test_format_1_still_opens(hetval, tmp_path):
    result = hetval("report", FORMAT_1)
    assert (result.status, result.json["verdict"]) == (1, "fail")
    assert [f["message"] for f in result.findings()] == [f["message"] for f in SAVED["findings"]]
    assert result.json["variants"][0]["log"] == str(FORMAT_1 / SAVED["variants"][0]["log"])
    for name in FORMATS:
        assert "leaf" in hetval("report", FORMAT_1, format=name).out
    assert hetval("publish", FORMAT_1, "--to", tmp_path / "channel").status == 1


def test_any_wrong_value_is_refused_or_can_be_shown(tmp_path):
    refused = 0
    for count, path in enumerate(places(SAVED)):
        for value in (*WRONG, ...):
            try:
                report = Run(saved(tmp_path, changed(path, value))).load()
            except InputError:
                refused += 1
            else:
                render(report, list(FORMATS)[count % len(FORMATS)])
    assert refused > 500


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["run_format"], 2, "upgrade hetval"),
        (["findings", 0, "severity"], "fatal", "'fatal' - at `$.findings[0].severity`"),
        (["variants", 0, "id"], "../../elsewhere", "is no file name"),
        (["variants", 0, "log"], "../secret", "outside the run"),
        (["variants", 0, "artifacts", 0, "path"], "/etc/passwd", "outside the run"),
        (["run", "shard"], [1, 10**9], "don't fit its plan"),
        (["run", "against"], ..., "missing required field `against`"),
        (["run", "waivers"], {"leaf": [{"rule": 1}]}, "is damaged"),
    ],
)
def test_every_command_refuses_a_damaged_run(hetval, tmp_path, path, value, message):
    saved(tmp_path, changed(path, value))
    for words in (
        ["report"],
        ["publish", "--to", tmp_path / "c"],
        ["merge", "--out", tmp_path / "m"],
    ):
        result = hetval(*words, tmp_path)
        assert (result.status, result.out, message in result.err) == (2, "", True)


@pytest.mark.parametrize(
    "text", ["", "[]", "null", '{"run_format": 1, "fi', "[" * 100_000], ids=len
)
def test_a_report_that_is_not_one(hetval, tmp_path, text):
    (tmp_path / "report.json").write_text(text)
    result = hetval("report", tmp_path)
    assert (result.status, "is damaged" in result.err) == (2, True)


def test_a_link_out_of_the_run_is_not_followed(hetval, tmp_path):
    shutil.copytree(FORMAT_1, tmp_path / "run")
    (tmp_path / "run/logs").symlink_to(tmp_path)
    assert "outside the run" in hetval("report", tmp_path / "run", format="html").err


def test_a_rerun_leaves_only_its_own_files(project, run):
    project.validate("--built", "built", "--select", "id=leaf-cpu-nompi")
    files = [path.relative_to(run) for path in run.rglob("[!.]*") if path.is_file()]
    assert sorted(map(str, files)) == [
        "logs/leaf-cpu-nompi.log",
        "packages/leaf-cpu-nompi/leaf-1.0-nompi_0.conda",
        "report.json",
    ]
