"""Run the pipeline templates here, as far as they use GitHub Actions and GitLab CI.

Shell steps run as written. Checkouts are clones, artifacts travel as zip files, and each job
starts in an empty folder. What a template uses and this file doesn't know is an error.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from fnmatch import fnmatch
from pathlib import Path

from hetval import yamlfile
from tests.support import ROOT
from tests.support.toolchains import toolchain

WORKFLOWS = ROOT / "ci/github/workflows"
GITLAB = ROOT / "ci/gitlab/hetval.yml"


def tools():
    return toolchain("pipelines", "actionlint", "jq")


def template(path):
    return yamlfile.load(path, strings=True)


def git(folder, *words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.test"]
    return subprocess.check_output(["git", *identity, *words], cwd=folder, text=True).strip()


class Service:
    """What both services have: a repository, fresh folders and a shell."""

    def __init__(self, repository, scratch):
        self.repository, self.scratch = repository, scratch
        self.results = {}  # job -> whether it passed
        self.log = ""
        self.commands = scratch / "commands"  # first on PATH
        self.commands.mkdir(exist_ok=True)

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def stub(self, name, script):
        (self.commands / name).write_text(script)
        (self.commands / name).chmod(0o755)

    def shell(self, script, cwd, env):
        path = [self.commands, Path(sys.executable).parent, os.environ["PATH"]]
        path.append(tools().prefix / "bin")
        result = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", script],
            cwd=cwd,
            env={**os.environ, **env, "PATH": os.pathsep.join(map(str, path))},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=1800,
        )
        self.log += f"$ {script}\n{result.stdout}[exit {result.returncode}]\n"
        return result.returncode == 0


class GitHub(Service):
    """`context` gives the expressions' values, by their full names."""

    def __init__(self, repository, scratch, context=()):
        super().__init__(repository, scratch)
        self.context = {"github.repository": "team/recipes", **dict(context)}
        self.artifacts = {}

    def run(self, name, inputs=None):
        workflow = template(WORKFLOWS / name)
        if inputs is not None:
            for key, about in workflow["on"]["workflow_call"]["inputs"].items():
                self.context[f"inputs.{key}"] = inputs.get(key, about["default"])
        for job_name, job in workflow["jobs"].items():
            if "needs" in job and not self.wanted(job, self.results[job["needs"]]):
                self.results[job_name] = False
            elif "uses" in job:
                self.results[job_name] = self.run(Path(job["uses"]).name, self.expand(job["with"]))
            else:
                self.results[job_name] = self.run_job(job_name, job, workflow)
        return all(self.results[job_name] for job_name in workflow["jobs"])

    def run_job(self, name, job, workflow):
        shards = [None]
        if "strategy" in job:
            source = re.fullmatch(r".*fromJSON\((.*)\).*", job["strategy"]["matrix"]["shard"])
            shards = json.loads(self.context[source[1]])
        outcomes = []
        for index, shard in enumerate(shards):
            self.context |= {"matrix.shard": shard, "strategy.job-index": str(index)}
            env = self.expand({**workflow["env"], **job.get("env", {})})
            outcomes.append(self.run_steps(job["steps"], env))
        if all(outcomes):
            for key, value in self.expand(job.get("outputs", {})).items():
                self.context[f"needs.{name}.outputs.{key}"] = value
        return all(outcomes)

    def run_steps(self, steps, env):
        workspace, temp = self.folder(), self.folder()
        self.context |= {f"env.{key}": value for key, value in env.items()}
        self.context["runner.temp"] = str(temp)
        env = {**env, "RUNNER_TEMP": str(temp), "GITHUB_STEP_SUMMARY": str(temp / "summary")}
        env["GITHUB_REPOSITORY"] = self.context["github.repository"]
        passed = True
        for step in steps:
            if self.wanted(step, passed):
                done = self.run_step(step, workspace, env)
                passed &= done or step.get("continue-on-error") == "true"
        return passed

    def run_step(self, step, workspace, env):
        if "uses" in step:
            action = {
                "actions/checkout": self.checkout,
                "actions/upload-artifact": self.upload,
                "actions/download-artifact": self.download,
                "./hetval/ci/github": lambda *_: True,  # hetval is installed already
            }[step["uses"].partition("@")[0]]
            return action(workspace, self.expand(step.get("with", {})))
        output = self.folder() / "output"
        output.touch()
        env = {**env, **self.expand(step.get("env", {})), "GITHUB_OUTPUT": str(output)}
        passed = self.shell(step["run"], workspace / step.get("working-directory", ""), env)
        for key, _, value in (line.partition("=") for line in output.read_text().splitlines()):
            self.context[f"steps.{step['id']}.outputs.{key}"] = value
        return passed

    def wanted(self, item, passed_so_far):
        return passed_so_far or item.get("if") in ("${{ always() }}", "${{ !cancelled() }}")

    def expand(self, mapping):
        return {
            key: re.sub(r"\$\{\{ (.*?) \}\}", lambda match: self.context[match[1]], value)
            for key, value in mapping.items()
        }

    def checkout(self, workspace, options):
        if "repository" in options:
            (workspace / options["path"]).symlink_to(ROOT)
        else:
            git(workspace, "clone", "--quiet", str(self.repository), options["path"])
        return True

    def upload(self, workspace, options):
        if (workspace / options["path"]).exists():
            name = str(self.folder() / "artifact")
            archive = shutil.make_archive(name, "zip", workspace / options["path"])
            shutil.rmtree(workspace / options["path"])  # the next job is on another machine
            self.artifacts[options["name"]] = archive
        return True

    def download(self, workspace, options):
        names = [n for n in self.artifacts if fnmatch(n, options.get("name") or options["pattern"])]
        for name in names:
            shutil.unpack_archive(self.artifacts[name], workspace / options["path"])
        return bool(names) or "pattern" in options


class GitLab(Service):
    """`variables` are the project's and the pipeline's."""

    def __init__(self, repository, scratch, variables):
        super().__init__(repository, scratch)
        self.jobs = template(GITLAB)
        self.variables = {**self.jobs["variables"], "HETVAL_SOURCE": str(ROOT), **variables}
        self.artifacts = {}  # job -> folder
        self.stub("pip", "#!/bin/sh\n")  # hetval is installed already

    def job(self, name):
        job = self.jobs[name]
        return {**self.job(job["extends"]), **job} if "extends" in job else job

    def run(self, *names):
        for name in names:
            job = self.job(name)
            self.artifacts[name] = self.folder()
            total = int(job.get("parallel", 1))
            outcomes = [self.run_node(name, job, index + 1, total) for index in range(total)]
            self.results[name] = all(outcomes)

    def run_node(self, name, job, index, total):
        workspace = self.folder()
        git(workspace, "clone", "--quiet", str(self.repository), ".")
        for need in job["needs"]:
            shutil.copytree(self.artifacts[need], workspace, dirs_exist_ok=True)
        env = {**self.variables, "CI_NODE_INDEX": str(index), "CI_NODE_TOTAL": str(total)}
        passed = self.shell("\n".join(job["before_script"] + job["script"]), workspace, env)
        artifacts = job.get("artifacts", {})
        paths = [*artifacts.get("paths", ()), *artifacts.get("reports", {}).values()]
        for path in filter(lambda path: (workspace / path).exists(), paths):
            subprocess.run(["cp", "-r", path, self.artifacts[name]], cwd=workspace, check=True)
        shutil.rmtree(workspace)
        return passed
