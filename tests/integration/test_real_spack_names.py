"""Spack's own names as targets, on what the `spack` on PATH has installed."""

import json
import shutil

import pytest

from tests.integration.test_real_spack import project, spack
from tests.support.recipes import write

pytestmark = pytest.mark.skipif(not shutil.which("spack"), reason="spack is not on PATH")


def environment(folder, store, *specs, **settings):
    manifest = project(folder, *specs) / "spack.yaml"
    own = json.loads(manifest.read_text())["spack"]
    own["packages"] |= settings.pop("packages", {})
    own |= {"mirrors": {}, "config": {"install_tree": {"root": str(store)}}, **settings}
    manifest.write_text(json.dumps({"spack": own}))
    return folder


def test_each_name_leads_to_the_installed_specs(hetval, tmp_path, monkeypatch):
    site, store, cache = tmp_path / "site", tmp_path / "store", tmp_path / "cache"
    spack("-e", environment(tmp_path / "a", site, "leaf", view=False), "install")
    views = {
        kind: {"root": str(tmp_path / kind), "link_type": kind}
        for kind in ("symlink", "hardlink", "copy")
    }
    upstreams = {"site": {"install_tree": str(site)}}
    env = environment(tmp_path / "b", store, "stem", view=views, upstreams=upstreams)
    spack("-e", env, "install")
    spack("-e", env, "buildcache", "push", "--unsigned", cache)
    stem = next(store.glob("*/stem-*"))

    def checked(*words):
        outcome = hetval("check", *words, "--confirm")
        assert (outcome.status, outcome.findings()) == (0, []), outcome.out + outcome.err
        return {item["path"] for item in outcome.json["examined"]} & {"bin/stem", "lib/libleaf.so"}

    for whole in (env, env / "spack.lock", cache, *(tmp_path / kind for kind in views)):
        assert checked(whole) == {"bin/stem", "lib/libleaf.so"}, whole
    assert checked(store) == checked(stem) == {"bin/stem"}
    assert checked("spack:stem@2: ^leaf fault=no", "-c", cache) == {"bin/stem"}

    monkeypatch.setenv("SPACK_ENV", str(env))
    assert checked(f"spack:/{stem.name[-32:][:7]}") == {"bin/stem"}
    assert checked("spack:leaf@1 %gcc") == {"lib/libleaf.so"}
    assert hetval("diff", "spack:leaf", site / next(site.glob("*/leaf-*"))).json["change"] == "none"
    for wrong, message in (("spack:leaf@2", "matches nothing"), ("spack:leaf@@", "could not look")):
        outcome = hetval("check", wrong)
        assert outcome.status == 2 and message in outcome.err


def test_a_cached_pass_is_not_reused_after_an_upgrade(hetval, shop, tmp_path, monkeypatch):
    monkeypatch.setenv("HETVAL_CACHE", str(tmp_path / "cache"))
    library = shop.library("lib/libleaf.so", "int leaf() { return 7; }")
    write(shop.root, {"lib/pkgconfig/leaf.pc": "Version: 1.0\n"})
    leaf = {"buildable": False, "externals": [{"spec": "leaf@1.0", "prefix": str(shop.root)}]}
    env = environment(tmp_path / "env", tmp_path / "store", "stem", packages={"leaf": leaf})

    def rules(run):
        outcome = hetval("validate", env, "--backend", "spack", "--out", tmp_path / run)
        return {item["rule"] for item in outcome.findings()}

    assert rules("before") == set()
    library.write_bytes(shop.library("../libleaf.so").read_bytes())  # no folder changes
    (shop.root / "lib/pkgconfig/leaf.pc").write_text("Version: 2.0\n")
    assert rules("after") == {"external-drift", "undefined-symbol"}
