"""`hetval impact` and `validate --users` on channels, environments and Spack's stores."""

import json
import shutil
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
import rattler
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hetval.ecosystems.conda.repodata_patch import patch_text
from hetval.ecosystems.conda.solver import PLATFORM, Solver, install
from hetval.ecosystems.spack.release import last_and_new
from hetval.ecosystems.users import Build
from hetval.facts.headers.catalog import Headers
from hetval.facts.headers.inline import inline_code
from tests.support.packages import index_channel, make_package
from tests.support.shop import Shop
from tests.support.spack_releases import Spec

SOURCE = """#include "leaf.h"
int kept(void) { return 0; } int area(struct box *b) { return b->side; }"""
HEADERS = (
    "int kept(void); int gone(void); struct box { int side; }; int area(struct box *);",
    "int kept(void); struct box { int side; }; int area(struct box *);",
    "int kept(void); int gone(void); struct box { long id; int side; }; int area(struct box *);",
)
LOOSE, TIGHT = "leaf >=1.0,<2.0a0", "leaf >=1.0,<1.1.0a0"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """Packages' files: leaf as it was, without `gone`, and with another `box`; then its users."""
    shop, made = Shop(tmp_path_factory.mktemp("impact") / "out"), {}
    for name, header in zip(("old", "removed", "moved"), HEADERS, strict=True):
        shop.write(f"{name}/leaf.h", header)
        source = SOURCE + "int gone(void) { return 0; }" * ("gone" in header)
        library = shop.library(f"{name}/libleaf.so.1", source, f"-s -I{name}")
        made[name] = {"lib/libleaf.so.1": library, "include/leaf.h": header}
    for name in ("kept", "gone"):
        source = f"int {name}(void); int main() {{ return {name}(); }}"
        made[name] = {"bin/app": shop.program(name, source, "-s old/libleaf.so.1")}
    declared = '#include "leaf.h"\nint middle(struct box *b)'
    middle = shop.library(
        "libmid.so", declared + "{ return area(b); }", "-s -Iold old/libleaf.so.1"
    )
    made["mid"] = {"lib/libmid.so": middle, "include/mid.h": declared + ";"}
    source = declared + "; int main() { struct box b = {0}; return middle(&b); }"
    made["top"] = {"bin/top": shop.program("top", source, "-s -Iold libmid.so")}
    return made


@pytest.fixture
def channel(files, tmp_path, own_cache):
    folder = tmp_path / "channel"

    def add(name, version, kind, *depends, build="h1234567_0", **more):
        content = files.get(kind, kind) if isinstance(kind, str) else kind
        return make_package(folder, name, version, build, content, depends=depends, **more)

    for version, kind in {"1.0": "old", "1.1": "removed", "1.2": "moved"}.items():
        add("leaf", version, kind)
    add("calm", "1", "kept", LOOSE)
    add("calm", "0.9", "gone", LOOSE)
    add("loose", "1", "gone", LOOSE, build="mpi_h1234567_0")
    add("loose", "1", "kept", LOOSE, build="nompi_h1234567_0")
    add("bare", "1", "gone", "leaf", suffix=".tar.bz2")
    add("tight", "1", "gone", TIGHT)
    add("done", "1", "gone", LOOSE)
    add("done", "2", "kept", "leaf >=1.1")
    add("mid", "1", "mid", LOOSE)
    add("a-top", "1", "top", "mid >=1")
    add("script", "1", {"x.py": "import ctypes\nctypes.CDLL(NAME)"}, "leaf", subdir="noarch")
    add("stranger", "1", {"share/x": "x"})
    return Path(index_channel(folder))


def impacts(outcome):
    assert outcome.status != 2, outcome.err
    users = outcome.json["users"]
    return {u["subject"].replace("h1234567_0", "").strip("-_"): u["impact"] for u in users}


def patched(record, name, text):
    """A record's dependencies once the patch is applied, as its repository's README describes."""
    depends = list(record["depends"])
    for document in yaml.safe_load_all(text):
        facts = {f"{key}_in": [value] for key, value in record.items()} | {"artifact_in": [name]}
        facts |= {"name": [record["name"]], "has_depends": depends}
        asked = dict(document["if"])
        assert asked.pop("timestamp_lt") > record.get("timestamp", 0)
        wanted = {key: v if isinstance(v, list) else [v] for key, v in asked.items()}
        if all(any(fnmatchcase(x, p) for x in facts[k] for p in v) for k, v in wanted.items()):
            (step,) = document["then"]
            swap = step.get("replace_depends")
            depends = [swap["new"] if swap and fnmatchcase(d, swap["old"]) else d for d in depends]
            depends += [step["add_depends"]] if "add_depends" in step else []
    return depends


def test_a_channel_its_pins_and_its_patch(channel, hetval, tmp_path):
    patch = tmp_path / "leaf.yaml"
    words = ("impact", "leaf=1.0", "leaf=1.1", "-c", channel, "--users", channel)
    newest = {"calm-1": "safe", "loose-1-nompi": "safe", "done-2": "safe", "mid-1": "safe"}
    newest |= dict.fromkeys(("loose-1-mpi", "bare-1", "tight-1"), "breaks")
    assert impacts(hetval(*words)) == newest | {"script-1": "unknown"}
    outcome = hetval(*words, "--all-builds", "--repodata-patch", patch)
    assert impacts(outcome) == newest | {
        "script-1": "unknown",
        "calm-0.9": "breaks",
        "done-1": "breaks",
    }
    broken = [user for user in outcome.json["users"] if user["impact"] == "breaks"]
    assert [u["subject"] for u in broken if not u["admits_new"]] == ["tight-1-h1234567_0"]
    index = json.loads((channel / PLATFORM / "repodata.json").read_text())
    records = index["packages"] | index["packages.conda"]
    after = {name: patched(record, name, patch.read_text()) for name, record in records.items()}
    assert {name: now for name, now in after.items() if now != records[name]["depends"]} == {
        "bare-1-h1234567_0.tar.bz2": ["leaf <1.1.0a0"],
        "calm-0.9-h1234567_0.conda": [TIGHT],
        "done-1-h1234567_0.conda": [TIGHT],
        "loose-1-mpi_h1234567_0.conda": [TIGHT],
    }


def test_users_of_users_in_a_channel_an_environment_and_a_folder(channel, hetval, tmp_path):
    old, new = (channel / PLATFORM / f"leaf-{v}-h1234567_0.conda" for v in ("1.0", "1.2"))
    install(
        Solver([str(channel)]).solve(["a-top", "leaf 1.0", "calm", "stranger"]), tmp_path / "env"
    )
    shutil.copytree(channel / PLATFORM, tmp_path / "folder", ignore=lambda *_: ["repodata.json"])
    for users in (channel, tmp_path / "env", tmp_path / "folder"):
        outcome = hetval("impact", old, new, "--users", users)
        found = impacts(outcome)
        assert (found["mid-1"], found["a-top-1"], found["calm-1"]) == ("breaks", "breaks", "safe")
        assert not [name for name in found if name.startswith(("stranger", "leaf"))]
        rebuild = [name for name in outcome.json["rebuild"] if not name.startswith("script")]
        assert rebuild == ["mid-1-h1234567_0", "a-top-1-h1234567_0"]


def test_a_download_is_announced_and_resumed(channel, hetval, serve):
    site = serve(channel)
    old, new = (channel / PLATFORM / f"leaf-{v}-h1234567_0.conda" for v in ("1.0", "1.1"))
    file = channel / PLATFORM / "tight-1-h1234567_0.conda"
    content = file.read_bytes()
    file.unlink()
    first = hetval("impact", old, new, "--users", site.url)
    assert "Will download 7 of 7 users of leaf, 0.0 MiB" in first.err
    assert impacts(first)["tight-1"] == "unknown"
    assert [gap["subject"] for gap in first.json["unchecked"] if gap["required"]] == [file.stem]
    file.write_bytes(content)
    site.asked.clear()
    second = hetval("impact", old, new, "--users", site.url)
    assert "Will download 1 of 7" in second.err
    assert [path for path in site.asked if path.endswith(".conda")] == [f"/{PLATFORM}/{file.name}"]
    assert impacts(second)["tight-1"] == "breaks"


PINS = ("x", "x >=1", "x 1.*", "x >=1.0,<2.0a0 mpi_*", "x 1.0.*|>=1.1", "x <3", "x=1", "x * mpi_*")


@pytest.mark.parametrize("pin", [*PINS, "x[version='>=0.5']", "c::x >=1", "x 1.0|1.1|1.2rc1|1.0.1"])
@pytest.mark.parametrize("new", ["1.1", "1.0.1", "1.2rc1", "1.0", "1.0b1"])
def test_a_patched_pin_admits_the_old_release_and_not_the_new(pin, new):
    user = rattler.PackageRecord("u", "1", rattler.BuildString("0"), 0, "linux-64", depends=[pin])
    record = rattler.RepoDataRecord(user, "u-1-0.conda", "file:///c/u-1-0.conda", "file:///c")
    builds = Build("x", "1.0", "mpi_0"), Build("x", new, "mpi_1")
    text = patch_text([record], [record], *builds)
    depends = patched(json.loads(user.to_json()), record.file_name, text)
    for build, admitted in zip(builds, (True, False), strict=True):
        one = rattler.PackageRecord(
            "x", build.version, rattler.BuildString(build.build), 0, "noarch"
        )
        assert all(rattler.MatchSpec(spec).matches(one) for spec in depends) == admitted, text


def test_validate_names_who_would_break(project, files, tmp_path):
    project.mpis("nompi")
    built = project.prebuild(["nompi"])
    project.package("leaf", files=files["removed"], build_number=1)
    published = tmp_path / "published"
    make_package(published, "leaf", "0.9", "nompi_0", files["old"])
    for name, kind, pin in ("a", "gone", "leaf"), ("b", "gone", "leaf <1"), ("c", "kept", "leaf"):
        make_package(published, name, files=files[kind], depends=[pin])
    words = (
        *built,
        "--select",
        "package=leaf",
        "--skip-tests",
        "--users",
        index_channel(published),
    )
    assert project.validate(*words).status == 2
    outcome = project.validate(*words, "--against", published)
    found = {item["subject"]: item["severity"] for item in outcome.findings("user-breaks")}
    assert found == {"a-1.0-0": "error", "b-1.0-0": "warning"}
    assert impacts(outcome) == {"a-1.0-0": "breaks", "b-1.0-0": "breaks", "c-1.0-0": "safe"}
    comment = project.hetval("report", "run", format="markdown").out
    assert "`user-breaks` in `a-1.0-0`" in comment


def test_a_build_cache_gives_validate_both_releases(files, tmp_path, own_cache):
    old, new = (
        Spec("leaf", version, {"lib/libleaf.so.1": files[kind]["lib/libleaf.so.1"].read_bytes()})
        for version, kind in (("1.0", "old"), ("1.1", "removed"))
    )
    variant = new.built(tmp_path)
    ((_, before, after),) = last_and_new([variant], str(old.push(tmp_path / "published")), ())
    assert (before.version, after.version, bool(before.libraries)) == ("1.0", "1.1", True)


@pytest.mark.parametrize("kind", ["installed", "external", "external, replaced in place"])
def test_a_store_is_rebuilt_or_spliced(kind, site, hetval):
    def mpi(version, *functions):
        source = "".join(f"int {name}(void) {{ return 0; }}" for name in functions)
        if kind == "installed":
            return site.install("mpi", source, version=version, flags="-g")
        site.shop.library(f"opt/mpi-{version}/lib/libmpi.so", source, "-g")
        return site.external("mpi", version, f"opt/mpi-{version}")

    def calling(own, other):
        return f"int {other}(void); int {own}(void) {{ return {other}(); }}"

    old, other, new = mpi("1", "kept", "gone"), mpi("0", "kept", "gone"), mpi("2", "kept")
    hdf = site.install("hdf", calling("hdf", "gone"), old)
    app = site.install("app", calling("app", "gone") + calling("more", "hdf"), hdf, old)
    above, calm = (
        site.install("above", calling("above", "hdf"), hdf),
        site.install("calm", calling("calm", "kept"), old),
    )
    site.install("elsewhere", calling("elsewhere", "gone"), other)
    site.install("zlib", "int z;")
    if kind.endswith("in place"):
        old.prefix.rename(site.root / "backup")
        new.prefix.rename(old.prefix)
        old, new = replace(old, prefix=site.root / "backup"), old
    outcome = hetval("impact", old.prefix, new.prefix, "--users", site.root / "store")
    assert outcome.json["rebuild"] == [hdf.label, app.label]
    assert {
        user["subject"]: (user["impact"], user["action"]) for user in outcome.json["users"]
    } == {
        hdf.label: ("breaks", "rebuild"),
        app.label: ("breaks", "rebuild"),
        above.label: ("unknown", "splice"),
        calm.label: ("safe", "splice"),
    }


PIECES = ["{", "}", ";", "(", ")", "'{'", '"}"', "struct s", "namespace n", "int f()", "\n#if A\n"]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_a_changed_body_is_seen_whatever_came_before(tmp_path_factory, pieces):
    found = []
    for number in (1, 2):
        file = tmp_path_factory.getbasetemp() / "inline.h"
        file.write_text(f"{' '.join(pieces)};\ninline int g() {{ return {number}; }}")
        found.append(inline_code(Headers([file], file.parent), set()))
    assert found[0] != found[1]
