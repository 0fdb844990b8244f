"""Builds for linux-aarch64, with their tests under qemu-user."""

import shutil

import pytest

from hetval.ecosystems.conda import emulation
from tests.support import ROOT
from tests.support.project import statuses

ARM = ("--platform", "linux-aarch64")
RECIPE = """
package: {name: one, version: '1'}
source: {path: src}
build:
  script:
    - mkdir -p $PREFIX/bin
    - COMPILER one.c -o $PREFIX/bin/one
requirements:
  build: ["gcc_linux-aarch64 14.*", "sysroot_linux-aarch64 2.28.*"]
tests:
  - script: [one]
"""
SOURCE = """
#include <string.h>
#include <sys/utsname.h>
int main(void) { struct utsname u; uname(&u); return strcmp(u.machine, "MACHINE") != 0; }
"""


@pytest.fixture
def qemu():
    if why := emulation.obstacle("linux-aarch64"):
        pytest.skip(why)


def validate(project, compiler="$CC", machine="aarch64"):
    shutil.rmtree("recipes")
    recipe, source = RECIPE.replace("COMPILER", compiler), SOURCE.replace("MACHINE", machine)
    project.write({"recipes/one/recipe.yaml": recipe, "recipes/one/src/one.c": source})
    return project.hetval("validate", *ARM)


def test_the_tests_really_run_on_the_other_processor(project, qemu):
    assert statuses(validate(project).json) == {"one-cpu-gcc-nompi-linux-aarch64": "passed"}
    assert [f["rule"] for f in validate(project, machine="x86_64").findings()] == ["test-failed"]


def test_a_build_with_this_machines_compiler_is_refused(project):
    assert [f["rule"] for f in validate(project, "/usr/bin/cc").findings()] == ["wrong-platform"]


def test_without_qemu_the_tests_are_unchecked(project, monkeypatch):
    monkeypatch.setattr(emulation, "_qemu", lambda platform: None)
    monkeypatch.setattr(emulation, "_is_registered", lambda platform: False)
    result = validate(project, machine="x86_64")
    (why,) = [item["why"] for item in result.json["unchecked"] if item["what"] == "tests"]
    assert (result.status, "qemu-aarch64" in why) == (0, True)


@pytest.mark.slow
def test_hetrun(hetval, tmp_path, qemu):
    chosen = [f"--select={term}" for term in ("package=hetrun", "cuda=none", "mpi=none")]
    result = hetval("validate", ROOT / "recipes", *ARM, *chosen, "--out", tmp_path)
    assert (result.status, result.findings()) == (0, [])
    log = tmp_path / "logs/hetrun-cpu-gcc-nompi-linux-aarch64.log"
    assert "self-test passed on the CPU" in log.read_text()
