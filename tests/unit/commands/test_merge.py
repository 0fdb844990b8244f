"""Shards, and the one run that they make."""

import shutil

from tests.support.project import checked, listed, reasons, statuses


def shards(project, count, *words, **packages):
    built = project.prebuild(**packages)
    for index in range(1, count + 1):
        project.validate(*built, *words, "--shard", f"{index}/{count}", "--out", f"shard{index}")
    return [f"shard{index}" for index in range(1, count + 1)]


def merge(project, *folders):
    return project.hetval("merge", *folders, "--out", "run")


def test_merged_shards_are_the_whole_run(project):
    folders = shards(project, 3)  # the third is empty
    result = merge(project, *reversed(folders))
    whole = project.validate("--built", "built", "--out", "whole")
    assert result.status == 0
    assert list(statuses(result.json).items()) == list(statuses(whole.json).items())
    assert result.json["unchecked"] == whole.json["unchecked"]
    for folder in folders:
        shutil.rmtree(folder)
    assert project.hetval("publish", "run", "--to", "channel").json["partial"] is False
    assert listed(project.folder / "channel") == checked(project.folder / "whole")


def test_a_missing_shard_makes_the_run_incomplete(project):
    first, second = shards(project, 2)
    shutil.rmtree(second)
    for folders in ([first], [first, first], [first, second]):
        result = merge(project, *folders)
        assert result.status == 3
        assert "shard 2/2" in [item["subject"] for item in result.json["unchecked"]]
        assert project.hetval("publish", "run", "--to", "channel").status == 3
    assert project.hetval("merge", "run", "--out", "again").status == 3


def test_merge_makes_the_checks_that_need_every_variant(project):
    project.write({"recipes/leaf/hetval.yaml": "default:\n  without-driver: {mpi: none}\n"})
    folders = shards(project, 2, first="mpich")
    assert [project.hetval("report", folder).status for folder in folders] == [0, 0]
    assert [f["rule"] for f in merge(project, *folders).findings()] == ["default-variant"]

    shutil.rmtree("recipes")
    result = merge(project, *folders)
    assert (result.status, "merge needs the recipes" in reasons(result.json)) == (3, True)


def test_shards_of_different_runs_are_refused(project):
    first, second = shards(project, 2)
    assert merge(project, first, second).status == 0

    def refusal(*folders):
        result = merge(project, *folders)
        assert (result.status, project.hetval("report", "run").status) == (2, 0)
        return result.err

    shutil.copytree(first, "copy")
    assert "the same shard" in refusal(first, "copy")
    next((project.folder / "copy").glob("packages/*/*")).write_bytes(b"")
    assert "has changed" in refusal("copy", second)
    project.edit("recipes/stem/src/stem.c", "return", "return 2 *")
    project.validate("--built", "built", "--shard", "2/2", "--out", second)
    assert "not shards of one run" in refusal(first, second)
    assert "none of these is a run" in refusal("nowhere")


def test_a_finding_points_into_the_merged_run(project):
    project.mpis("nompi")
    project.write({"sources/leaf/leaf.c": "#error\n"})
    project.validate("--shard", "1/1", "--out", "shard")
    (finding,) = merge(project, "shard").findings()
    assert finding["file"] == "run/logs/leaf-cpu-nompi.log"
