"""The index that `publish` writes, against the CEPs and rattler's own indexer."""

import json

import pytest

from hetval.ecosystems.conda.artifacts import artifact_for
from hetval.ecosystems.conda.channel import publish
from hetval.ecosystems.conda.package import SUFFIXES
from hetval.ecosystems.conda.solver import PLATFORM, Solver
from hetval.errors import InputError
from tests.support.packages import index_channel, make_package

NEWER = {"schema_version": 3, "depends": ['b[when="python<3.9"]']}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HETVAL_CACHE", str(tmp_path / "cache"))


def index_file(channel):
    return channel / PLATFORM / "repodata.json"


def add(path, channel):
    return publish([artifact_for(path)], channel, dry_run=False)


def entries(channel):
    index = json.loads(index_file(channel).read_bytes())
    sections = {key: index[key] for key in ("packages", "packages.conda")} | index.get("v3", {})
    found = {(key, name): entry for key in sections for name, entry in sections[key].items()}
    assert all(entry.pop("indexed_timestamp") > 10**12 for entry in found.values())
    return found


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "fields",
    [
        {"constrains": ["b >=1,<2 cuda_*"], "track_features": "x,y", "timestamp": 1700000000123},
        NEWER | {"constrains": ["c >=1,<2 cuda_*"], "extra_depends": {"test": ["b >=2"]}},
        {"schema_version": 3, "depends": ["b[flags=[cuda]]"]},
        {"schema_version": 3, "extra_depends": {"test": ["b >=2"]}},
        {"schema_version": 3, "flags": ["cuda"]},
    ],
)
def test_an_entry_is_what_rattler_would_list(tmp_path, fields, suffix):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    add(make_package(theirs, "a", suffix=suffix, **fields), ours)
    index_channel(theirs)
    assert entries(ours) == entries(theirs)
    assert len(Solver([str(ours)]).search("a")) == 1


def test_an_entry_under_v3_counts_as_published(tmp_path):
    channel = tmp_path / "channel"
    path = make_package(channel, "a", **NEWER)
    index_channel(channel)
    before = index_file(channel).read_bytes()
    assert add(path, channel).details["published"] == []
    path.unlink()
    other = make_package(tmp_path / "built", "a", files={"x": "1"})
    assert [finding.rule for finding in add(other, channel).findings] == ["filename-collision"]
    assert index_file(channel).read_bytes() == before


def test_a_withdrawn_file_is_not_listed_again(tmp_path):
    path = make_package(tmp_path, "a")
    index_file(tmp_path).write_text(json.dumps({"removed": [path.name]}))
    (finding,) = add(path, tmp_path).findings
    assert "withdrawn" in finding.message
    assert "packages.conda" not in index_file(tmp_path).read_text()


def test_a_channel_that_keeps_its_files_elsewhere_is_refused(tmp_path):
    path = make_package(tmp_path, "a")
    index_file(tmp_path).write_text(json.dumps({"info": {"base_url": "../../files/"}}))
    with pytest.raises(InputError, match="--upload-with"):
        add(path, tmp_path)


def test_an_index_keeps_what_hetval_does_not_know(tmp_path):
    path = make_package(tmp_path, "a")
    stored = {"signatures": {"x": None}, "packages": {"b-1-0.tar.bz2": {"note": "\ud800"}}}
    index_file(tmp_path).write_text(json.dumps(stored), encoding="utf-8-sig")
    add(path, tmp_path)
    assert stored.items() <= json.loads(index_file(tmp_path).read_bytes()).items()


@pytest.mark.parametrize(
    "text", ["[]", "{", '{"packages": {"a": 1}}', '{"v3": {"conda": []}}', '{"removed": null}']
)
def test_a_malformed_index_is_refused(tmp_path, text):
    path = make_package(tmp_path, "a")
    index_file(tmp_path).write_text(text)
    with pytest.raises(InputError, match="not a channel index"):
        add(path, tmp_path)
