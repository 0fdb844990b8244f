"""The second release of a long comparison is read by another process, with the same result."""

import os
import subprocess
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

from hetval import ahead


@pytest.fixture(autouse=True)
def at_once(monkeypatch):
    monkeypatch.setattr(ahead, "AFTER_SECONDS", 0)
    monkeypatch.setattr(ahead, "cores", lambda: 2)


def after_a_while(work):
    with ahead.ahead(work) as result:
        time.sleep(0.2)
        return result()


def test_long_work_hands_the_next_to_another_process():
    assert after_a_while(os.getppid) == os.getpid()


@pytest.mark.parametrize(("name", "value"), [("AFTER_SECONDS", 60), ("cores", lambda: 1)])
def test_short_work_or_one_core_does_not(monkeypatch, name, value):
    monkeypatch.setattr(ahead, name, value)
    assert after_a_while(os.getpid) == os.getpid()


def test_its_error_is_raised_here(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        after_a_while((tmp_path / "absent").read_text)


def linger(folder):
    try:
        script = 'sh -c "echo \\$\\$ >partial; mv partial begun; exec sleep 60"; true'
        subprocess.run(script, shell=True, cwd=folder)
    finally:
        Path(folder, "tidied").touch()


def test_it_is_ended_and_tidies_up_when_the_first_work_fails(tmp_path):
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt), ahead.ahead(partial(linger, tmp_path)):
        while not (tmp_path / "begun").exists() and time.monotonic() < started + 30:
            time.sleep(0.02)
        raise KeyboardInterrupt
    assert (tmp_path / "tidied").exists() and time.monotonic() < started + 40
    with suppress(psutil.NoSuchProcess):  # a compiler's own child, as it were
        assert psutil.Process(int((tmp_path / "begun").read_text())).status() == "zombie"


def test_what_the_other_process_prints_is_not_its_answer():
    assert after_a_while(partial(print, "noise")) is None


def test_a_diff_is_the_same_either_way(hetval, shop, monkeypatch):
    for name, member in (("old", "int"), ("new", "double")):
        header = f"#define SIZE sizeof({member})\nstruct s {{ {member} a; }}; int f(struct s);\n"
        shop.write(f"{name}/include/x.h", header)
        shop.library(f"{name}/lib/libx.so.1", header + "int f(struct s x) { return 0; }", "-g")
    taken, plain = [], ahead._Helper.result

    def result(helper):
        found = plain(helper)
        taken.append(helper._child and helper._child.returncode)
        return found

    monkeypatch.setattr(ahead._Helper, "result", result)
    shared = hetval("diff", shop.root / "old", shop.root / "new")
    monkeypatch.setattr(ahead, "cores", lambda: 1)
    alone = hetval("diff", shop.root / "old", shop.root / "new")
    assert taken == [0, None]
    assert (shared.status, shared.out) == (1, alone.out) and "struct s changed" in shared.out
