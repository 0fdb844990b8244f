import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval import logins
from hetval.model.report import Report, Unchecked
from hetval.processes import run_logged


@pytest.mark.parametrize(
    "text",
    [
        "ssh://git@example.org/a.git",
        "git@example.org:a/b.git",
        "http://example.org:8080/a@2x.png",
        "http://[::1]:80/site",
        "file:///home/t/channel/",
        "see https://example.org/ or write to a@example.org",
    ],
)
def test_what_is_no_login_stays(text):
    assert logins.redact(text) == text


@given(
    password=st.text("abXY0@/#?:%&'!", min_size=1).filter(lambda p: not p[0].isdigit()),
    token=st.sampled_from(["", "/t/ab-01234567-89ab"]),
    host=st.sampled_from(["example.org", "127.0.0.1:81", "[::1]:81"]),
    around=st.sampled_from(["{}", "for url ({}/noarch)", '"{}::zlib"', "a {0} b {0}\n"]),
)
def test_any_login_goes_and_the_rest_stays(password, token, host, around):
    typed = around.format(f"https://ci:{password}@{host}/conda{token}/site")
    assert logins.redact(typed) == around.format(f"https://{host}/conda/site")


def test_a_record_is_redacted_throughout():
    def report(url):
        return Report.of([Unchecked(url, "it", "no")]) + Report(details={"run": {url: [url]}})

    assert logins.redacted(report("https://secret@a.org/t/b-1/c")) == report("https://a.org/c")


def test_a_job_gets_the_logins_and_its_builds_do_not(monkeypatch, tmp_path):
    monkeypatch.setattr(logins, "_known", {})
    assert logins.take("https://ci:pw@a.org/site/::zlib") == "https://a.org/site/::zlib"
    monkeypatch.setenv(logins.HANDED_OVER, logins.hand_over()[logins.HANDED_OVER])
    script = f"echo ${logins.HANDED_OVER} http://ci:pw@a.org/x done"
    run_logged(["sh", "-c", script], log := tmp_path / "log", minutes=1)
    assert log.read_text() == "http://a.org/x done\n"
    monkeypatch.setattr(logins, "_known", {})
    logins.take_over()
    assert logins.known() == {"https://a.org/site": "https://ci:pw@a.org/site"}
