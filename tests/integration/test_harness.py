"""The suite's own promises: `--quick` downloads nothing, and the cache may lie anywhere."""

import os
import re
import socket
import subprocess
import sys

import pytest

from tests.support import ROOT, quick
from tests.support.toolchains import toolchain

SAMPLES = """
import subprocess, sys
import pytest
from tests.support.toolchains import toolchain

CHECK = ["check", "mesh=1", "--channel", "URL"]

def test_gcc():
    assert toolchain("gnu").run("gcc --version").stdout

def test_fault():
    toolchain("gnu").run("gcc --no-such-flag")

def test_fortran():
    toolchain("gnu").run("true && gfortran --version", check=False)

def test_clang():
    toolchain("llvm")

def test_channel(hetval):
    hetval(*CHECK)

def test_channel_in_a_subprocess():
    subprocess.run([sys.executable, "-m", "hetval", *CHECK])

@pytest.mark.slow
def test_marked():
    pass
"""


def test_quick_sorts_tests_by_what_they_ask_for(tmp_path):
    # Only 127.0.0.1 counts as this machine, so this address stands for a remote channel.
    with socket.create_server(("127.0.0.2", 0)) as channel:
        url = f"http://127.0.0.2:{channel.getsockname()[1]}/channel"
        (tmp_path / "test_samples.py").write_text(SAMPLES.replace("URL", url))
        options = ["-p", "tests.conftest", "-c", ROOT / "pyproject.toml", "--quick", "-v"]
        command = [sys.executable, "-m", "pytest", *options, tmp_path]
        env = {**os.environ, "COLUMNS": "300"}
        out = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True).stdout
        channel.setblocking(False)
        with pytest.raises(BlockingIOError):
            channel.accept()
    assert dict(re.findall(r"::test_(\w+) (.*?) +\[", out)) == {
        "gcc": "PASSED",
        "fault": "FAILED",
        "fortran": "LEFT OUT (not quick: it needs gfortran)",
        "clang": "LEFT OUT (not quick: it needs llvm)",
        "channel": "LEFT OUT (not quick: it downloads)",
        "channel_in_a_subprocess": "LEFT OUT (not quick: it downloads)",
        "marked": "LEFT OUT (not quick: it is marked slow)",
    }


@pytest.mark.parametrize("name", quick.SHARES)
def test_each_share_names_tests_that_exist(name):
    file, _, function = name.partition("::")
    path = ROOT / "tests" / file
    assert path.exists()
    assert not function or f"def {function}(" in path.read_text()


@pytest.mark.parametrize(
    ("name", "compiler"),
    [("gnu", "g++"), ("llvm", "clang++"), ("cuda12", "mpicxx"), ("cuda13", "mpicxx")],
)
def test_no_rpath_tells_where_the_cache_is(name, compiler, tmp_path):
    tools = toolchain(name)
    folder = tools.prefix.parent
    (tmp_path / "a.cpp").write_text("int main() { delete new int; }")
    tools.run(f"{compiler} a.cpp -Wl,-rpath='$ORIGIN:{tools.prefix}/lib' && ./a.out", tmp_path)
    listing = toolchain("gnu").run("readelf -d a.out", tmp_path).stdout
    (rpath,) = re.findall(r"PATH.*\[(.*)\]", listing)
    assert "$ORIGIN" in rpath and f"/test-{name}/lib" in rpath
    assert str(folder) not in rpath and str(folder.resolve()) not in rpath
