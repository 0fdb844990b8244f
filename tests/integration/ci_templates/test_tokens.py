"""What the recipes' code can find of a job's token, in checkouts laid out as runners leave them."""

import os
import subprocess

import pytest

from tests.integration.ci_templates.runners import GITLAB, WORKFLOWS, git, template

TOKEN = "made-up-job-token"
PLAIN = "https://gitlab.example.test/team/recipes.git"
WITH_TOKEN = PLAIN.replace("//", f"//gitlab-ci-token:{TOKEN}@")
JOBS = template(GITLAB)


@pytest.fixture
def checkout(tmp_path):
    git(tmp_path, "init", "--quiet", "the recipes")
    return tmp_path / "the recipes"


def start(job, checkout):
    """Prepare as the job does, then print what its script would see."""
    assert "before_script" not in JOBS[job]
    steps = ["pip() { :; }", *JOBS[JOBS[job]["extends"]]["before_script"], "env; git config --list"]
    env = {"CI_JOB_TOKEN": TOKEN, "CI_REGISTRY_PASSWORD": TOKEN, "CI_REPOSITORY_URL": WITH_TOKEN}
    env |= {"HETVAL_SOURCE": f"git+{WITH_TOKEN}", "PATH": os.environ["PATH"]}
    command = ["bash", "-eo", "pipefail", "-c", "\n".join(steps)]
    return subprocess.run(command, cwd=checkout, env=env, capture_output=True, text=True)


@pytest.mark.parametrize("job", ["hetval-plan", "hetval-shard", "hetval-merge"])
@pytest.mark.parametrize("included", [False, True])
def test_gitlabs_token_is_gone_before_recipes_run(checkout, job, included):
    git(checkout, "remote", "add", "origin", PLAIN if included else WITH_TOKEN)
    (checkout / ".git/modules/lib").mkdir(parents=True)
    git(checkout, "config", "-f", ".git/modules/lib/config", "remote.origin.url", WITH_TOKEN)
    if included:
        os.mkdir(f"{checkout}.tmp")
        file = f"{checkout}.tmp/.gitlab-runner.ext.conf"
        git(checkout, "config", "-f", file, f"url.{WITH_TOKEN}.insteadOf", PLAIN)
        git(checkout, "config", "include.path", file)
    assert git(checkout, "remote", "get-url", "origin") == WITH_TOKEN

    seen = start(job, checkout)

    assert (seen.returncode, TOKEN in seen.stdout) == (0, False), seen.stderr
    files = (path for path in checkout.parent.rglob("*") if path.is_file())
    assert [path for path in files if TOKEN.encode() in path.read_bytes()] == []
    assert git(checkout, "remote", "get-url", "origin") == PLAIN


def test_a_token_in_another_place_stops_the_job(checkout):
    git(checkout, "config", "http.extraHeader", f"JOB-TOKEN: {TOKEN}")
    seen = start("hetval-shard", checkout)
    assert (seen.returncode, seen.stdout) == (2, "")
    assert seen.stderr == "git's configuration still holds the job's token\n"


def test_no_github_checkout_keeps_its_token():
    jobs = [job for path in WORKFLOWS.iterdir() for job in template(path)["jobs"].values()]
    steps = [s for job in jobs for s in job.get("steps", ()) if "/checkout@" in s.get("uses", "")]
    assert {step["with"]["persist-credentials"] for step in steps} == {"false"}
