"""A channel's patched `run_exports`, and what is read of a package on a server."""

import asyncio
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import rattler.index
import zstandard
from rattler.package_streaming import PackageArchive

from hetval.ecosystems.conda.info import info_of
from hetval.ecosystems.conda.patches import forget_patches
from hetval.ecosystems.conda.run_exports import exports_of, own_exports
from hetval.ecosystems.conda.solver import PLATFORM, Solver
from tests.support.packages import index_channel, make_package


@pytest.fixture
def channel(tmp_path, monkeypatch):
    monkeypatch.setenv("HETVAL_CACHE", str(tmp_path / "cache"))
    for name in "ab":
        make_package(tmp_path / "channel", name, info={"run_exports.json": {"weak": [name]}})
    index_channel(tmp_path / "channel")
    forget_patches()
    return tmp_path / "channel"


@pytest.fixture
def asked():
    return []


@pytest.fixture
def url(channel, asked):
    class Handler(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=channel)

        def log_request(self, *_):
            asked.append(self.path.rpartition("/")[2])

        def log_error(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def patch(channel, name, spec):
    table = {"packages.conda": {"a-1.0-0.conda": {"run_exports": {"weak": [spec]}}}}
    data = json.dumps(table).encode()
    (channel / PLATFORM / name).write_bytes(zstandard.compress(data) if "zst" in name else data)


def weak(where, name):
    return list(exports_of(Solver([str(where)]).search(name)[0])["weak"])


@pytest.mark.parametrize("name", ["run_exports.json", "run_exports.json.zst"])
@pytest.mark.parametrize("served", [False, True])
def test_the_latest_patch_wins(channel, url, name, served):
    where = url if served else channel
    assert weak(where, "a") == ["a"]
    for spec in ("a <2", "a <1.1"):
        patch(channel, name, spec)
        if served:
            forget_patches()  # as each command begins
        assert (weak(where, "a"), weak(where, "b")) == ([spec], ["b"])
    assert list(own_exports(Solver([str(where)]).search("a")[0])["weak"]) == ["a"]


def test_an_absent_list_is_asked_for_once(channel, url, asked, capsys):
    index = channel / PLATFORM / "repodata.json"
    index.write_text(index.read_text().replace('"run_exports"', '"other"'))
    assert (weak(url, "a"), weak(url, "b")) == (["a"], ["b"])
    lists = [name for name in asked if name.startswith("run_exports")]
    assert (lists, capsys.readouterr().err) == (["run_exports.json.zst", "run_exports.json"], "")


def test_a_damaged_list_is_told_and_left_out(channel, capsys):
    (channel / PLATFORM / "run_exports.json").write_text("<html>")
    assert weak(channel, "a") == ["a"]
    assert "run_exports.json is left out" in capsys.readouterr().err


def test_a_shard_answers_without_the_list(channel, url, asked):
    asyncio.run(rattler.index.index_fs(channel, write_shards=True, force=True))
    assert weak(url, "a") == ["a"]
    assert not [name for name in asked if name.startswith(("run_exports", "a-"))]


def test_a_package_that_ranges_cannot_read_is_read_whole(url, monkeypatch):
    monkeypatch.delattr(PackageArchive, "from_url")
    found = info_of(Solver([url]).search("a")[0], "run_exports.json", "absent")
    assert found == {"run_exports.json": '{"weak": ["a"]}'}
