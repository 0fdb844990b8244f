"""Real toolkits' libraries: against a launch on this machine, and against those on record."""

import shutil

import pytest

from tests.support import launches


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("launches")
    launches.build(folder)
    return folder


@pytest.mark.skipif(not shutil.which("nvidia-smi"), reason="needs an NVIDIA GPU")
def test_each_verdict_here_is_what_a_launch_does(built):
    assert launches.judge(built) == []


@pytest.mark.slow
def test_each_verdict_is_what_happened_on_an_h100(built):
    for number, (name, (_, _, ran)) in enumerate(launches.CASES.items()):
        assert bool(launches.errors(built, number, "gpu=h100,driver=580")) != ran, name
