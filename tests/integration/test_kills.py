"""A signal or a full disk at any point of `validate` or `publish` loses nothing."""

import shutil
import signal
import sys

import pytest

from tests.support import ROOT
from tests.support.packages import index_channel, make_package
from tests.support.project import assert_nothing_left, checked, finish, listed, spawn

FAULTS = ("SIGKILL", "SIGINT", "ENOSPC", "SIGTERM")
# 0: the fault came when the work was done.
ENDINGS = {"SIGKILL": {-9}, "SIGINT": {130}, "SIGTERM": {130}, "ENOSPC": {0, 3}}


def faulty(fault, point, root, words):
    script = ROOT / "tests/support/faulty.py"
    return spawn([sys.executable, "-P", script, fault, point, root, *words])


def faults(root, words, step, each=False):
    """Every `step`th point of a clean run, with `each` fault, or with the faults taking turns."""
    process = faulty("SIGKILL", 0, root, words)
    _, err = process.communicate()
    assert process.returncode == 0, err
    points = range(step // 2 + 1, int(err.split()[-1]) + 1, step)
    assert len(points) >= len(FAULTS)
    if each:
        return [(fault, point) for point in points for fault in FAULTS[:3]]
    return [(FAULTS[turn % len(FAULTS)], point) for turn, point in enumerate(points)]


def forget(cache):
    for name in ("builds", "checks", "tests", "work", "vetted", ".hetval-made"):
        shutil.rmtree(cache / name, ignore_errors=True)
    shutil.rmtree("run", ignore_errors=True)


@pytest.mark.parametrize("step", [19, pytest.param(1, marks=pytest.mark.slow)])
def test_validate(project, cache, tmp_path, step):
    project.mpis("nompi")
    words = project.arguments(*project.prebuild(["nompi"]), "--select", "package=leaf")
    forget(cache)
    for fault, point in faults(tmp_path, words, step):
        forget(cache)
        status, _ = finish(faulty(fault, point, tmp_path, words))
        assert status in ENDINGS[fault], (fault, point)
        assert_nothing_left(tmp_path)
        if project.hetval("publish", "run", "--to", "channel", "--dry-run").status == 0:
            assert list(checked(project.folder / "run")) == ["leaf-1.0-nompi_0.conda"]
        assert project.hetval(*words).status == 0, (fault, point)
        assert not list(project.folder.rglob("*.partial"))


@pytest.mark.parametrize("step", [3, pytest.param(1, marks=pytest.mark.slow)])
def test_publish(project, step):
    project.mpis("nompi")
    project.edit("recipes/stem/recipe.yaml", "build:\n", "build:\n  noarch: generic\n")
    project.package("leaf")
    project.package("stem", subdir="noarch")
    assert project.validate("--built", "built").status == 0
    make_package("before", "older")
    index_channel("before")
    channel, words = project.folder / "channel", ["publish", "run", "--to", "channel"]
    shutil.copytree("before", channel)
    before = listed(channel).items()
    after = before | checked(project.folder / "run").items()
    for fault, point in faults(channel, words, step, each=step == 1):
        shutil.rmtree(channel)
        shutil.copytree("before", channel)
        status, _ = finish(faulty(fault, point, channel, words))
        assert status in ENDINGS[fault], (fault, point)
        assert before <= listed(channel).items() <= after
        assert_nothing_left(project.folder.parent)
        assert project.hetval(*words).status == 0
        assert listed(channel).items() == after
        assert not list(channel.rglob("*.partial"))


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM"])
def test_a_run_that_is_stopped_during_a_build_resumes(project, cache, tmp_path, name):
    project.mpis("nompi")
    daemon = "    - setsid sleep 300 > /dev/null 2>&1 &\n"  # leaves the build's process group
    waits = f"    - while test -e {tmp_path}/hold-stem; do sleep 0.1; done\n"
    stem = "recipes/stem/recipe.yaml"
    project.edit(stem, "    - echo build", daemon + "    - echo build")
    project.edit(stem, "    - mkdir", waits + "    - mkdir")
    (tmp_path / "hold-stem").touch()
    try:
        process = project.start(*project.arguments())
        project.wait_for_build("stem nompi")
        process.send_signal(signal.Signals[name])
        assert finish(process)[0] in ENDINGS[name]
        assert_nothing_left(tmp_path)
    finally:
        (tmp_path / "hold-stem").unlink()
    assert project.hetval("publish", "run", "--to", "channel").status == 3

    project.edit(stem, daemon, "")  # another build, so nothing reuses the abandoned folder
    assert (project.validate().status, project.ran()) == (0, ["stem nompi"])
    assert not [path for path in (cache / "work").iterdir() if path.is_dir()]
