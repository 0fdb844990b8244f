"""A sample of what `ci/truth users` runs by the thousand."""

import pytest

import hetval
from hetval.model.report import Report
from tests.support.generated.users import judge


@pytest.mark.parametrize("seed", range(4))
def test_impact_agrees_with_the_old_user(seed, tmp_path):
    assert judge(seed, tmp_path) is None


def test_a_wrong_answer_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr(hetval, "impact", lambda *_, **__: Report(details={"users": []}))
    assert "is called safe" in judge(36, tmp_path)
