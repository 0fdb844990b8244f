import pytest

from hetval.commands.pin import pin
from hetval.ecosystems.conda import comparisons
from tests.support.corpus import Pair
from tests.support.packages import index_channel, make_package
from tests.support.toolchains import toolchain

pytestmark = pytest.mark.usefixtures("own_cache")


def history(mesh, channel, *releases):
    for release in releases:
        mesh(channel, *release)
    return index_channel(channel)


def test_pin_shows_the_break_and_the_pin_that_admitted_it(hetval, mesh, tmp_path):
    releases = [
        ("1.0.0",),
        ("1.0.1",),
        ("1.1.0", "grown"),
        ("1.2.0", "broken"),
        ("1.2.1", "broken"),
    ]
    channel = history(mesh, tmp_path / "c", *releases)
    result = hetval("pin", "mesh", "-c", channel)
    changes = [row["change"] for row in result.json["releases"]]
    assert changes == ["none", "compatible", "breaking", "none"]
    assert (result.status, result.json["max_pin"]) == (1, "x.x")
    (finding,) = result.findings("pin-too-loose")
    assert "against 1.1.0 admit 1.2.0" in finding["message"]
    text = hetval("pin", "mesh", "-c", channel, format="text").out
    assert "Recommended run_exports: {{ pin_subpackage('mesh', max_pin='x.x') }}" in text
    assert hetval("pin", "mesh <1.2", "-c", channel).status == 0
    assert len(hetval("pin", "mesh", "-c", channel, "--releases", 2).json["releases"]) == 1


@pytest.mark.parametrize(
    ("releases", "max_pin"),
    [
        ([("1.0",), ("1.1", "grown"), ("2.0", "broken", 2)], "x"),
        ([("1.0.0",), ("1.0.1", "broken")], "x.x.x"),
        ([("0.1.0",), ("0.1.1",)], "x.x"),
        ([("0.1.0",), ("0.2.0",)], "x"),
        ([("1.1.1a",), ("1.1.1b", "broken")], None),
    ],
)
def test_the_recommended_pin(hetval, mesh, tmp_path, releases, max_pin):
    channel = history(mesh, tmp_path / "c", *releases)
    assert hetval("pin", "mesh", "-c", channel).json["max_pin"] == max_pin


@pytest.mark.parametrize(
    ("versions", "pin", "max_pin"),
    [
        (["1.6.1", "1.6.2"], "mesh >={},<1.7.0a0", "x.x"),
        (["1.5.0", "1.6.2"], "mesh >={},<1.7.0a0", "x"),
        (["1.5.0", "1.6.2"], "mesh {} h0123abc_0", None),
    ],
)
def test_a_published_pin_is_loosened_only_on_evidence(
    hetval, mesh, tmp_path, versions, pin, max_pin
):
    for version in versions:
        mesh(tmp_path, version, pin=pin.format(version))
    result = hetval("pin", "mesh", "-c", index_channel(tmp_path)).json
    assert result["max_pin"] == max_pin
    assert ("The published pin has that bound already." in result["summary"]) == (max_pin != "x")


def test_a_guess_is_no_break_but_is_named(hetval, mesh, tmp_path):
    channel = history(mesh, tmp_path / "c", ("1.0.0", "roomy"), ("1.1.0", "fuller"))
    result = hetval("pin", "mesh", "-c", channel)
    (row,), (warning,) = result.json["releases"], result.findings()
    assert (result.status, result.json["max_pin"], row["change"]) == (0, "x", "compatible")
    assert row["warnings"][0] in warning["evidence"][0]
    assert (warning["severity"], "max_pin='x.x'" in warning["fix"]) == ("warning", True)


def test_a_leaked_runtime_symbol_does_not_tighten_the_pin(hetval, tmp_path):
    pair = Pair("x", "c", "int f; «int _gfortran_st_write;|»")
    for version in ("1.0.0", "1.0.1"):
        library = pair.build(toolchain("gnu"), tmp_path / version, version == "1.0.1")
        make_package(tmp_path / "c", "x", version, files={"lib/libx.so.1": library})
    result = hetval("pin", "x", "-c", index_channel(tmp_path / "c"))
    assert (result.json["max_pin"], result.findings()) == ("x", [])
    assert "leaked" in result.json["releases"][0]["warnings"][0]


def test_pin_reads_each_release_itself_when_headers_need_a_dependency(hetval, mesh_files, tmp_path):
    make_package(tmp_path, "base", files={"include/base.h": "typedef int base_t;"})
    for version, edition in (("1.0", "first"), ("1.1", "broken")):
        files = dict(mesh_files(edition))
        header = files["include/mesh.h"].read_text().replace("int", "base_t")
        files["include/mesh.h"] = f"#include <base.h>\n{header}"
        make_package(tmp_path, "mesh", version, files=files, depends=["base"])
    (row,) = hetval("pin", "mesh", "-c", index_channel(tmp_path)).json["releases"]
    assert (row["change"], row["compared"]) == ("breaking", "types")


@pytest.mark.parametrize(
    ("include", "shipped", "readings"),
    [
        ("#include <absent.h>", "include/base.h", 2),
        ("#include <base.h>", "include/other/base.h", 2),
        ("#include <base.h>", "include/base.h", 4),
        ('#include "../share/base.h"', "share/base.h", 4),
        ("#define BASE <base.h>\n#include BASE", "include/base.h", 4),
    ],
)
def test_a_release_is_read_again_only_if_a_dependency_can_help(
    mesh_files, tmp_path, monkeypatch, include, shipped, readings
):
    make_package(tmp_path, "base", files={shipped: "typedef int base_t;"})
    files = dict(mesh_files("first"))
    files["include/mesh.h"] = f"{include}\n{files['include/mesh.h'].read_text()}"
    for version in ("1.0", "1.1"):
        make_package(tmp_path, "mesh", version, files=files, depends=["base"])
    read, take = [], comparisons.snapshot_target
    monkeypatch.setattr(comparisons, "snapshot_target", lambda it: read.append(it) or take(it))
    report = pin("mesh", channels=index_channel(tmp_path))
    assert len(read) == readings
    assert any(gap.what == "headers" for gap in report.unchecked) == (readings == 2)


def test_a_library_handed_over_to_a_dependency_is_not_gone(hetval, mesh, mesh_files, tmp_path):
    mesh(tmp_path, "1.0")
    library = mesh_files("grown", "libfast.so.3")["lib/libfast.so.3"]
    make_package(tmp_path, "fast", files={"lib/libfast.so.3": library})
    (tmp_path / "link").symlink_to("libfast.so.3")
    files = {"lib/libmesh.so.1": tmp_path / "link"}
    make_package(tmp_path, "mesh", "1.1", files=files, depends=["fast"])
    (row,) = hetval("pin", "mesh", "-c", index_channel(tmp_path)).json["releases"]
    assert row["change"] == "compatible", row


def test_pin_stays_in_one_variant(hetval, mesh, tmp_path):
    mesh(tmp_path, "1.0", "grown", build="cuda_h0123abc_9")
    mesh(tmp_path, "1.0", build="cpu_h0123abc_0")
    mesh(tmp_path, "1.1", build="cpu_h0123abc_0")
    (row,) = hetval("pin", "mesh", "-c", index_channel(tmp_path)).json["releases"]
    assert row["change"] == "none"


def test_pin_recommends_nothing_without_evidence(hetval, mesh, tmp_path):
    channel = history(mesh, tmp_path / "c", ("1.0",))
    result = hetval("pin", "mesh", "-c", channel)
    assert (result.status, "max_pin" in result.json) == (3, False)
    for words in (["no-such-package"], ["mesh", "--releases", 1], ["me*"], ["mesh >>1"]):
        assert hetval("pin", *words, "-c", channel).status == 2


@pytest.fixture
def app(mesh, mesh_files, tmp_path):
    """A program that needs `mesh_rank`, which mesh has had since 1.3."""
    (tmp_path / "app.c").write_text("int mesh_rank(void); int main() { return mesh_rank() - 3; }")
    library = mesh_files("grown")["lib/libmesh.so.1"]
    toolchain("gnu").run(
        ["gcc", "app.c", library, "-o", "app", "-Wl,-rpath,$ORIGIN/../lib"], tmp_path
    )
    channel = tmp_path / "c"
    mesh(channel, "0.9", soname=0)
    for version in ("1.0", "1.1", "1.2", "1.3", "1.4", "1.5"):
        mesh(channel, version, "grown" if version >= "1.3" else "first")

    def check(hetval, *specs):
        path = make_package(channel, "app", files={"bin/app": tmp_path / "app"}, depends=specs)
        return hetval("check", path, "--lower-bounds", "-c", index_channel(channel))

    return check


@pytest.mark.parametrize(
    ("spec", "oldest", "lacking"),
    [("mesh >=1.0", "mesh 1.0", "mesh_rank"), ("mesh", "mesh 0.9", "libmesh.so.1")],
)
def test_lower_bounds_names_the_bound_to_raise(hetval, app, spec, oldest, lacking):
    result = app(hetval, spec)
    (finding,) = [item for item in result.findings() if item["severity"] == "error"]
    assert (finding["rule"], finding["evidence"]) == ("pin-too-loose", [f"bin/app needs {lacking}"])
    assert f"`{spec}` admits {oldest}" in finding["message"]
    assert "`mesh >=1.3`" in finding["fix"]


def test_lower_bounds_keep_the_package_itself(hetval, app, tmp_path):
    make_package(tmp_path / "c", "app", "0.1")
    app(hetval, "mesh >=1.3")
    result = hetval("check", "app", "--lower-bounds", "-c", tmp_path / "c")
    assert (result.status, "Tried app with mesh 1.3." in result.json["summary"]) == (0, True)


def test_dependencies_that_cannot_be_oldest_together_are_tried_in_turn(hetval, app, tmp_path):
    for name in ("aaa", "zzz"):
        make_package(tmp_path / "c", name, "1", depends=["mesh >=1.4"])
        make_package(tmp_path / "c", name, "2")
    result = app(hetval, "aaa", "mesh >=1.0", "zzz")
    assert "`mesh >=1.3`" in result.findings("pin-too-loose")[0]["fix"]
    assert "Tried app with aaa 1, mesh 1.0, zzz 1." in result.json["summary"]


def test_a_proven_lower_bound(hetval, app):
    result = app(hetval, "mesh >=1.3")
    assert result.status == 0
    assert "Tried app with mesh 1.3." in result.json["summary"]


def test_the_bound_is_raised_on_the_dependency_that_brings_the_library(hetval, app, tmp_path):
    for version, needs in (("7", "1.1"), ("8", "1.2"), ("9", "1.4"), ("10", "1.5")):
        make_package(tmp_path / "c", "suite", version, depends=[f"mesh =={needs}"])
    (finding,) = app(hetval, "suite").findings("pin-too-loose")
    assert "`suite >=9`" in finding["fix"]


def test_lower_bounds_of_a_loose_file_are_not_passed(hetval, mesh_files):
    assert hetval("check", mesh_files("first")["lib/libmesh.so.1"], "--lower-bounds").status == 3
