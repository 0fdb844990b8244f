"""The pipeline templates, without building anything."""

import json
import shutil
import subprocess
import sys

import pytest

from hetval.report.markdown import MARKER
from tests.integration.ci_templates.forge import HEAD, comments_after_workflow
from tests.integration.ci_templates.runners import ROOT, WORKFLOWS, GitHub, git, template, tools


def test_the_workflows_are_clean_under_actionlint(tmp_path):
    """Laid out as on a runner, so that the action and the called workflow are checked too."""
    git(tmp_path, "init", "--quiet")
    shutil.copytree(WORKFLOWS, tmp_path / ".github/workflows")
    shutil.copytree(ROOT / "ci/github", tmp_path / "hetval/ci/github")
    shellcheck = shutil.which("shellcheck", path=f"{sys.prefix}/bin") or "shellcheck"
    result = tools().run(["actionlint", "-verbose", "-shellcheck", shellcheck], tmp_path)
    assert "Found 0 errors in 4 files" in result.stdout


@pytest.mark.parametrize("name", ["hetval-validate.yml", "hetval-pull-request.yml"])
def test_jobs_that_run_a_pull_requests_code_hold_no_token(name):
    workflow = template(WORKFLOWS / name)
    assert workflow["permissions"] == {}
    for word in "secrets", "github.token", "pull_request_target":
        assert word not in json.dumps(workflow)
    for job in workflow["jobs"].values():
        assert "permissions" not in job
        for step in job.get("steps", ()):
            if step.get("uses", "").startswith("actions/checkout"):
                assert step["with"]["persist-credentials"] == "false"


@pytest.mark.parametrize(
    ("name", "job", "command"),
    [("hetval-comment.yml", "comment", "report"), ("hetval-release.yml", "publish", "publish")],
)
def test_jobs_with_a_token_check_out_only_hetval_and_build_nothing(name, job, command):
    steps = template(WORKFLOWS / name)["jobs"][job]["steps"]
    checkouts = [step["with"] for step in steps if "checkout" in step.get("uses", "")]
    assert [options["ref"] for options in checkouts] == ["${{ env.HETVAL_REF }}"]
    scripts = [step["run"].split() for step in steps if "run" in step]
    assert [words[1] for words in scripts if words[0] == "hetval"] == [command]


def test_no_expression_is_pasted_into_a_script():
    jobs = [job for path in WORKFLOWS.iterdir() for job in template(path)["jobs"].values()]
    jobs.append(template(ROOT / "ci/github/action.yml")["runs"])
    scripts = [step["run"] for job in jobs for step in job.get("steps", ()) if "run" in step]
    assert scripts
    assert not [script for script in scripts if "${{" in script]


def test_a_run_without_a_report_replaces_an_earlier_pass_and_no_one_elses_comment(tmp_path):
    earlier = [
        {"id": 0, "user": {"login": "someone"}, "body": f"{MARKER} quoted"},
        {"id": 1, "user": {"login": "github-actions[bot]"}, "body": "another workflow's"},
        {"id": 2, "user": {"login": "github-actions[bot]"}, "body": f"{MARKER} hetval: pass"},
    ]
    *others, ours = comments_after_workflow(GitHub(None, tmp_path), earlier)
    assert others == [comment["body"] for comment in earlier[:2]]
    assert ours.startswith(f"{MARKER}\n\n## hetval: incomplete")
    assert HEAD in ours


@pytest.mark.slow
def test_the_action_installs_hetval_from_its_own_checkout(tmp_path):
    install = template(ROOT / "ci/github/action.yml")["runs"]["steps"][1]["run"]
    env = {
        "PYTHON": sys.executable,
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_ACTION_PATH": str(ROOT / "ci/github"),
        "GITHUB_PATH": str(tmp_path / "path"),
    }
    github = GitHub(None, tmp_path)
    assert github.shell(install, tmp_path, env), github.log
    hetval = f"{(tmp_path / 'path').read_text().strip()}/hetval"
    page = subprocess.check_output([hetval, "cache", "--format", "html"], cwd=tmp_path, text=True)
    assert page.startswith("<!doctype html>")
