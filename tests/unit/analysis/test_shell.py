"""A script that names a program of the build machine is an error just when bash fails on it."""

import os
import random
import subprocess
import time

import pytest

from hetval.analysis.shell import Script

LOST = "/home/conda/feedstock_root/build_artifacts/x_1700000000000/_build_env/bin"
SCRIPTS = [
    'cc=LOST/gcc; exec "$cc" "$@"',
    'dir=LOST\nname=gcc\n"$dir/$name" "$@"',
    'cmd=(LOST/gcc -O2)\n"${cmd[@]}" "$@"',
    'run() { "$@"; }\nrun LOST/gfortran "$@"',
    'main() {\n  $CC "$@"\n}\nCC=LOST/gcc\nmain "$@"',
    'env -i LC_ALL=C \\\n  LOST/gcc "$@"',
    'set -- LOST/gcc "$@"\nexec "$@"',
    ': "${FC:=LOST/gfortran}"\n$FC "$@"',
    "set -e\n. LOST/../etc/setup.sh\necho ready",
    'LOST/gcc "$@" || exit 1\necho done',
    'CC=LOST/gcc\nCC=true\n$CC "$@"',
    'CC=LOST/gcc\ncommand -v $CC >/dev/null || CC=true\n$CC "$@"',
    'for c in LOST/gcc true; do [ -x "$c" ] && break; done\n$c "$@"',
    'LOST/gcc "$@" 2>/dev/null || true "$@"',
    "echo 'run; LOST/gcc'",
    "true # ; LOST/gcc",
    "cat <<-'END'\n\tLOST/gcc\n\tEND",
    "case $1 in\n LOST/gcc) echo old;;\nesac",
]


@pytest.mark.parametrize("text", SCRIPTS)
def test_bash_agrees(text, hetval, tmp_path):
    script = tmp_path / "bin/tool"
    script.parent.mkdir()
    script.write_text(f"#!/bin/bash\n{text.replace('LOST', LOST)}\n")
    ran = subprocess.run(["bash", script, "a.c"], env={"PATH": os.defpath}, capture_output=True)
    findings = hetval("check", tmp_path).findings("path-leak")
    assert any(item["severity"] == "error" for item in findings) == bool(ran.returncode)


@pytest.mark.parametrize("before", ["", "a) true;;\n", "a) case $2 in b|c) ;; esac ;;"])
@pytest.mark.parametrize("pattern", ["/lib|LOST|/usr/lib)", "(LOST | x)", "LOST|\\\n x)"])
def test_a_pattern_is_not_run(before, pattern):
    script = Script(f"case $1 in\n{before} {pattern} a | b;;\nesac\n(c | d)".replace("LOST", LOST))
    assert {name for run in script.runs for name in run.programs} - {"true", "case"} == set("abcd")


def test_any_text_is_read_quickly():
    pieces = [*"\"'`\\(){}\n;&|#= ", "$(", "${", "$a", "a=$a$a", "<<E", "if ", "fi", "case ", "x"]
    started = time.process_time()
    for seed in range(300):
        chance = random.Random(seed)
        text = "".join(chance.choices(pieces, k=chance.choice((5, 50, 2000))))
        assert all(1 <= run.line <= text.count("\n") + 1 for run in Script(text).runs), seed
    assert time.process_time() - started < 5
