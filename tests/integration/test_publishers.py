"""Several people publish to one folder."""

import os
import stat
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hetval.model.report import Report
from hetval.runs.folder import About, Run
from tests.support.project import finish, listed, spawn
from tests.support.recipes import write

pytestmark = pytest.mark.usefixtures("own_cache")


@pytest.fixture
def run_of(variant, tmp_path):
    """A passing run of one package."""

    def make(name, package):
        run, built = Run(tmp_path / name), variant(package)
        about = About(
            backend="conda",
            recipes="",
            channels=(str(tmp_path),),
            conda_externals=False,
            against=None,
            matrix=1,
            chosen=(built.id,),
            plan="",
            shard=None,
            provisional=(),
            waivers={},
        )
        with run.writing():
            built = replace(built, status="passed", artifacts=run.keep(built, built.artifacts))
            run.save(Report(variants=(built,)) + about.as_report())
        return run.folder

    return make


@pytest.mark.parametrize("races", [2, pytest.param(100, marks=pytest.mark.slow)])
def test_of_two_runs_that_conflict_one_is_published(run_of, mesh, tmp_path, races):
    """Either is fine as the channel's first release, and neither after the other."""
    first = run_of("first", mesh(tmp_path, "1.0.0", "grown", build="h0000001_0"))
    second = run_of("second", mesh(tmp_path, "1.0.0", "broken", build="h0000002_1"))
    for number in range(races):
        words = ["--to", tmp_path / f"channel{number}", "--format", "json"]
        both = [
            spawn([sys.executable, "-m", "hetval", "publish", r, *words]) for r in (first, second)
        ]
        assert sorted(finish(process)[0] for process in both) == [0, 1]
        assert len(listed(words[1])) == 1


@pytest.mark.parametrize(("folder", "files"), [(None, 0o644), (0o2775, 0o664), (0o700, 0o600)])
def test_published_files_are_as_open_as_their_channel(
    hetval, run_of, mesh, tmp_path, folder, files
):
    run, channel = run_of("run", mesh(tmp_path, "1.0.0")), tmp_path / "www/channel"
    if folder:
        channel.mkdir(parents=True)
        channel.chmod(folder)
    before = os.umask(0o077)
    try:
        assert hetval("publish", run, "--to", channel).status == 0
    finally:
        assert os.umask(before) == 0o077
    for path in (channel, *channel.rglob("*")):
        mode = stat.S_IMODE(path.stat().st_mode) & 0o777
        assert mode == ((folder or 0o755) & 0o777 if path.is_dir() else files), path


@pytest.mark.parametrize("text", ["", "\n", "{}"])
def test_an_empty_index_is_published_to(hetval, run_of, mesh, tmp_path, text):
    names = ("noarch/repodata.json", "linux-64/repodata.json")
    channel = Path(write(tmp_path / "channel", dict.fromkeys(names, text)))
    assert hetval("publish", run_of("run", mesh(tmp_path, "1.0.0")), "--to", channel).status == 0
    assert list(listed(channel)) == ["mesh-1.0.0-h0123abc_0.conda"]
