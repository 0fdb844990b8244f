"""A sample of what `ci/truth graphs` runs by the thousand."""

import platform
import sys

import pytest

import hetval
from hetval.model.report import Finding, Report
from tests.support.generated.graphs import DISAGREES, outcome

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs Linux on x86-64"
)
WORKS, FAILS = 20, 128


@pytest.mark.parametrize("seed", [*range(10), 13, WORKS, FAILS, 193])
def test_check_agrees_with_the_loader(seed, tmp_path):
    found = outcome(seed, tmp_path)
    assert found.kind != DISAGREES, found.line


@pytest.mark.parametrize(("seed", "words"), [(WORKS, "works, but"), (FAILS, "nothing is said")])
def test_a_wrong_answer_is_noticed(seed, words, tmp_path, monkeypatch):
    wrong = Report((Finding("missing-library", "error", "elsewhere", "It broke."),))
    monkeypatch.setattr(hetval, "check", lambda root: wrong)
    assert words in outcome(seed, tmp_path).line
