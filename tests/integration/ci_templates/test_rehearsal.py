"""The templates' own commands, run with real builds on a real git branch."""

import json
import shutil
from xml.etree import ElementTree

import pytest

from tests.integration.ci_templates.forge import comments_after_workflow
from tests.integration.ci_templates.runners import ROOT, GitHub, GitLab, git, template
from tests.support.recipes import write

RECIPES = {
    "recipes/conda_build_config.yaml": "flavour:\n  - plain\n  - spicy\n",
    "recipes/tiny/recipe.yaml": """
        package: {name: tiny, version: "1.0"}
        source: {path: src}
        build:
          string: ${{ flavour }}_0
          script:
            - mkdir -p $PREFIX/lib
            - cc -shared -fPIC ${{ flavour }}.c -o $PREFIX/lib/libtiny.so
        tests:
          - script: test -f $PREFIX/lib/libtiny.so
        """,
    "recipes/tiny/src/plain.c": "int tiny(void) { return 0; }\n",
    "recipes/tiny/src/spicy.c": "int tiny(void) { return 1; }\n",
}
FORGOTTEN_CUDART = {
    "recipes/tiny/src/spicy.c": "int cudaFree(void *);\nint tiny(void) { return cudaFree(0); }\n"
}


def commit(repository, files):
    write(repository, files)
    git(repository, "add", ".")
    git(repository, "commit", "--quiet", "--message", "Change")
    return git(repository, "rev-parse", "HEAD")


@pytest.fixture
def repository(tmp_path):
    """One recipe of two variants."""
    folder = tmp_path / "repository"
    folder.mkdir()
    git(folder, "init", "--quiet", "--initial-branch", "main")
    commit(folder, RECIPES)
    return folder


def open_pull_request(repository, files):
    """Leave HEAD at the merge of a branch into main, as GitHub does."""
    git(repository, "switch", "--quiet", "--create", "topic")
    commit(repository, files)
    git(repository, "switch", "--quiet", "--create", "merged", "main")
    git(repository, "merge", "--quiet", "--no-ff", "--no-edit", "topic")


def statuses(folder):
    report = json.loads((folder / "report.json").read_text())
    return {variant["keys"]["flavour"]: variant["status"] for variant in report["variants"]}


def unpacked(github, artifact):
    folder = github.folder()
    shutil.unpack_archive(github.artifacts[artifact], folder)
    return folder


def test_a_github_pull_request_that_breaks_a_variant(repository, tmp_path):
    open_pull_request(repository, FORGOTTEN_CUDART)
    github = GitHub(repository, tmp_path)
    assert not github.run("hetval-pull-request.yml")
    assert github.context["needs.plan.outputs.shards"] == '["1/2","2/2"]', github.log
    assert not github.results["merge"]
    reports = unpacked(github, "hetval-reports")
    assert statuses(reports) == {"plain": "passed", "spicy": "failed"}, github.log
    assert (reports / "report.html").read_text().count("<summary>Log</summary>") == 2
    assert "not in this copy" not in (reports / "report.html").read_text()
    (result,) = json.loads((reports / "report.sarif").read_text())["runs"][0]["results"]
    location = result["locations"][0]["physicalLocation"]["artifactLocation"]
    assert location["uri"] == "recipes/tiny/recipe.yaml"
    (comment,) = comments_after_workflow(github)
    assert "## hetval: ❌ fail" in comment
    assert "### New findings (1)\n\n#### ❌ error: `undefined-symbol`" in comment
    assert "| tiny, no CUDA, `flavour=spicy` | ❌ failed |" in comment


def test_a_github_pull_request_for_the_docs_builds_nothing(repository, tmp_path):
    open_pull_request(repository, {"README.md": "Words.\n"})
    github = GitHub(repository, tmp_path)
    assert github.run("hetval-pull-request.yml"), github.log
    assert statuses(unpacked(github, "hetval-reports")) == {}
    (comment,) = comments_after_workflow(github)
    assert "## hetval: ✅ pass" in comment


def test_a_github_release_publishes_unless_a_shard_is_lost(repository, tmp_path):
    server = tmp_path / "the server"
    server.mkdir()
    settings = {
        "vars.HETVAL_CHANNEL": "",
        "vars.HETVAL_UPLOAD_WITH": f"cp {{}} '{server}'",
        "secrets.UPLOAD_TOKEN": "secret",
    }
    github = GitHub(repository, tmp_path, settings)
    assert github.run("hetval-release.yml"), github.log
    published = sorted(path.name for path in server.iterdir())
    assert published == ["tiny-1.0-plain_0.conda", "tiny-1.0-spicy_0.conda"]

    del github.artifacts["hetval-shard-1"], github.artifacts["hetval-run"]
    workflow = template(ROOT / "ci/github/workflows/hetval-validate.yml")
    assert not github.run_job("merge", workflow["jobs"]["merge"], workflow)
    assert "hetval-run" not in github.artifacts
    (comment,) = comments_after_workflow(github)
    assert "## hetval: ⏸️ incomplete" in comment


def test_the_action_alone_validates_a_change(repository, tmp_path):
    open_pull_request(repository, {"README.md": "Words.\n"})
    script = template(ROOT / "ci/github/action.yml")["runs"]["steps"][2]["run"]
    summary = tmp_path / "summary"
    env = {"RECIPES": "recipes", "BASE": "HEAD^1", "RUNNER_TEMP": str(tmp_path)}
    github = GitHub(repository, tmp_path)
    assert github.shell(script, repository, {**env, "GITHUB_STEP_SUMMARY": str(summary)})
    assert "## hetval: ✅ pass" in summary.read_text()


def test_a_gitlab_merge_request_that_breaks_a_variant(repository, tmp_path):
    base = git(repository, "rev-parse", "HEAD")
    git(repository, "switch", "--quiet", "--create", "topic")
    commit(repository, FORGOTTEN_CUDART)
    gitlab = GitLab(repository, tmp_path, {"CI_MERGE_REQUEST_DIFF_BASE_SHA": base})
    gitlab.run("hetval-plan", "hetval-shard", "hetval-merge")
    assert list(gitlab.results.values()) == [True, False, False], gitlab.log
    merged = gitlab.artifacts["hetval-merge"]
    assert statuses(merged / "hetval-run") == {"plain": "passed", "spicy": "failed"}
    assert len(ElementTree.parse(merged / "hetval.xml").findall(".//failure")) == 2


def test_a_gitlab_tag_publishes(repository, tmp_path):
    server = tmp_path / "the server"
    server.mkdir()
    gitlab = GitLab(repository, tmp_path, {"HETVAL_UPLOAD_WITH": f"cp {{}} '{server}'"})
    gitlab.run("hetval-plan", "hetval-shard", "hetval-merge", "hetval-publish")
    assert all(gitlab.results.values()), gitlab.log
    assert len(list(server.iterdir())) == 2
