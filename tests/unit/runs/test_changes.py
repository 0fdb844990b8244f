"""`--changed-since`, on a real git branch."""

import pytest

from tests.support.git import branch, commit, git
from tests.support.project import LEAF_C, PINS, statuses

STEMS = ["stem-cpu-mpich", "stem-cpu-nompi"]
EVERYTHING = ["leaf-cpu-mpich", "leaf-cpu-nompi", *STEMS]
SINCE = ("--changed-since", "main")


def matrix(project):
    return project.hetval("matrix", "--channel", project.upstream, *SINCE)


def test_a_docs_change_builds_nothing(project):
    branch()
    project.write({"docs/index.md": "x", "recipes/leaf/README.md": "x", "sources/leaf/a.rst": "x"})
    commit()
    git("switch", "main")
    project.edit(LEAF_C, "0", "1")  # what main gained since is not the branch's change
    commit()
    git("switch", "topic")
    result = project.validate(*SINCE)
    assert (result.status, result.json["variants"], project.ran()) == (0, [], [])
    assert result.json["left_out"] == EVERYTHING
    assert git("status", "--porcelain") == b""

    for index in (1, 2):
        project.validate(*SINCE, "--shard", f"{index}/2", "--out", f"shard{index}")
    merged = project.hetval("merge", "shard1", "shard2")
    assert (merged.status, merged.json["unchecked"]) == (0, [])


@pytest.mark.parametrize(
    ("file", "chosen"),
    [
        (LEAF_C, EVERYTHING),
        ("sources/leaf/new é.c", EVERYTHING),
        ("recipes/stem/src/stem.c", EVERYTHING),  # the stems, and the leaves that they need
        ("sources/other.c", []),
    ],
)
def test_a_changed_file_selects_its_variants(project, file, chosen):
    branch()
    project.write({file: "// uncommitted\n"})
    assert list(statuses(matrix(project).json)) == chosen


def test_what_a_change_does_not_reach_is_left_out(project):
    lone = "package: {name: lone, version: '1'}\nbuild:\n  script: echo ${{ level }}\n"
    project.write({"recipes/lone/recipe.yaml": lone})
    project.edit(PINS, "mpi:", "level: ['1']\nmpi:")
    branch()
    project.edit(PINS, "'1'", "'2'")
    result = matrix(project)
    assert (list(statuses(result.json)), result.json["lost"]) == (["lone-cpu-nompi"], [])
    git("restore", ".")
    git("rm", "sources/leaf/mpi.c")
    assert matrix(project).json["left_out"] == ["lone-cpu-nompi"]


def test_variants_gained_and_lost(project):
    branch()
    project.mpis("nompi", "openmpi")
    result = matrix(project)
    assert list(statuses(result.json)) == ["leaf-cpu-openmpi", "stem-cpu-openmpi"]
    assert result.json["gained"] == ["leaf-cpu-openmpi", "stem-cpu-openmpi"]
    assert result.json["lost"] == ["leaf-cpu-mpich", "stem-cpu-mpich"]
    assert [f["subject"] for f in result.findings("variant-lost")] == ["leaf", "stem"]


def test_new_findings_are_told_from_those_of_the_base(project):
    project.mpis("nompi")
    project.write({LEAF_C: "int cudaFree(void);\nint leaf(void) { return cudaFree(); }\n"})
    branch()
    project.edit(LEAF_C, "return", "extern int _gfortran_exit_i4(); return _gfortran_exit_i4() +")
    commit()
    result = project.validate(*SINCE)
    found = {finding["rule"]: finding["in_base"] for finding in result.findings()}
    assert found == {"undefined-symbol": True, "missing-runtime": False}


def test_a_finding_is_not_called_new_when_the_base_was_not_built(project):
    branch()
    project.edit(LEAF_C, "0", "1")
    (finding,) = project.validate(*SINCE, *project.prebuild(pin="leaf")).findings()
    assert finding["in_base"] is None


def test_a_base_that_is_not_there(project):
    git("init", "--initial-branch", "other")
    commit()
    result = matrix(project)
    assert (result.status, "--changed-since" in result.err) == (2, True)


def test_a_change_behind_a_link_is_seen(project):
    project.write({"common/stem.h": "/* one */"})
    (project.folder / "recipes/stem/src/stem.h").symlink_to("../../../common/stem.h")
    branch()
    project.write({"common/stem.h": "/* two */"})
    assert list(statuses(matrix(project).json)) == EVERYTHING


def test_a_key_that_only_cmake_reads_is_seen(project):
    recipe = "package:\n  name: a\n  version: '1'\n"
    recipe += "source:\n  path: .\nbuild:\n  script: cmake {{ SRC_DIR }}\n"
    files = {"a/meta.yaml": recipe, "a/CMakeLists.txt": "set(REAL $ENV{precision})"}
    project.write(files | {"a/conda_build_config.yaml": "precision: single\nother: x\n"})
    branch()

    def chosen():
        return project.hetval("matrix", "a", "--channel", project.upstream, *SINCE).json["variants"]

    project.edit("a/conda_build_config.yaml", "x", "y")
    assert chosen() == []
    project.edit("a/conda_build_config.yaml", "single", "double")
    assert len(chosen()) == 1
