"""Logs that are huge, damaged, or no logs at all."""

import gzip
import random
import subprocess
import sys
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hetval.errors import InputError
from hetval.knowledge.messages import known_messages
from hetval.logs import excerpts
from tests.support.logs import report_of
from tests.unit.logs.test_wordings import CASES

ERROR = b"a.o: undefined reference to `cudaMalloc'\n"
LOGS = [log for _, _, log in CASES.values()]
LOGS += [f"{known.example}\n" for known in known_messages()]


def test_standard_input_and_text_output():
    result = subprocess.run(
        [sys.executable, "-m", "hetval", "explain", "-"],
        input=gzip.compress(b"cc a.o\n" + ERROR),
        capture_output=True,
    )
    assert result.returncode == 1
    assert b"line 2: " in result.stdout and b"-lcudart" in result.stdout


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (random.Random(1).randbytes(100_000), "not a text log"),
        (bytes(100_000), "not a text log"),
        (ERROR.decode().encode("utf-16"), "UTF-16"),
        (gzip.compress(bytes(20_000_000)), "not a text log"),
        (gzip.compress(b"all is well\n" * 1000)[:-20], "damaged gzip"),
        (b"\x1f\x8b\x08\x00" + b"\xff" * 50, "damaged gzip"),
    ],
    ids=range(6),
)
def test_what_is_no_log_is_refused(hetval, tmp_path, data, cause):
    (tmp_path / "x.log").write_bytes(data)
    outcome = hetval("explain", tmp_path / "x.log")
    assert (outcome.status, outcome.out) == (2, "")
    assert cause in outcome.err


def test_wrong_paths(hetval, tmp_path):
    (log := tmp_path / "x.log").write_bytes(ERROR)
    for arguments in ([tmp_path / "absent"], [tmp_path], [log, "--search", tmp_path / "absent"]):
        assert hetval("explain", *arguments).status == 2


def test_a_corrupt_file_in_the_search_is_reported(hetval, tmp_path):
    (log := tmp_path / "x.log").write_bytes(ERROR)
    (tmp_path / "cut.o").write_bytes(b"\x7fELF\x02\x01\x01")
    (tmp_path / "loop.so").symlink_to("loop.so")
    outcome = hetval("explain", log, "--search", tmp_path)
    assert outcome.status == 1
    assert [item["subject"] for item in outcome.json["unchecked"]] == [str(tmp_path / "cut.o")]


def test_a_gzip_bomb_is_refused(monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_UNPACKED", 2**23)
    with pytest.raises(InputError, match="unpacks to more than 8 MiB"):
        report_of(gzip.compress(b"a" * 2**20) * 4096)


def test_too_many_errors_stop_the_reading_and_say_so(monkeypatch):
    monkeypatch.setattr(excerpts, "MAX_EXCERPTS", 20_000)
    padding = "gcc -c a.c\n" * 1000
    log = "".join(f"a.o: undefined reference to `{'x' * n}'\n{padding}" for n in range(1, 30))
    report = report_of(log)
    assert report.findings[0].line == 1
    assert "too many errors" in report.unchecked[0].why


def test_a_repeated_message_does_not_hide_a_later_one():
    log = b"".join(
        b"a.o:(.text+%d): undefined reference to `MPI_Send'\n" % n for n in range(50_000)
    )
    assert [finding.line for finding in report_of(log + ERROR).findings] == [1, 50_001]


@pytest.mark.parametrize(
    "piece",
    ["a", " ", "'", "> ", "\r", "\n", "(", "a:1:", "a/", "error: ", "undefined reference to `",
     "a.c:1: error: conflicting types for 'cudaFree' int cudaFree(", "configure:1: x\n"],
)  # fmt: skip
def test_long_lines_and_repetition_cost_no_more(piece):
    filler = (piece * (2_000_000 // len(piece))).encode()
    start = time.process_time()
    report = report_of(filler + b"\nconfigure:2: $? = 0\n" + ERROR + filler)
    assert time.process_time() - start < 4
    assert any("-lcudart" in finding.fix for finding in report.findings)


@settings(max_examples=60)
@given(st.sampled_from(LOGS), st.integers(0, 700), st.integers(1, 5000))
def test_block_boundaries_change_nothing(log, padding, block):
    expected = [(f.message, f.line + padding, f.evidence[1:]) for f in report_of(log).findings]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(excerpts, "BLOCK", block)
        found = report_of("gcc -c a.c\n" * padding + log + "gcc -c b.c\n" * padding).findings
    assert [(f.message, f.line, f.evidence[1:]) for f in found] == expected


@settings(max_examples=200)
@given(st.data())
def test_damaged_logs_never_crash(data):
    text = bytearray("".join(data.draw(st.lists(st.sampled_from(LOGS), max_size=3))).encode())
    for _ in range(data.draw(st.integers(0, 6))):
        at = data.draw(st.integers(0, len(text)))
        text[at : at + data.draw(st.integers(0, 12))] = data.draw(st.binary(max_size=4))
    try:
        report = report_of(bytes(text))
    except InputError:
        return
    assert all(1 <= finding.line <= text.count(b"\n") + 1 for finding in report.findings)


@pytest.mark.parametrize(
    ("line", "verdict"),
    [
        ("./build.sh: line 9:  4121 Killed                  nvcc -c k.cu", "incomplete"),
        ("./build.sh: line 9:  4121 Aborted                 (core dumped) ./gen", "incomplete"),
        ("Illegal instruction (core dumped)", "fail"),
        ("cp: cannot create regular file 'a': No space left on device", "incomplete"),
        ("./build.sh: line 3: ./configure: No such file or directory", "incomplete"),
        ("./build.sh: line 3: ./configure: Permission denied", "incomplete"),
        ("./configure: line 7012: /usr/bin/file: No such file or directory", "pass"),
        ("./configure: line 2: 17 Aborted (core dumped) ./conftest$ac_exeext", "pass"),
    ],
)
def test_a_command_that_died_or_never_started(line, verdict):
    assert report_of(f"make all\n{line}\n").verdict == verdict
