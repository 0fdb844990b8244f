"""What a released hetval wrote, this one opens: runs, shards, snapshots, channels and caches.

The release is installed from git's history and really run, so no sample can drift from it.
"""

import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT
from tests.support.packages import index_channel
from tests.support.project import checked, empty_cache, listed, statuses
from tests.support.recipes import write

RELEASE = "6e34ece"

RECIPE = """
package: {name: mesh, version: "VERSION"}
source: {path: src}
build:
  string: ${{ flavour }}_h${{ hash }}_0
  script:
    - mkdir -p $PREFIX/lib $PREFIX/include && cp mesh.h $PREFIX/include
    - cc -D${{ flavour }} -shared -fPIC mesh.c -Wl,-soname,libmesh.so.1 -o $PREFIX/lib/libmesh.so.1
requirements:
  run_exports:
    - ${{ pin_subpackage("mesh", upper_bound="x") }}
"""
SOURCE = """
#include "mesh.h"
int mesh_cells(struct mesh *m) { return m->cells; }
#ifdef hooked
int user_hook(void);
int mesh_notify(void) { return user_hook(); }
#endif
"""
HOOK_WAIVER = "waivers: [{rule: undefined-symbol, subject: lib/libmesh.so.1, reason: a callback}]"
LOSS_WAIVER = "waivers: [{rule: variant-lost, subject: mesh, reason: hooked is retired}]"
LEAN = {"version": "1.1.0", "flavours": "plain", "policy": LOSS_WAIVER}
PLANTED = "double h;"
GATE = {"abi-break", "soname", "version-bump", "pin-too-loose"}

# Runs the command line, and fails unless all of hetval came from the folder given first.
ONLY_FROM = """
import sys
folder = sys.argv.pop(1)
sys.path.insert(0, folder)
from hetval.cli.main import main
status = main()
files = [m.__file__ for name, m in sys.modules.items() if name.split(".")[0] == "hetval"]
assert all(file.startswith(folder) for file in files), files
sys.exit(status)
"""


def write_recipe(folder, version="1.0.0", members="", flavours="plain hooked", policy=HOOK_WAIVER):
    files = {
        "recipe.yaml": RECIPE.replace("VERSION", version),
        "variants.yaml": "flavour:\n" + "".join(f"  - {name}\n" for name in flavours.split()),
        "hetval.yaml": policy,
        "src/mesh.h": f"struct mesh {{ {members} int cells; }};\nint mesh_cells(struct mesh *);\n",
        "src/mesh.c": SOURCE,
    }
    write(folder / "mesh", files)


def build_library(folder):
    command = ["cc", "-g", "-shared", "-fPIC", "mesh/src/mesh.c", "-o", "libmesh.so.1"]
    subprocess.run(command, cwd=folder, check=True)


def install_release(folder):
    """Its site-packages folder."""
    git = ["git", "-C", ROOT]
    known = [*git, "cat-file", "-e", f"{RELEASE}^{{commit}}"]
    if not shutil.which("git") or subprocess.run(known, capture_output=True).returncode:
        pytest.skip(f"this checkout lacks the commit {RELEASE}")
    archive, site = folder / "release.tar", folder / "site"
    subprocess.run([*git, "archive", "--prefix=hetval/", "-o", archive, RELEASE], check=True)
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "--no-deps", "--no-compile", "--target", site, archive], check=True)
    return site


class Release:
    """The released hetval, with a working folder and a cache of its own."""

    def __init__(self, folder):
        self.site = install_release(folder)
        self.work = folder / "work"
        self.cache = empty_cache(folder / "cache", sharing=("packages", "repodata"))
        self.upstream = index_channel(folder / "upstream")  # stands in for conda-forge
        self.validate = ("validate", "mesh", "--channel", self.upstream, "--out")

    def run(self, *words, status=0):
        command = [sys.executable, "-c", ONLY_FROM, self.site, *words, "--format", "json"]
        env = {**os.environ, "HETVAL_CACHE": str(self.cache)}
        result = subprocess.run(command, cwd=self.work, env=env, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return json.loads(result.stdout)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    """The release, once it has written everything."""
    if not shutil.which("cc"):
        pytest.skip("needs the system's cc")
    old = Release(tmp_path_factory.mktemp("release"))
    write_recipe(old.work, policy="waivers: []")
    old.run(*old.validate, "failed", status=1)
    write_recipe(old.work)
    old.run(*old.validate, "passed")
    for index in (1, 2):
        old.run(*old.validate, f"shard{index}", "--shard", f"{index}/2")
    old.run("publish", "passed", "--to", "channel")
    write_recipe(old.work, **LEAN)
    old.run(*old.validate, "lean", "--against", "channel")
    write_recipe(old.work)
    build_library(old.work)
    old.run("snapshot", "libmesh.so.1", "-o", "mesh.abi.json")
    return old


@pytest.fixture
def work(old, cache, tmp_path, monkeypatch):
    """A copy of what the release wrote, as the working folder. The cache is new."""
    folder = shutil.copytree(old.work, tmp_path / "work")
    monkeypatch.chdir(folder)
    return folder


def assert_kept(old, new, where="report"):
    """`new` has every key and value of `old`. It may have more keys."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{where} lost {key}"
            assert_kept(value, new[key], f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for index, pair in enumerate(zip(old, new, strict=True)):
            assert_kept(*pair, f"{where}[{index}]")
    else:
        assert (type(new), new) == (type(old), old), where


def rules(report, severity):
    return {item["rule"] for item in report["findings"] if item["severity"] == severity}


def test_the_installed_code_is_the_releases(old):
    def git(*words):
        return subprocess.check_output(["git", "-C", ROOT, *words], text=True).split()

    tree = ("ls-tree", "-r", f"{RELEASE}:validator")
    files = [old.site / name for name in git(*tree, "--name-only")]
    assert len(files) > 100
    assert git("hash-object", *files) == git(*tree)[2::4]


@pytest.mark.parametrize(
    ("name", "status", "severity"), [("passed", 0, "note"), ("failed", 1, "error")]
)
def test_report_keeps_every_key_and_value(old, hetval, monkeypatch, name, status, severity):
    before = old.run("report", name, status=status)
    assert rules(before, severity) == {"undefined-symbol"}
    monkeypatch.chdir(old.work)
    after = hetval("report", name)
    assert after.status == status
    assert_kept(before, after.json)
    for format in ("text", "markdown", "sarif", "junit", "html"):
        shown = hetval("report", name, format=format)
        assert (shown.status, "undefined-symbol" in shown.out) == (status, True), format


def test_merge_joins_the_old_shards(hetval, work):
    shards = [checked(work / name) for name in ("shard1", "shard2")]
    assert list(map(len, shards)) == [1, 1]
    merged = hetval("merge", "shard1", "shard2", "--out", "merged")
    assert (merged.status, rules(merged.json, "note")) == (0, {"undefined-symbol"})
    assert statuses(merged.json) == statuses(hetval("report", "passed").json)
    assert hetval("publish", "merged", "--to", "new").status == 0
    assert listed(work / "new") == shards[0] | shards[1]
    assert hetval("merge", "shard1", "--out", "half").status == 3


def test_publish_takes_only_the_old_run_that_passed(hetval, work):
    assert hetval("publish", "failed", "--to", "new").status == 1
    assert listed(work / "new") == {}
    assert hetval("publish", "passed", "--to", "new").status == 0
    assert listed(work / "new") == checked(work / "passed") == listed(work / "channel")


def test_publish_honours_the_old_runs_waiver(hetval, work):
    result = hetval("publish", "lean", "--to", "channel")
    assert (result.status, rules(result.json, "note")) == (0, {"variant-lost"})
    assert listed(work / "channel") == checked(work / "passed") | checked(work / "lean")


def test_diff_finds_a_break_in_the_old_snapshots_types(hetval, work):
    same = hetval("diff", "mesh.abi.json", "libmesh.so.1").json
    assert (same["change"], same["libraries"][0]["compared"]) == ("none", "types")
    write_recipe(work, members=PLANTED)
    build_library(work)
    broken = hetval("diff", "mesh.abi.json", "libmesh.so.1")
    (finding,) = broken.findings("abi-break")
    assert (broken.status, "struct mesh" in finding["message"]) == (1, True)


def test_the_old_channel_stops_a_break(old, hetval, work):
    write_recipe(work, "1.0.1", PLANTED)
    assert rules(hetval(*old.validate, "run", "--against", "channel").json, "error") == GATE
    assert hetval(*old.validate, "run").status == 0
    assert rules(hetval("publish", "run", "--to", "channel").json, "error") == GATE
    assert listed(work / "channel") == checked(work / "passed")


def test_the_old_channel_takes_a_compatible_release(old, hetval, work):
    write_recipe(work, "1.0.1")
    assert hetval(*old.validate, "run", "--against", "channel").status == 0
    assert hetval("publish", "run", "--to", "channel").status == 0
    assert listed(work / "channel") == checked(work / "passed") | checked(work / "run")


def test_the_old_cache_does_no_harm(old, hetval, work, monkeypatch):
    def verdicts():
        for recipe, options in (({"policy": "waivers: []"}, ()), (LEAN, ("--against", "channel"))):
            write_recipe(work, **recipe)
            report = hetval(*old.validate, "run", *options).json
            yield report["verdict"], statuses(report), report["findings"]

    expected = list(verdicts())
    assert [verdict for verdict, *_ in expected] == ["fail", "pass"]
    assert any(old.cache.rglob("mesh-1.0.0-*.conda"))
    monkeypatch.setenv("HETVAL_CACHE", str(old.cache))
    assert list(verdicts()) == expected
    write_recipe(work, members=PLANTED)
    assert "abi-break" in rules(hetval(*old.validate, "run", "--against", "channel").json, "error")
