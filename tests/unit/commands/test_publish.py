"""`publish` hands on what a passing run checked, and nothing else."""

import json
import shlex
import shutil
import sys

import pytest
import zstandard

from hetval.ecosystems.conda import channel as conda_channel
from hetval.ecosystems.conda.artifacts import artifact_for
from hetval.ecosystems.conda.solver import PLATFORM
from tests.support.packages import index_channel, make_package
from tests.support.project import checked, listed, reasons

UPLOADER = """
import pathlib, shutil, sys
file = pathlib.Path(sys.argv[1].removeprefix("--file="))
if file.name.startswith(sys.argv[2]):
    sys.exit("quota exceeded")
shutil.copy(file, "uploaded")
print(file.name, *sys.argv[3:], file=open("calls", "a"))
"""


def publish(project, *words):
    return project.hetval("publish", "run", *(words or ("--to", "channel")))


def contents(folder):
    ours = (".hetval.lock", ".hetval-channel")
    files = (path for path in folder.rglob("*") if path.is_file() and path.name not in ours)
    return {path: path.read_bytes() for path in files}


def uploader(project, refuses="nothing", more=""):
    project.write({"upload.py": UPLOADER})
    (project.folder / "uploaded").mkdir(exist_ok=True)
    return "--upload-with", f"{shlex.quote(sys.executable)} upload.py --file={{}} {refuses} {more}"


def test_a_moved_run_is_published_once(project, run):
    channel = project.folder / "channel"
    plan = publish(project, "--to", channel, "--dry-run")
    assert (plan.status, len(plan.json["published"]), channel.exists()) == (0, 4, False)

    shutil.make_archive("zipped", "zip", run)
    shutil.rmtree(run)
    shutil.unpack_archive("zipped.zip", "elsewhere")
    first = project.hetval("publish", "elsewhere", "--to", channel.as_uri())
    assert (first.json["published"], first.json["partial"]) == (plan.json["published"], False)
    assert listed(channel) == checked(project.folder / "elsewhere")

    before = contents(channel)
    again = project.hetval("publish", "elsewhere", "--to", channel)
    assert (again.status, again.json["published"], len(again.json["already_there"])) == (0, [], 4)
    assert contents(channel) == before


def test_the_channel_keeps_its_packages_and_lists_no_stray_file(project, run):
    channel = project.folder / "channel"
    make_package(channel, "older")
    index_channel(channel)
    make_package(channel, "stray")
    make_package(run / "packages/leaf-cpu-nompi", "smuggled")
    for name in ("repodata.json.zst", "repodata_shards.msgpack.zst"):
        (channel / PLATFORM / name).write_text("stale")
    assert publish(project).status == 0
    assert listed(channel).keys() == {"older-1.0-0.conda", *checked(run)}
    packed = zstandard.decompress((channel / PLATFORM / "repodata.json.zst").read_bytes())
    assert json.loads(packed) == json.loads((channel / PLATFORM / "repodata.json").read_bytes())
    assert not (channel / PLATFORM / "repodata_shards.msgpack.zst").exists()


def test_a_conda_run_is_not_published_as_if_it_were_signed(project, run):
    result = publish(project, "--to", "channel", "--sign")
    assert (result.status, "unsigned" in result.err) == (2, True)
    assert not (project.folder / "channel").exists()


def test_a_selection_says_so(project):
    project.validate(*project.prebuild(), "--select", "mpi=mpich")
    result = publish(project)
    assert (result.status, result.json["partial"]) == (0, True)
    assert "This is a selection: 2 of the matrix's 4 variants." in result.json["summary"]


@pytest.mark.parametrize(
    ("packages", "words", "status"),
    [({"pin": "leaf"}, [], 1), ({"mpis": ["nompi"]}, [], 3), ({}, ["--shard", "1/2"], 3)],
    ids=["failing", "incomplete", "shard"],
)
def test_only_a_whole_passing_run_is_published(project, packages, words, status):
    project.validate(*project.prebuild(**packages), *words)
    for where in (("--to", "channel"), uploader(project)):
        result = publish(project, *where)
        assert result.status == status
        assert "Nothing was published" in result.json["summary"][0]
    assert not (project.folder / "channel").exists()
    assert not (project.folder / "calls").exists()


def test_a_file_that_changed_after_its_check_is_refused(project, run):
    (file,) = run.glob("packages/stem-cpu-nompi/*")
    shutil.copy(make_package("other", "stem", build="nompi_0"), file)
    for state in ("has changed", "has gone"):
        for where in (("--to", "channel"), uploader(project)):
            result = publish(project, *where)
            assert (result.status, state in result.err) == (2, True)
        file.unlink(missing_ok=True)
    assert not (project.folder / "channel").exists()
    assert not (project.folder / "calls").exists()


def test_other_bytes_in_the_channel_are_never_replaced(project, run):
    channel = project.folder / "channel"
    file = make_package(channel, "stem", build="nompi_0")
    index = channel / PLATFORM / "repodata.json"
    artifacts = [artifact_for(path) for path in sorted(run.glob("packages/*/*"))]

    def assert_refused():
        before = contents(channel)
        assert publish(project).status in (1, 3)  # 3: the last release can't be read
        found = conda_channel.publish(artifacts, channel, dry_run=False).findings
        assert ([f.rule for f in found], contents(channel)) == (["filename-collision"], before)

    assert_refused()  # there, but not listed
    index_channel(channel)
    assert_refused()
    assert [f["rule"] for f in publish(project).findings()] == ["filename-collision"]
    file.unlink()
    assert_refused()  # listed, but not there
    index.write_text(index.read_text().replace('"sha256"', '"other"'))
    assert_refused()  # listed with only its MD5


def test_a_damaged_index_is_left_alone(project, run):
    for text in ("{", "[]", '{"packages": []}', '{"packages.conda": {"a.conda": 1}}'):
        project.write({"channel/noarch/repodata.json": text})
        result = publish(project)
        assert result.status in (2, 3)
        assert "channel" in result.err + result.out
        assert list(contents(project.folder / "channel").values()) == [text.encode()]


def test_an_uploader_gets_each_file_without_a_shell(project, run):
    command = uploader(project, more="; touch '$HOME' > owned")
    assert len(publish(project, *command, "--dry-run").json["published"]) == 4
    assert not (project.folder / "calls").exists()

    result = publish(project, *command)
    assert (result.status, result.json["not_published"]) == (0, [])
    calls = (project.folder / "calls").read_text().splitlines()
    assert calls == [f"{name} ; touch $HOME > owned" for name in checked(run)]
    for file in run.glob("packages/*/*"):
        assert (project.folder / "uploaded" / file.name).read_bytes() == file.read_bytes()


def test_a_failed_upload_says_what_did_and_did_not_go(project, run):
    result = publish(project, *uploader(project, refuses="stem"))
    names = list(checked(run))
    assert (result.json["published"], result.json["not_published"]) == (names[:2], names[2:])
    assert (result.status, "quota exceeded" in reasons(result.json)) == (3, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--upload-with", "true"], "needs {}"),
        (["--upload-with", "no-such-uploader {}"], "no program"),
        (["--upload-with", "true '{}"], "quotation"),
        (["--upload-with", "true {}", "--sign"], "--sign needs --to"),
        (["--to", "s3://bucket"], "--upload-with"),
        (["--to", "channel"], "is not a run"),
    ],
)
def test_wrong_usage(project, words, message):
    result = publish(project, *words)
    assert (result.status, message in result.err) == (2, True)


def test_a_verdict_edited_by_hand_publishes_nothing(project):
    project.validate(*project.prebuild(["nompi"]))
    file = project.folder / "run/report.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"verdict": "pass", "unchecked": []}))
    assert publish(project).status == 3
