"""docs/tutorial.md is followed as a reader would, block by block in one shell.

console  `$ COMMAND`, then lines of its standard output. `...` stands for any lines, and with
         no lines shown any output will do. It must exit 0, unless `$ echo $?` comes next.
sh       The installation. Only the slow test runs it.
others   A file. Its first line is a comment that holds just its path.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("gcc"), reason="the tutorial needs gcc")

PAGE = ROOT / "docs/tutorial.md"
END = "-- the command's status is "


class Step(NamedTuple):
    command: str
    shown: str = ""
    installs: bool = False


def steps_of(page):
    for language, text in re.findall(r"(?ms)^```(\w*)\n(.*?)^```$", page):
        if language == "sh":
            yield from (Step(line, installs=True) for line in text.splitlines())
        elif language == "console":
            before, *commands = re.split(r"(?m)^\$ ", text)
            assert not before, f"output without a command:\n{text}"
            yield from (Step(*command.split("\n", 1)) for command in commands)
        else:
            name = re.match(r"(?://|#|!) (\S+)\n", text)
            assert name, f"a file without its name:\n{text}"
            yield Step(f"printf %s {shlex.quote(text)} > {name[1]}")


def run_in_one_shell(steps, folder):
    """Each step's output and status, and all errors. `$?` survives from step to step."""
    report = f'status=$?; echo "{END}$status"; (exit $status)'
    script = "".join(f"{step.command}\n{report}\n" for step in steps)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**os.environ, "PATH": path, "COLUMNS": "100", "TMPDIR": str(folder.parent)}
    result = subprocess.run(
        ["bash", "-c", script], cwd=folder, env=env, capture_output=True, text=True, timeout=900
    )
    return re.findall(rf"(?s)(.*?){END}(\d+)\n", result.stdout), result.stderr


def is_excerpt(shown, output):
    lines = (
        r"(?:.*\n)*" if line == "...\n" else re.escape(line) for line in shown.splitlines(True)
    )
    return not shown or re.fullmatch("".join(lines), output)


def follow(steps, folder):
    folder.mkdir(exist_ok=True)
    results, errors = run_in_one_shell(steps, folder)
    assert len(results) == len(steps) > 0, errors
    for step, after, (output, status) in zip(steps, [*steps[1:], Step("")], results, strict=True):
        said = f"$ {step.command}\n{output}\n{errors}"
        expected = after.shown.strip() if after.command == "echo $?" else "0"
        assert status == expected, said
        assert is_excerpt(step.shown, output), said


@pytest.fixture
def steps():
    return [step for step in steps_of(PAGE.read_text()) if not step.installs]


def test_the_steps_that_need_only_gcc(steps, tmp_path):
    first = takewhile(lambda step: "hetval validate" not in step.command, steps)
    follow(list(first), tmp_path / "reader")


def test_every_step(steps, tmp_path, cache):
    follow(steps, tmp_path / "reader")


@pytest.mark.slow
def test_every_step_after_installing_as_the_page_says(tmp_path, cache):
    clone = shutil.copytree(ROOT, tmp_path / "clone", ignore=shutil.ignore_patterns(".*"))
    follow(list(steps_of(PAGE.read_text())), clone)


@pytest.mark.parametrize(
    "session",
    [
        "$ false\n",
        "$ (exit 3)\n$ echo $?\n1\n",
        "$ echo one\ntwo\n",
        "$ seq 3\n1\n3\n",
        "$ seq 3\n...\n3\n...\n1\n",
        "$ exit\n",
    ],
)
def test_a_page_that_is_wrong_fails(session, tmp_path):
    with pytest.raises(AssertionError):
        follow(list(steps_of(f"```console\n{session}```\n")), tmp_path / "reader")
