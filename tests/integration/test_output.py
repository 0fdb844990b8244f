"""Standard output and error: full, in ASCII, read by a CI runner, or watched."""

import json
import os
import pty
import re
import subprocess
import sys
from contextlib import suppress

import pytest

from hetval.report import FORMATS

COMMAND = re.compile(r"^\s*::|##\[|##vso\[", re.MULTILINE)
BUSY = """if True:
    import time
    from hetval import progress
    progress.QUIET_SECONDS = progress.LINE_SECONDS = 0.1
    with progress.shown("hetval"), progress.activity("getting http://ci:pw@a.org/[b]"):
        time.sleep(1.5)
    """


@pytest.fixture
def library(tmp_path):
    """It needs a symbol, and lies in a file, that would each be a runner's command."""
    (tmp_path / "a.c").write_text(f"int {'x' * 40}(void); int f(void) {{ return {'x' * 40}(); }}")
    file = tmp_path / "lib/libø\n::error::x ##[error].so"
    file.parent.mkdir()
    subprocess.run(["gcc", "-shared", "-fPIC", tmp_path / "a.c", "-o", file], check=True)
    name = "é\n::error::a\r::stop:: ##vso[b]".encode().ljust(40, b"y")
    file.write_bytes(file.read_bytes().replace(b"x" * 40, name))
    return file.parent


def run(*words, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [sys.executable, "-m", "hetval", *words]
    return subprocess.run(command, stdout=stdout, stderr=stderr, env=env, encoding="utf-8")


@pytest.mark.parametrize("format", FORMATS)
def test_a_name_is_no_command_even_in_ascii(library, format):
    result = run("check", library, "--format", format)
    assert (result.returncode, result.stderr) == (1, "")
    assert "error" in result.stdout and not COMMAND.search(result.stdout)
    if format == "json":
        assert "##vso[b]" in str(json.loads(result.stdout)["findings"])


def test_a_message_is_no_command():
    result = run("explain", "é\n::error::absent")
    assert result.returncode == 2 and not COMMAND.search(result.stderr)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_report_that_is_lost_is_no_pass(library):
    with open("/dev/full", "w") as full:
        passing, failing = run("rules", stdout=full), run("check", library, stdout=full)
        assert run("explain", "absent", stderr=full).returncode == 2
    assert (passing.returncode, failing.returncode) == (3, 1)
    assert passing.stderr == "hetval: the report could not be written: No space left on device\n"


def test_a_log_gets_a_line_now_and_then():
    lines = subprocess.run([sys.executable, "-c", BUSY], capture_output=True, text=True).stderr
    assert "Still at work: getting http://a.org/[b] (0 s)\n" in lines


def test_a_terminal_gets_one_line_that_changes():
    ours, theirs = pty.openpty()
    script = f"import rich.console, rich.status\n{BUSY}"
    subprocess.run(
        [sys.executable, "-c", script], stderr=theirs, env=os.environ | {"TERM": "xterm"}
    )
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while chunk := terminal.read(4096):
            shown += chunk
    assert b"getting http://a.org/[b]" in shown and b"\x1b[2K" in shown
