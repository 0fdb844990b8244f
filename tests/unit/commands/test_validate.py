"""What `validate` builds, in which order, and what it says when something fails."""

import shutil

import pytest

from hetval.runs import steps
from tests.support.packages import index_channel, make_package
from tests.support.project import LEAF_C, PINS, checked, listed, reasons, statuses
from tests.support.recipes import leaf_and_stem

LEAF, STEM = "recipes/leaf/recipe.yaml", "recipes/stem/recipe.yaml"
ONLY_LEAF = ("--select", "package=leaf")
UNDEFINED = "int missing(void);\nint leaf(void) { return missing(); }\n"


def test_dependants_are_built_after_and_against_what_they_need(project):
    result = project.validate("--jobs", 2)
    assert result.status == 0
    assert list(statuses(result.json).values()) == ["passed"] * 4
    assert result.json["binaries"] == 4
    order = project.ran()
    for mpi in ("nompi", "mpich"):
        assert order.index(f"leaf {mpi}") < order.index(f"stem {mpi}")
    assert sorted(project.ran("test")) == sorted(order)
    assert "[4/4]" in result.err

    again = project.validate()
    assert again.status == 0
    assert project.ran() == project.ran("test") == []
    assert all(variant["cached"] for variant in again.json["variants"])
    assert "libleaf.so" in (project.folder / "run/logs/leaf-cpu-mpich.log").read_text()

    assert project.hetval("publish", "run", "--to", "channel").status == 0
    assert listed(project.folder / "channel") == checked(project.folder / "run")


def test_a_selection_brings_what_it_needs(project):
    built = project.prebuild()
    result = project.validate(*built, "--select", "package=stem", "--select", "MPI=MPICH")
    assert statuses(result.json) == {"leaf-cpu-mpich": "passed", "stem-cpu-mpich": "passed"}
    assert result.json["left_out"] == ["leaf-cpu-nompi", "stem-cpu-nompi"]


def test_a_change_rebuilds_just_what_it_reaches(project):
    project.mpis("nompi")

    def rebuilt(status=0):
        assert project.validate().status == status
        return project.ran()

    assert rebuilt() == ["leaf nompi", "stem nompi"]
    project.write({"recipes/leaf/hetval.yaml": "limits: {build-minutes: 5}\n", "README.md": ""})
    assert rebuilt() == []
    project.edit("recipes/stem/src/stem.c", "return", "return 2 *")
    assert rebuilt() == ["stem nompi"]
    project.edit(STEM, "cc stem.c", "cc -O1 stem.c")
    assert rebuilt() == ["stem nompi"]
    # stem's test fails only if it gets the new leaf, though that has the old one's file name.
    project.edit(LEAF_C, "0", "1")
    assert rebuilt(status=1) == ["leaf nompi", "stem nompi"]
    project.edit(LEAF_C, "1", "0")
    assert rebuilt() == []


def test_a_pin_or_a_new_dependency_rebuilds_only_the_variants_that_use_it(project):
    def release(version):
        make_package(project.upstream, "dep", version, files={"share/dep.txt": version})
        index_channel(project.upstream)

    def rebuilt():
        assert project.validate(*ONLY_LEAF).status == 0
        return sorted(project.ran())

    host = "requirements:\n  host:\n    - {if: mpi == 'mpich', then: dep}\n"
    project.edit(LEAF, "requirements:\n", host)
    release("1.0")
    assert rebuilt() == ["leaf mpich", "leaf nompi"]
    release("2.0")
    assert rebuilt() == ["leaf mpich"]
    project.edit(PINS, "mpi:", "dep: ['1.0']\nmpi:")
    assert "leaf mpich" in rebuilt()
    project.edit(PINS, "- mpich", "- mpich\n  - openmpi")
    assert rebuilt() == ["leaf openmpi"]


def test_a_failure_stops_only_its_dependants(project):
    project.edit(LEAF_C, "int leaf", "#ifdef MPI_mpich\n#error not today\n#endif\nint leaf")
    result = project.validate()
    assert result.status == 1
    assert statuses(result.json) == {
        "leaf-cpu-mpich": "failed",
        "leaf-cpu-nompi": "passed",
        "stem-cpu-mpich": "blocked",
        "stem-cpu-nompi": "passed",
    }
    (finding,) = result.findings()
    assert (finding["rule"], finding["variants"]) == ("build-failed", ["leaf-cpu-mpich"])
    assert "not today" in " ".join(finding["evidence"])
    assert project.hetval("publish", "run", "--to", "channel").status == 1
    assert not (project.folder / "channel").exists()

    project.ran()
    project.validate()
    assert project.ran() == ["leaf mpich"]  # a failure is never cached


def test_a_failed_build_is_explained_once_for_all_variants(project):
    project.write({LEAF_C: "int cudaMalloc(void);\nint leaf(void) { return cudaMalloc(); }\n"})
    project.edit(LEAF, "cc -shared", "cc -Wl,--no-undefined -shared")
    (finding,) = project.validate(*ONLY_LEAF).findings()
    assert finding["rule"] == "undefined-symbol"
    assert "-lcudart" in finding["fix"]
    assert finding["variants"] == ["leaf-cpu-mpich", "leaf-cpu-nompi"]
    with open(finding["file"]) as log:
        assert "cudaMalloc" in log.readlines()[finding["line"] - 1]


def test_a_failing_test_is_not_blamed_on_what_the_build_printed(project):
    project.mpis("nompi")
    probe = "    - echo 'int cudaFree(); int main() { cudaFree(); }' | cc -xc - || true\n"
    project.edit(LEAF, "    - mkdir", f"{probe}    - mkdir")
    project.edit(LEAF, "test -f", "echo got 41, not 42; test -d")
    result = project.validate(*ONLY_LEAF)
    (finding,) = result.findings()
    assert (result.status, finding["rule"]) == (1, "test-failed")
    assert "got 41, not 42" in finding["evidence"][-1]

    shutil.move("run", "moved")
    (finding,) = project.hetval("report", "moved").findings()
    assert finding["file"] == "moved/logs/leaf-cpu-nompi.log"


def test_waivers(project):
    project.mpis("nompi")
    shutil.rmtree("recipes/stem")
    project.write({LEAF_C: UNDEFINED})
    result = project.validate()
    (finding,) = result.findings()
    assert (result.status, finding["rule"]) == (1, "undefined-symbol")
    assert project.ran("test") == []

    waiver = "waivers:\n  - {rule: undefined-symbol, subject: 'lib/*', reason: A callback.}\n"
    project.write({"recipes/leaf/hetval.yaml": waiver})
    result = project.validate()
    assert (result.status, result.findings()[0]["severity"]) == (0, "note")
    assert project.ran("test") == project.ran() == ["leaf nompi"]

    project.write({LEAF_C: "int leaf(void) { return 0; }\n"})
    assert [finding["rule"] for finding in project.validate().findings()] == ["unused-waiver"]


def test_a_waiver_does_not_stand_in_for_a_build(project):
    project.mpis("nompi")
    waiver = "waivers:\n  - {rule: build-failed, subject: leaf, reason: It is late.}\n"
    project.write({LEAF_C: "#error\n", "recipes/leaf/hetval.yaml": waiver})
    assert project.validate(*ONLY_LEAF).status == 3
    assert project.hetval("publish", "run", "--to", "channel").status == 3


@pytest.mark.parametrize("selection", [(), ("--select", "mpi=mpich")])
def test_a_loosened_pin_is_found(project, selection):
    assert project.validate(*project.prebuild(), *selection).status == 0
    result = project.validate(*project.prebuild(pin="leaf 1.*"), *selection)
    (finding,) = result.findings()
    assert (result.status, finding["rule"]) == (1, "pin-too-loose")
    assert "stem-cpu-mpich installs with leaf-cpu-nompi" in finding["evidence"]
    assert "`leaf * ${{ mpi }}_*`" in finding["fix"]


@pytest.mark.parametrize("no_mpi", ["none", "nompi"])
def test_wrong_priorities_are_found(project, no_mpi):
    project.write({"recipes/leaf/hetval.yaml": f"default:\n  without-driver: {{mpi: {no_mpi}}}\n"})
    assert project.validate(*project.prebuild()).status == 0
    (finding,) = project.validate(*project.prebuild(first="mpich")).findings()
    assert (finding["rule"], finding["line"]) == ("default-variant", 2)
    assert "gives leaf-cpu-mpich" in finding["message"]


@pytest.mark.parametrize(
    ("depends", "numbers", "wrong"),
    [
        (["__cuda >=12"], (0, 1), []),
        ([], (0, 1), ["Without a CUDA driver"]),
        (["__cuda >=12"], (1, 0), ["With a driver for CUDA 12.9"]),
    ],
)
def test_the_default_with_and_without_a_driver(project, depends, numbers, wrong):
    shutil.rmtree("recipes")
    project.write(
        {
            "recipes/recipe.yaml": "package: {name: gpu, version: '1.0'}\n"
            "build:\n  string: cuda${{ cuda }}\n",
            PINS: "cuda: [None, '12.9']\n",
            "recipes/hetval.yaml": "default:\n  without-driver: {cuda: none}\n"
            "  with-driver: {cuda: newest}\n",
        }
    )
    make_package("built", "gpu", build="cudaNone", build_number=numbers[0])
    make_package("built", "gpu", build="cuda12.9", build_number=numbers[1], depends=depends)
    found = project.validate("--built", "built").findings()
    assert [finding["message"].partition(",")[0] for finding in found] == wrong


def test_built_packages_are_checked_and_nothing_is_built(project):
    built = project.prebuild(["nompi"])
    project.write({"built/src_cache/leaf-1.0.tar.bz2": "a source archive"})
    result = project.validate(*built)
    assert (result.status, project.ran()) == (3, [])
    assert statuses(result.json)["stem-cpu-nompi"] == "passed"
    assert statuses(result.json)["leaf-cpu-mpich"] == "incomplete"
    assert "has no package of leaf for this variant" in reasons(result.json)

    make_package("built/older", "leaf", build="nompi_0")
    assert "has several packages" in reasons(project.validate(*built).json)


def test_a_fault_in_hetval_costs_only_one_variant(project, monkeypatch):
    def check(target, *_, **__):
        raise ZeroDivisionError

    monkeypatch.setattr(steps, "check_target", check)
    result = project.validate(*project.prebuild(), *ONLY_LEAF)
    assert (result.status, list(statuses(result.json).values())) == (3, ["incomplete"] * 2)
    assert "Traceback" in (project.folder / "run/logs/leaf-cpu-mpich.log").read_text()


def test_a_mistake_loses_nothing(project, run):
    before = checked(run)
    for words in (["--select", "mpi=mpihc"], ["--slurm-gpus", "1"], ["--out", "sources"]):
        result = project.validate(*words)
        assert (result.status, result.out) == (2, "")
    assert checked(run) == before
    assert not list((project.folder / "sources").glob(".*"))


@pytest.mark.slow
def test_conda_build_tests_and_pins_a_dependant(project):
    shutil.rmtree("recipes")
    leaf_and_stem(project.folder / "recipes", ["mpich"])
    project.edit("recipes/stem/src/stem.c", "leaf(); }", "leaf() + 1; }")
    result = project.validate()
    assert statuses(result.json) == {"leaf-cpu-mpich": "passed", "stem-cpu-mpich": "failed"}
    (finding,) = result.findings()
    assert (finding["rule"], finding["evidence"][0]) == ("test-failed", "+ stem")
    assert "conda-build exited" in finding["message"]


def test_a_script_that_renders_differently_is_built_again(project, monkeypatch):
    project.mpis("nompi")
    project.edit(LEAF, "cc -shared", 'cc ${{ env.get("LEVEL") }} -shared')
    for level, builds in (("-O1", 1), ("-O1", 0), ("-O2", 1)):
        monkeypatch.setenv("LEVEL", level)
        assert project.validate(*ONLY_LEAF).status == 0
        assert len(project.ran()) == builds


def test_publishing_among_the_sources_changes_no_input(project):
    project.mpis("nompi")
    project.validate(*ONLY_LEAF)
    assert project.hetval("publish", "run", "--to", "sources/leaf/channel").status == 0
    assert project.validate(*ONLY_LEAF).json["variants"][0]["cached"]


def test_a_recipe_that_only_the_tests_require_comes_first(project):
    project.mpis("nompi")
    project.write({"recipes/zhelper/recipe.yaml": "package: {name: zhelper, version: '1'}\n"})
    project.edit(
        LEAF, "tests:\n  - script:", "tests:\n  - requirements: {run: [zhelper]}\n    script:"
    )
    result = project.validate(*ONLY_LEAF)
    assert statuses(result.json) == {"zhelper-cpu-nompi": "passed", "leaf-cpu-nompi": "passed"}


def test_a_mistyped_channel_does_not_skip_the_release_gate(project):
    result = project.validate(*project.prebuild(), "--against", "./chanel")
    assert result.status == 3
    assert "no such folder" in reasons(result.json)
