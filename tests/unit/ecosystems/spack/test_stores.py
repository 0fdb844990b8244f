"""Spack's names as targets, on records that the tests generate."""

import json
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval.ecosystems.spack.installed import specs_in
from hetval.ecosystems.spack.packed import relocated
from hetval.ecosystems.targets import taken_for

MESH, SOLVER = "mesh() {}", "solve() { mesh(); }"
BROKEN = "solve() { mesh(); nowhere(); }"
UNDEFINED = [("error", "undefined-symbol", "lib/libsolver.so")]


def gaps(outcome):
    return {gap["subject"]: gap["why"] for gap in outcome.json["unchecked"] if gap["required"]}


def test_every_name_blames_the_spec_and_its_hash(site, verdicts):
    mesh = site.install("mesh", MESH, store="upstream")
    solver = site.install("solver", BROKEN, mesh)
    site.install("headers")
    lock = site.lock("env", solver)
    site.view("env/.spack-env/._view/abc", [solver, mesh])
    (site.root / "env/.spack-env/view").symlink_to("._view/abc")
    cache, store = site.push("cache", solver, mesh), site.root / "store"
    site.view("projected/solver-1.0", [solver])
    for words, binaries in [
        ([solver.prefix], 1),
        ([store], 1),
        ([store / "linux-x86_64"], 1),
        ([lock], 2),
        ([lock.parent], 2),
        ([site.lock("elsewhere", solver), "-c", cache], 2),
        ([site.view("links", [solver, mesh])], 2),
        ([site.view("hard", [solver, mesh], os.link)], 2),
        ([site.root / "projected"], 1),
        ([cache], 2),
        (["spack:solver", "-c", store], 1),
        ([f"spack:/{solver.hash[:5]}", "-c", cache.as_uri()], 1),
        ([f"spack:{solver.label}", "-c", cache], 1),
    ]:
        assert verdicts(*words) == UNDEFINED, words
        assert verdicts.outcome.findings()[0]["evidence"][0] == f"in {solver.label}"
        assert (verdicts.outcome.json["binaries"], gaps(verdicts.outcome)) == (binaries, {})


def test_a_store_is_not_one_process(site, verdicts):
    """Two specs may define one name differently, and each needs only its own dependencies."""
    mesh = site.install("mesh", "int mesh(int n) { return n; }", flags="-g")
    site.shop.write(mesh.prefix / "include/mesh.h", "int mesh(int n);")
    tracer = 'void *dlsym(); double mesh(double x) { return !dlsym(0, "mesh"); }'
    site.install("other", tracer, flags="-g")
    assert verdicts(site.root / "store") == []
    assert verdicts.outcome.json["summary"] == [f"Found 2 specs of Spack's in {site.root}/store."]
    site.remove(*site.root.glob("store/**/.spack*"))
    assert [rule for _, rule, _ in verdicts(site.root / "store")] == ["prototype-drift"]


def test_an_empty_store_or_a_closed_prefix_is_no_pass(site, verdicts, monkeypatch):
    site.shop.write("empty/.spack-db/index.json", '{"database": {"installs": {}}}')
    assert (verdicts(site.root / "empty"), verdicts.outcome.status) == ([], 3)
    closed, scandir = site.install("licensed"), os.scandir
    site.install("mesh", MESH)

    def guarded(path):  # root may read anything
        if closed.hash in str(path):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    assert (verdicts(site.root / "store"), verdicts.outcome.json["binaries"]) == ([], 1)
    assert "Permission denied" in gaps(verdicts.outcome)[closed.label]


def test_an_upstream_is_found_from_the_build_log_too(site, verdicts):
    data = site.install("data", store="upstream")
    solver = site.install("solver", "solve() {}", data)
    verdicts(solver.prefix)
    assert [gap["subject"] for gap in verdicts.outcome.json["unchecked"]] == [data.label]
    log = f"CMAKE_PREFIX_PATH=/usr:{data.prefix}; export CMAKE_PREFIX_PATH\n"
    site.shop.write(solver.prefix / ".spack/spack-build-env.txt", log)
    assert (verdicts(solver.prefix), verdicts.outcome.json["unchecked"]) == ([], [])


def test_a_padded_store_with_a_deprecated_spec(site, verdicts):
    padded = "store/__spack_path_placeholder__/__spack_pa"
    old = site.install("mesh", MESH, store=padded)
    site.install("solver", SOLVER, old, store=padded)
    new = site.install("mesh", MESH, version="1.1", store=padded)
    site.remove(old.prefix)
    old.prefix.symlink_to(new.prefix)
    site.record(old, padded, installed=False, deprecated_for=new.hash)
    assert verdicts(site.root / "store") == []
    with specs_in(site.root / "store") as specs:
        assert [spec.target().package.version for spec in specs] == ["1.1", "1.0"]


def test_what_is_gone_is_said_and_the_rest_is_checked(site, verdicts):
    mesh = site.install("mesh", MESH)
    solver = site.install("solver", SOLVER, mesh)
    cache = site.push("cache", solver)
    site.remove(mesh.prefix)
    assert verdicts(site.root / "store") == [("error", "missing-library", "lib/libsolver.so")]
    assert f"its dependency {mesh.label} is not installed" in str(verdicts.outcome.findings())
    assert "is gone" in gaps(verdicts.outcome)[mesh.label]
    shutil.copytree(site.root / "store", site.root / "copy")
    for target, why in [
        (cache, f"lacks its dependency {mesh.label}"),
        (site.lock("env", solver), "not on PATH"),
        (site.root / "copy", "moved or copied"),
    ]:
        assert (verdicts(target), verdicts.outcome.status) == ([], 3)
        assert why in gaps(verdicts.outcome)[solver.label]


def test_files_that_no_spec_brought_are_checked_too(site, verdicts):
    view = site.view("view", [site.install("mesh", MESH)])
    site.shop.library("view/lib/libadded.so", "f() { nowhere(); }")
    assert verdicts(view) == [("error", "undefined-symbol", "lib/libadded.so")]
    assert verdicts() == [("error", "undefined-symbol", "view/lib/libadded.so")]


def test_a_view_of_copies_is_judged_where_it_lies(site, verdicts):
    mesh = site.install("mesh", MESH)
    view = site.view("view", [mesh, site.install("solver", SOLVER, mesh)], shutil.copy)
    flags = f"view/lib/libmesh.so -Wl,-rpath,{view}/lib"
    site.shop.library("view/lib/libsolver.so", SOLVER, flags)
    site.remove("store")
    assert (verdicts(view), verdicts.outcome.json["binaries"]) == ([], 2)
    (view / "lib/libmesh.so").unlink()
    assert verdicts(view) == [("error", "missing-library", "lib/libsolver.so")]


def test_a_signed_build_cache_loads_without_the_store_that_built_it(site, verdicts):
    mesh = site.install("mesh", MESH)
    solver = site.install("solver", SOLVER, mesh)
    os.link(solver.prefix / "lib/libsolver.so", solver.prefix / "lib/libsolver.so.1")
    cache = site.push("cache", mesh, solver)
    site.remove("store")
    for file in cache.glob("v3/manifests/spec/*/*"):
        start = "-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA512\n\n"
        file.write_text(f"{start}{file.read_text()}\n-----BEGIN PGP SIGNATURE-----\n")
    assert (verdicts(cache, "--confirm"), verdicts.outcome.status) == ([], 0)


def test_a_damaged_build_cache_is_refused(site, hetval):
    spec, outside = site.install("data"), site.root / "outside"
    outside.mkdir()
    for name, extra in {
        "climbs": [("../../up", "text")],
        "links": [("lib", outside), ("lib/link", Path("end"))],
    }.items():
        outcome = hetval("check", site.push(name, spec, extra=extra))
        assert outcome.status == 2 and not list(outside.iterdir())
    for number in range(2):
        cache = site.push(f"cut{number}", spec)
        sorted(cache.glob("blobs/*/*/*"))[number].write_text("")
        assert "is damaged" in hetval("check", cache).err


@pytest.mark.parametrize("name", ["spack.lock", ".spack-db/index.json", ".spack/a/spec.json"])
@pytest.mark.parametrize("text", ["", "[]", '{"roots": [{"hash": "a"}], "concrete_specs": {}}'])
def test_damaged_records(site, hetval, name, text):
    site.shop.write(name, text)
    outcome = hetval("check", site.root)
    assert outcome.status == 2 and os.path.dirname(name) in outcome.err


def test_an_included_environment_counts(site, verdicts):
    lock = site.lock("env")
    inner = json.loads(site.lock("inner", site.install("solver", BROKEN)).read_text())
    lock.write_text(json.dumps(json.loads(lock.read_text()) | {"include_concrete": {"a": inner}}))
    assert verdicts(lock, "-c", site.root / "store") == UNDEFINED


def test_names_that_match_nothing_or_need_spack(site, hetval):
    site.install("mesh")
    store = site.root / "store"
    for words, message in [
        (["spack:solver", "-c", store], "matches nothing"),
        (["spack:mesh+cuda", "-c", store], "spack is not on PATH"),
        (["spack:mesh"], "spack is not on PATH"),
        (["spack:mesh", "-c", "conda-forge"], "neither a Spack store nor a build cache"),
    ]:
        outcome = hetval("check", *words)
        assert outcome.status == 2 and message in outcome.err, words


def test_diff_and_snapshot_take_specs_and_environments(site, hetval):
    grid = site.install("grid", "grid() {}")
    old = site.install("mesh", "mesh() {} refine() {}")
    new = site.install("mesh", MESH, version="1.1")
    store, saved = site.root / "store", site.root / "saved.json"
    (finding,) = hetval("diff", f"spack:/{old.hash}", f"spack:/{new.hash}", "-c", store).findings()
    assert (finding["rule"], finding["evidence"][0]) == ("abi-break", f"in {new.label}")

    assert hetval("snapshot", site.lock("a", grid, old), "-o", saved, "-c", store).status == 0
    for release in (site.view("view", [grid, new]), site.push("cache", grid, new)):
        (finding,) = hetval("diff", saved, release).findings()
        assert finding["subject"] == f"{new.label}/lib/libmesh.so"
    outcome = hetval("diff", saved, store)
    assert outcome.status == 2 and f"{old.label} or {new.label}" in outcome.err


def test_a_bare_name_is_said_to_be_condas(site, hetval):
    said = (
        "Took 'zlib-ng>=2' for a conda package; Spack's is spack:zlib-ng; PyPI's is pypi:zlib-ng."
    )
    assert taken_for("zlib-ng>=2") == (said,)
    assert not any(map(taken_for, ["spack:zlib", "spack::zlib", "lib/libz.so", str(site.root)]))
    site.shop.write("channel/noarch/repodata.json", "{}")
    outcome = hetval("check", "zlib-ng", "-c", site.root / "channel")
    assert outcome.status == 2 and "spack:zlib-ng" in outcome.err


@given(st.lists(st.sampled_from([b"/old/a", b"/old/ab", b"/lib", b":", b"\0", b"/old"])))
def test_relocation_keeps_a_binarys_length(pieces):
    data, moves = b"".join(pieces), {b"/old/a": b"/1", b"/old/ab": b"/2"}
    moved = relocated(data, moves, padded=True)
    assert len(moved) == len(data) and b"/old/a" not in moved
    assert moved.count(b"/2") == pieces.count(b"/old/ab")
    assert moved.replace(b"/", b"") == relocated(data, moves, padded=False).replace(b"/", b"")
