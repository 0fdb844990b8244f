"""Every entry of knowledge/messages, by its own example."""

import re
from typing import get_args

import pytest

from hetval.knowledge.messages import known_messages
from hetval.logs.patterns import compiled, opening
from hetval.model.report import SEVERITIES, LogStage
from hetval.rules.catalog import all_rules
from tests.support.logs import DRESSES, report_of

ENTRIES = pytest.mark.parametrize("known", known_messages(), ids=lambda known: known.says[0][:40])


def in_ci(text):
    """Deep in a long log, where only a message's own words bring it to notice."""
    for dress in ("curly quotes", "timestamps", "after noise", "crlf and bom"):
        text = DRESSES[dress](text)
    return text


@ENTRIES
def test_the_entry_is_well_formed(known):
    assert known.source and known.stage in (None, *get_args(LogStage))
    assert known.severity in SEVERITIES
    assert (known.rule in all_rules() and known.message and known.fix) or known.means != "known"
    patterns = [compiled(text) for text in (*known.says, known.line, known.near, known.unless)]
    groups = {"file", *(name for pattern in patterns for name in pattern.groupindex)}
    assert set(re.findall(r"\{(\w+)", known.message + known.fix)) <= groups
    for text in known.says:
        assert len(opening(text)) >= 3, f"{text} needs plain text first"
        assert compiled(text).groups == len(compiled(text).groupindex), f"{text}: use (?:...)"


@ENTRIES
def test_the_example_is_recognised_in_any_log(known):
    for dress in (str, in_ci, DRESSES["rattler-build"]):
        report = report_of(dress(known.example + "\n"))
        if known.means in ("error", "aftermath"):
            assert report.verdict != "pass"
            continue
        (finding,) = report.findings
        assert finding.rule == (known.rule or "missing-library")
        assert finding.stage == known.stage or not known.stage
        assert finding.severity in (known.severity, "warning")
        assert finding.fix.startswith(" ".join(known.fix.split()).partition("{")[0])
