"""Whatever a build can read from its repository is in its key, and selects it when it changes."""

import functools
import http.server
import shutil
import threading
from pathlib import Path

import pytest

from hetval.ecosystems.conda import sources
from hetval.ecosystems.conda.solver import Solver, fetch, install, unpacked
from tests.support.git import branch, commit, git
from tests.support.packages import index_channel, make_package
from tests.support.project import statuses

ONE = "package: {name: one, version: '1'}\n"
FILL = "mkdir -p $PREFIX/share && touch $PREFIX/share/one"
PATCH = "--- a/x.sh\n+++ b/x.sh\n@@ -1 +1 @@\n-# nothing\n+{}\n"
SHARED = "common/finish.sh"


def script(*lines):
    return ONE + "build:\n  script: |\n" + "".join(f"    {line}\n" for line in (FILL, *lines))


# Recipes that run common/finish.sh, and whether any other file could be read that way too.
READERS = {
    "by its path": (script('bash "$RECIPE_DIR/../../common/finish.sh"'), True),
    "in steps": (script('cd "$RECIPE_DIR"; cd ..; cd ..', "bash common/finish.sh"), True),
    "by git": (script('bash "$(git -C "$RECIPE_DIR" rev-parse --show-toplevel)"/common/*'), True),
    "by a helper": (script('bash "$RECIPE_DIR/helper.sh"'), True),
    "absolutely": (script("bash 'HERE/common/finish.sh'"), True),
    "by a variable": (script("bash \"${{ env.get('SHARED') }}/finish.sh\""), True),
    "copied": (script('cp "${RECIPE_DIR}/../../common/finish.sh" .', "bash finish.sh"), False),
    "as its script": (ONE + "build: {script: ../../common/finish.sh}\n", False),
    "as a test": (script() + "tests: [{script: ../../common/finish.sh}]\n", False),
    "staged": (
        "recipe: {name: one, version: '1'}\noutputs:\n  - staging: {name: stage}\n"
        "    source: {path: ../../common}\n    build: {script: [bash finish.sh]}\n"
        "  - {package: {name: one}, inherit: stage}\n",
        False,
    ),
}


@pytest.fixture
def lone(project, monkeypatch):
    """The project with one recipe, to be written."""
    shutil.rmtree("recipes")
    monkeypatch.setenv("SHARED", str(project.folder / "common"))
    helper = 'bash "$(dirname "$(dirname "$(dirname "$0")")")/common/finish.sh"\n'
    project.write({SHARED: FILL, "recipes/one/helper.sh": helper})
    return project


def cached(project):
    result = project.validate()
    assert result.status == 0, result.out + result.err
    return result.json["variants"][0]["cached"]


def selected(project, recipes="recipes"):
    result = project.hetval("matrix", recipes, "-c", project.upstream, "--changed-since", "main")
    return list(statuses(result.json))


@pytest.mark.parametrize("name", READERS)
def test_a_shared_script_is_an_input_however_it_is_reached(lone, name):
    recipe, anything = READERS[name]
    lone.write({"recipes/one/recipe.yaml": recipe.replace("HERE", str(lone.folder))})
    branch()
    assert (cached(lone), cached(lone), selected(lone)) == (False, True, [])
    lone.write({"other.txt": ""})
    assert (cached(lone), bool(selected(lone))) == (not anything, anything)
    lone.write({SHARED: "exit 1\n"})
    assert (lone.validate().status, selected(lone)) == (1, ["one-cpu-nompi"])


def test_an_outside_patch(lone):
    recipe = script("bash x.sh") + "source: {path: src, patches: [../../common/x.patch]}\n"
    lone.write({"recipes/one/recipe.yaml": recipe, "recipes/one/src/x.sh": "# nothing\n"})
    lone.write({"common/x.patch": PATCH.format("true")})
    branch()
    assert (cached(lone), cached(lone)) == (False, True)
    lone.write({"common/x.patch": PATCH.format("exit 1")})
    assert (lone.validate().status, selected(lone)) == (1, ["one-cpu-nompi"])


def test_a_file_that_only_jinja_reads(lone):
    load = "{% set data = load_file_data('../../common/data.json', from_recipe_dir=True) %}\n"
    recipe = load + ONE + "test:\n  commands:\n    - {{ data['test'] }}\n"
    lone.write({"recipes/one/meta.yaml": recipe, "common/data.json": '{"test": "ls"}'})
    branch()
    assert selected(lone) == []
    lone.write({"common/data.json": '{"test": "exit 1"}'})
    assert selected(lone) == ["one-cpu-nompi"]


def test_a_document_counts_where_it_is_named(lone):
    recipe = script("cat NOTES.md") + "source: {path: ../../common}\n"
    lone.write({"recipes/one/recipe.yaml": recipe, "common/NOTES.md": "", "common/MORE.md": ""})
    branch()
    Path("common/MORE.md").unlink()
    assert selected(lone) == []
    Path("common/NOTES.md").unlink()
    assert selected(lone) == ["one-cpu-nompi"]


def test_a_document_counts_where_a_pattern_takes_it(lone):
    recipe = script("cat *.md") + "source: {path: ../../common}\n"
    lone.write({"recipes/one/recipe.yaml": recipe, "common/NOTES.md": ""})
    branch()
    Path("common/NOTES.md").unlink()
    assert selected(lone) == ["one-cpu-nompi"]


def test_a_secret_is_an_input(lone, monkeypatch):
    build = "build: {script: {secrets: [MODE], content: ['touch \"$PREFIX/a\"']}}\n"
    lone.write({"recipes/one/recipe.yaml": ONE + build})
    for mode, reused in (("a", False), ("a", True), ("b", False)):
        monkeypatch.setenv("MODE", mode)
        assert cached(lone) == reused


@pytest.mark.parametrize("why", ["no repository", "too large", "outside it"])
def test_where_the_inputs_are_unknown_it_is_built_again(lone, monkeypatch, why):
    lone.write({"recipes/one/recipe.yaml": READERS["by its path"][0]})
    if why == "too large":
        monkeypatch.setattr(sources, "MOST_FILES", 1)
    if why != "no repository":
        git("init", "recipes" if why == "outside it" else ".")
    assert (cached(lone), cached(lone)) == (False, False)


@pytest.mark.parametrize("source", ["../../upstream", "../../../elsewhere"])
def test_a_source_that_git_does_not_see_is_always_selected(lone, source):
    recipe = script() + f"source: {{path: {source}}}\n"
    lone.write({"recipes/one/recipe.yaml": recipe, "../elsewhere/x.c": ""})
    branch()
    assert selected(lone) == ["one-cpu-nompi"]


def test_recipes_in_a_submodule_are_compared_with_the_commit_that_the_base_records(lone):
    lone.write({"recipes/one/recipe.yaml": script()})
    git("-C", "recipes", "init", "--initial-branch", "main")

    def commit_recipes():
        git("-C", "recipes", "add", ".")
        git("-C", "recipes", "commit", "--message", "Change")

    commit_recipes()
    branch()
    assert selected(lone) == []
    lone.write({"recipes/one/recipe.yaml": script("exit 1")})
    commit_recipes()
    commit()
    assert selected(lone) == ["one-cpu-nompi"]


def test_a_ref_that_two_repositories_have_is_said_to_be_the_recipes(lone):
    lone.write({"recipes/one/recipe.yaml": script(), ".gitignore": "recipes\n"})
    branch()
    git("-C", "recipes", "init", "--initial-branch", "main")
    git("-C", "recipes", "add", ".")
    git("-C", "recipes", "commit", "--message", "Change")
    (gap,) = lone.hetval("matrix", "--changed-since", "main").json["unchecked"]
    assert "another repository, recipes" in gap["why"]


def test_a_variant_file_at_home_changes_no_build(lone, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "conda_build_config.yaml").write_text("FROM_HOME:\n  - planted\n")
    lone.write({"recipes/one/meta.yaml": script('test -z "$FROM_HOME"')})
    assert lone.validate().status == 0


@pytest.mark.parametrize(
    ("more", "severity"),
    [
        ("build: {script: [touch x]}", ["error"]),
        ("build: {script: [touch x]}\nrequirements: {run_constraints: [x]}", ["warning"]),
        ("requirements: {run_constraints: [x]}", []),
    ],
)
def test_an_empty_package(lone, more, severity):
    lone.write({"recipes/one/recipe.yaml": ONE + more})
    assert [f["severity"] for f in lone.validate().findings("empty-package")] == severity


def test_two_channels_packages_of_one_name_are_cached_apart(tmp_path, monkeypatch):
    monkeypatch.setenv("HETVAL_CACHE", str(tmp_path / "cache"))
    for name in "ab":
        make_package(tmp_path / name, "twin", files={"which": name})
        index_channel(tmp_path / name)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        solved = {name: Solver([f"{url}/{name}"]).solve(["twin"]) for name in "ab"}
        for records in solved.values():
            fetch(records)
        server.shutdown()
    for name, records in solved.items():  # with no server to ask again
        install(records, tmp_path / f"env-{name}")
        assert (tmp_path / f"env-{name}/which").read_text() == name
        assert (unpacked(records[0]) / "which").read_text() == name
