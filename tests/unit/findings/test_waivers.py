"""What a waiver covers, and when it is unused."""

import pytest

from hetval.findings.waivers import unused_waivers, waive
from hetval.model.report import Finding, Report, Unchecked
from hetval.policy import Policy, Waiver
from tests.support import samples


def apply_waivers(report, policy, stages=()):
    report = waive(report, {"": policy})
    return report + unused_waivers(report, policy, stages)


FINDING = Finding("undefined-symbol", "error", "lib/libx.so.1", "It is undefined.")


def waiving(subject, rule="undefined-symbol"):
    return Policy("hetval.yaml", waivers=(Waiver(rule, subject, "the host defines it", 7),))


@pytest.mark.parametrize("subject", ["lib/libx.so.1", "lib/libx.so*"])
def test_a_waived_finding_stays_as_a_note_with_its_reason(subject):
    report = apply_waivers(Report((FINDING,)), waiving(subject), stages=["package"])
    (note,) = report.findings
    assert (report.verdict, note.severity) == ("pass", "note")
    assert note.message == "It is undefined. [waived: the host defines it]"
    assert apply_waivers(report, waiving(subject), stages=["package"]) == report


def test_a_waiver_covers_only_its_rule_and_subject():
    for policy in waiving("lib/libx.so"), waiving("lib/libx.so.1", "path-leak"):
        assert apply_waivers(Report((FINDING,)), policy).findings == (FINDING,)


def test_an_unused_waiver_is_an_error_at_its_line():
    report = apply_waivers(Report((FINDING,)), waiving("libx.so.1"), stages=["package"])
    unused = report.findings[1]
    assert (unused.rule, unused.severity) == ("unused-waiver", "error")
    assert (unused.file, unused.line) == ("hetval.yaml", 7)
    assert unused.evidence == ("undefined-symbol was found in lib/libx.so.1",)


@pytest.mark.parametrize(
    ("report", "options"),
    [
        (Report(), {"stages": ["matrix"]}),
        (Report(variants=(samples.variant(status="failed"),)), {"stages": ["package"]}),
        (Report(unchecked=(Unchecked("a", "b", "c", required=True),)), {"stages": ["package"]}),
        (Report(unchecked=(Unchecked("lib/libx.so.1", "types", "c"),)), {"stages": ["package"]}),
    ],
)
def test_a_waiver_is_not_unused_if_the_run_could_not_show_its_finding(report, options):
    assert apply_waivers(report, waiving("lib/libx.so.1"), **options).findings == ()
