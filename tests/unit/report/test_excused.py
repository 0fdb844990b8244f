"""Who is shown what was excused."""

import pytest

from hetval.model.report import Excused, Finding, Report
from hetval.report import render

EXCUSED = Excused("lib/x.so", "undefined-symbol", "plugin-host", "proof", ("app defines <b>api",))


@pytest.mark.parametrize(
    ("format", "unasked"), [("text", False), ("markdown", False), ("html", True), ("json", True)]
)
def test_short_formats_show_it_only_when_verbose(format, unasked):
    report = Report(excused=(EXCUSED,))
    assert ("plugin-host" in render(report, format)) == unasked
    assert all(
        word in render(report, format, verbose=True) for word in ("plugin-host", "proof", "api")
    )


def test_its_evidence_stays_text_in_a_page():
    assert "app defines &lt;b&gt;api" in render(Report(excused=(EXCUSED,)), "html")


def test_evidence_names_each_file_once():
    found = (Finding("path-leak", "warning", name, "m", (f"{name}: /b/{name}",)) for name in "xy")
    assert "    | x: /b/x\n    | y: /b/y" in render(Report(tuple(found)), "text")
