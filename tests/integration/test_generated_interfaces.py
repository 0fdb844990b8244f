"""A sample of what `ci/truth interfaces` runs by the thousand."""

import functools

import pytest

import hetval
from hetval.model.report import Excused, Finding, Report
from tests.support.generated.interfaces import judge, outcome
from tests.support.generated.interfaces.case import draw_case


@pytest.mark.parametrize("seed", [*range(8), 12305])
def test_diff_agrees_with_the_old_program(seed, tmp_path):
    assert judge(seed, tmp_path) is None


@functools.cache
def first_seed(edit):
    """The first case in C that ships headers, and makes only this edit."""
    cases = (case for case in map(draw_case, range(9_999)) if case.headers and not case.edits[1:])
    return next(c.seed for c in cases if c.old.suffix == "c" and str(c).startswith(edit))


ERROR = Report((Finding("abi-break", "error", "libx.so.1", "It broke."),))
WARNING = Report((Finding("abi-break", "warning", "libx.so.1", "It may have."),))
GUESS = Report(excused=(Excused("libx.so.1", "abi-break", "private-type", "guess"),))


@pytest.mark.parametrize(
    ("edit", "answers", "kind"),
    [
        ("remove_member", [Report()], "disagrees"),
        ("remove_member", [WARNING], "disagrees"),
        ("remove_member", [ERROR, Report()], "disagrees"),
        ("remove_member", [WARNING + GUESS, ERROR], "warning"),
        ("add_function", [ERROR], "disagrees"),
    ],
)
def test_a_wrong_answer_is_noticed(edit, answers, kind, tmp_path, monkeypatch):
    """A second answer is for the case with its identifiers renamed."""
    left = iter(answers)
    monkeypatch.setattr(hetval, "diff", lambda old, new: next(left))
    assert outcome(first_seed(edit), tmp_path).kind == kind
