"""The whole way through with the `spack` on PATH, on a repository of two tiny packages."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from hetval.ecosystems.spack import bundle
from tests.support import ROOT
from tests.support.recipes import write

pytestmark = pytest.mark.skipif(not shutil.which("spack"), reason="spack is not on PATH")

RECIPES = ROOT / "recipes"
LAX = '"-lleaf", "-Wl,--allow-shlib-undefined"'
HEADER = """
from spack_repo.builtin.build_systems.generic import Package
from spack.package import *
"""
LEAF = f"""{HEADER}
class Leaf(Package):
    has_code = False
    version("1.0")
    variant("fault", default="no", values=("no", "cudart", "test", "conflict"), description="")
    conflicts("fault=conflict", msg="this one can't be had")
    depends_on("c", type="build")

    def install(self, spec, prefix):
        call = "cudaMalloc(0, 0) + " if spec.satisfies("fault=cudart") else ""
        with open("leaf.c", "w") as file:
            file.write("int cudaMalloc(void *, long); int leaf(void) {{ return %s7; }}" % call)
        mkdirp(prefix.lib)
        Executable(spack_cc)("-shared", "-fPIC", "leaf.c", "-o", prefix.lib.join("libleaf.so"))

    def test_leaf(self):
        "fail on request"
        assert not self.spec.satisfies("fault=test"), "the planted failure"
"""
STEM = f"""{HEADER}
class Stem(Package):
    has_code = False
    version("2.0")
    depends_on("c", type="build")
    depends_on("leaf")

    def install(self, spec, prefix):
        with open("stem.c", "w") as file:
            file.write("int leaf(void); int main(void) {{ return leaf() - 7; }}")
        mkdirp(prefix.bin)
        Executable(spack_cc)("stem.c", "-lleaf", "-o", prefix.bin.stem)
"""


def project(folder, *specs):
    """An environment whose site has GCC, and a mirror that would take every build unchecked."""
    gcc = shutil.which("gcc")
    version = subprocess.check_output([gcc, "-dumpfullversion"], text=True).strip()
    external = {
        "spec": f"gcc@{version} languages:=c",
        "prefix": str(Path(gcc).parents[1]),
        "extra_attributes": {"compilers": {"c": gcc}},
    }
    environment = {
        "repos": {"tiny": "$env/spack_repo/tiny"},
        "specs": specs,
        "packages": {"gcc": {"buildable": False, "externals": [external]}, "c": {"require": "gcc"}},
        "mirrors": {"eager": {"url": str(folder / "eager"), "autopush": True, "signed": False}},
    }
    return write(
        folder,
        {
            "spack.yaml": json.dumps({"spack": environment}),
            "spack_repo/tiny/repo.yaml": "repo: {namespace: tiny, api: v2.0}",
            "spack_repo/tiny/packages/leaf/package.py": LEAF,
            "spack_repo/tiny/packages/stem/package.py": STEM,
        },
    )


def spack(*words, env=None):
    result = subprocess.run(
        ["spack", *map(str, words)],
        text=True,
        capture_output=True,
        env={**os.environ, **(env or {})},
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def statuses(outcome):
    return [variant["status"] for variant in outcome.json["variants"]]


def test_what_passes_is_published_and_installs_into_another_root(hetval, tmp_path, monkeypatch):
    monkeypatch.setenv("HETVAL_CACHE", str(tmp_path / "cache"))
    recipes, run = project(tmp_path / "my récipes", "stem", "leaf"), tmp_path / "a run"
    before, installed = sorted(recipes.glob("*")), spack("find", "--json")

    outcome = hetval("validate", recipes, "--backend", "spack", "--out", run)
    assert (outcome.status, statuses(outcome)) == (0, ["passed", "passed"]), outcome.out
    assert [(item["subject"], item["what"]) for item in outcome.json["unchecked"]] == [
        ("stem", "tests")
    ]
    assert sorted(recipes.glob("*")) == before  # no lock file, view or automatic push
    assert spack("find", "--json") == installed

    cache = tmp_path / "published"
    command = [sys.executable, "-m", "hetval", "publish", run, "--to", cache]
    both = [subprocess.Popen(command) for _ in range(2)]
    assert [process.wait() for process in both] == [0, 0]
    assert hetval("publish", run, "--to", cache).json["published"] == []
    names = {file.parent.name for file in bundle.manifests(cache).values()}
    assert names == {"leaf", "stem", "gcc-runtime"}

    root = tmp_path / "root"
    scope = write(
        tmp_path / "user",
        {
            "config.yaml": f"config: {{install_tree: {{root: {root}}}}}",
            "mirrors.yaml": f"mirrors::\n  ours: {{url: {cache}, signed: false}}",
        },
    )
    stem = next(key for key, file in bundle.manifests(cache).items() if "stem" in file.name)
    shutil.rmtree(tmp_path / "cache")
    words = ("-C", recipes, "-C", scope, "install", "--use-buildcache=only", f"/{stem}")
    spack(*words, env={"env": str(recipes)})
    prefix = next(root.glob(f"**/stem-2.0-{stem}"))
    assert subprocess.run([prefix / "bin/stem"]).returncode == 0
    assert hetval("check", prefix).status == 0


def test_each_fault_is_named_and_nothing_reaches_the_build_cache(hetval, tmp_path):
    recipes = project(tmp_path / "r", *(f"leaf fault={f}" for f in ("cudart", "test", "conflict")))
    outcome = hetval("validate", recipes, "--backend", "spack", "--out", tmp_path / "run")
    assert sorted(statuses(outcome)) == ["failed", "failed", "unsolvable"]
    findings = {finding["rule"]: finding for finding in outcome.findings()}
    assert set(findings) == {"undefined-symbol", "test-failed", "unsolvable"}
    assert "-lcudart" in findings["undefined-symbol"]["fix"]
    assert 'depends_on("cuda"' in findings["undefined-symbol"]["fix"]
    assert "test_leaf: the planted failure" in findings["test-failed"]["message"]
    assert "this one can't be had" in findings["unsolvable"]["message"]

    assert hetval("publish", tmp_path / "run", "--to", tmp_path / "published").status == 1
    assert not (tmp_path / "published").exists()
    assert not (recipes / "eager").exists()


def test_a_dependency_outside_the_matrix_is_checked_too(hetval, tmp_path):
    recipes = project(tmp_path / "r", "stem ^leaf fault=cudart")
    write(recipes, {"spack_repo/tiny/packages/stem/package.py": STEM.replace('"-lleaf"', LAX)})
    outcome = hetval("validate", recipes, "--backend", "spack", "--out", tmp_path / "run")
    assert statuses(outcome) == ["failed"]
    subjects = [finding["subject"] for finding in outcome.findings("undefined-symbol")]
    assert "lib/libleaf.so" in subjects


def test_an_unknown_package_is_bad_input(hetval, tmp_path):
    outcome = hetval("matrix", project(tmp_path, "lefa"), "--backend", "spack")
    assert outcome.status == 2
    assert "lefa" in outcome.err


def test_our_recipes_pass_the_audit():
    assert spack("-C", RECIPES, "audit", "packages", "hetrun", "hetsolve").count("passed") >= 3


def test_the_set_up_command_keeps_what_the_user_has(tmp_path):
    mine = "toolchains:\n  mine: '%c=gcc'\n"
    write(tmp_path, {"toolchains.yaml": mine})
    env = {"SPACK_USER_CONFIG_PATH": str(tmp_path)}
    assert "Added the repository" in spack("python", RECIPES / "spack_config/setup.py", env=env)
    first = {file: file.read_text() for file in tmp_path.glob("*.yaml")}
    assert "mine:" in first[tmp_path / "toolchains.yaml"]
    assert "Kept your repository" in spack("python", RECIPES / "spack_config/setup.py", env=env)
    assert {file: file.read_text() for file in tmp_path.glob("*.yaml")} == first


def test_the_set_up_command_leaves_intel_to_a_site_that_has_icc(tmp_path):
    icc = "intel-oneapi-compilers-classic"
    packages = {icc: {"externals": [{"spec": f"{icc}@2021.10.0", "prefix": str(tmp_path)}]}}
    write(tmp_path, {"packages.yaml": json.dumps({"packages": packages})})
    env = {"SPACK_USER_CONFIG_PATH": str(tmp_path)}
    assert "write %oneapi" in spack("python", RECIPES / "spack_config/setup.py", env=env)
    assert not (tmp_path / "toolchains.yaml").exists()


def test_the_set_up_command_gives_intel_ifx_or_says_that_there_is_none(tmp_path):
    env = {"SPACK_USER_CONFIG_PATH": str(tmp_path)}

    def set_up(**compilers):
        external = {"spec": "intel-oneapi-compilers@2025.3.2", "prefix": str(tmp_path)}
        externals = [external | {"extra_attributes": {"compilers": compilers}}]
        packages = {"intel-oneapi-compilers": {"externals": externals}}
        write(tmp_path, {"packages.yaml": json.dumps({"packages": packages})})
        return spack("python", RECIPES / "spack_config/setup.py", env=env)

    if "can't redefine" in (said := set_up(c="/bin/icx")):
        pytest.skip("this Spack can't redefine %intel")
    assert "no ifx" in said
    assert "~envmods" in (tmp_path / "packages.yaml").read_text()
    assert "fortran" not in (tmp_path / "toolchains.yaml").read_text()

    write(tmp_path, {"compiler/2025.3/env/vars.sh": ""})
    assert "no ifx" not in set_up(c="/bin/icx", fortran="/bin/ifx")
    assert "~envmods" not in (tmp_path / "packages.yaml").read_text()
    assert "%fortran=intel-oneapi-compilers" in (tmp_path / "toolchains.yaml").read_text()


@pytest.mark.slow
def test_an_edit_to_the_source_is_rebuilt_and_a_missing_cudart_is_stopped(hetval, tmp_path):
    recipes = shutil.copytree(RECIPES, tmp_path / "recipes", symlinks=True)
    cell = ("package=hetrun", "cuda=12.9", "compiler=gcc", "mpi=none")
    words = ["validate", recipes, "--backend=spack", "--conda-externals", "--out", tmp_path / "run"]
    words += [f"--select={condition}" for condition in cell]
    assert statuses(hetval(*words)) == ["passed"]

    lists, link = recipes / "hetrun/src/CMakeLists.txt", "(hetrun PRIVATE CUDA::cudart)"
    lists.write_text(lists.read_text().replace(link, "(hetrun PRIVATE)"))
    outcome = hetval(*words)
    assert statuses(outcome) == ["failed"]
    assert "-lcudart" in outcome.findings("undefined-symbol")[0]["fix"]
    assert hetval("publish", tmp_path / "run", "--to", tmp_path / "published").status == 1
    assert not (tmp_path / "published").exists()
