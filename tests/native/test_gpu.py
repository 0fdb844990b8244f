"""What needs a real GPU. Where there is one, the other tests of the full build use it too."""

import shutil

import pytest

from tests.native.builds import PROGRAMS
from tests.native.test_solver import irregular, save

pytestmark = pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")


def test_self_test_runs_on_the_gpu(full):
    assert "self-test passed on the GPU, on 1 rank" in full.run("hetrun-info --self-test")


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck", "initcheck", "synccheck"])
def test_compute_sanitizer(tool, full, tmp_path):
    save(tmp_path, irregular(symmetric=True), range(2500))
    full.compile("g++", PROGRAMS / "solver_checks.cpp", package="hetsolve", folder=tmp_path)
    for command, success in [
        ("hetrun-info --self-test", "passed on the GPU"),
        ("hetsolve A.mtx --rhs b.mtx --method bicgstab", "running on: GPU"),
        ("hetsolve A.mtx --rhs b.mtx --method cg", "running on: GPU"),
        ("hetsolve A.mtx --rhs b.mtx --method cg --preconditioner ic", "running on: GPU"),
        ("hetsolve A.mtx --rhs b.mtx --method gmres --preconditioner ilu", "running on: GPU"),
        ("./program", "passed"),
    ]:
        output = full.run(f"compute-sanitizer --tool {tool} --error-exitcode 9 {command}", tmp_path)
        assert success in output
        assert "SUMMARY: 0 " in output
