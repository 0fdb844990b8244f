"""`--executor slurm`, against a real slurmctld and slurmd."""

import os
import signal
import sys

import psutil
import pytest

from hetval.runs import slurm
from tests.support.cluster import running_cluster
from tests.support.packages import index_channel, make_package
from tests.support.project import PINS, assert_nothing_left, finish, reasons, statuses, wait_until
from tests.support.server import PASSWORD

SLURM = ("--executor", "slurm")
ONE = (*SLURM, "--select", "id=leaf-cpu-nompi")
HELD = (*ONE, "--slurm-option", "hold")


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with running_cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster


@pytest.fixture
def cluster(started, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(started.config))
    monkeypatch.setenv("SQUEUE_PARTITION", "short")  # a user's filter must not hide the jobs
    yield started
    wait_until(lambda: not started.jobs(), seconds=60)


def test_the_cluster_listens_on_loopback_only(cluster):
    daemons = [one for one in psutil.Process().children() if one.name().startswith("slurm")]
    sockets = [s for one in daemons for s in one.net_connections() if s.status == "LISTEN"]
    assert [one.laddr.ip.startswith("127.") for one in sockets] == [True, True]


def test_variants_are_built_in_jobs(project, cluster):
    project.mpis("nompi")
    result = project.validate(*SLURM)
    assert statuses(result.json) == {"leaf-cpu-nompi": "passed", "stem-cpu-nompi": "passed"}
    assert (result.err.count("Slurm job"), project.ran()) == (2, ["leaf nompi", "stem nompi"])
    assert project.hetval("publish", "run", "--to", "channel").status == 0
    assert (project.validate().status, project.ran()) == (0, [])


def test_a_job_gets_the_login_and_no_file_does(project, cluster, serve, cache):
    make_package(project.upstream, "base")
    site = serve(index_channel(project.upstream))
    site.login, project.upstream = "basic", f"http://ci:{PASSWORD}@{site.host}"
    project.edit("recipes/leaf/recipe.yaml", "requirements:\n", "requirements:\n  host: [base]\n")
    project.hold()
    process = project.start(*project.arguments(*ONE))
    project.wait_for_build()
    files = [file for file in cache.glob("work/slurm-*/*") if file.is_file()]
    assert {".sh", ".pkl"} <= {file.suffix for file in files}
    assert not [file for file in files if PASSWORD.encode() in file.read_bytes()]
    project.release()
    assert finish(process)[0] == 0


def test_cuda_variants_get_gpus_in_the_partition(project, cluster, monkeypatch):
    monkeypatch.setenv("SBATCH_PARTITION", "main")
    monkeypatch.setenv("SBATCH_ARRAY_INX", "1-2")
    recipe = "package: {name: gpu, version: '1.0'}\nbuild:\n  string: cuda${{ cuda }}\n"
    project.write({"recipes/recipe.yaml": recipe, PINS: "cuda: [None, '12.9']\n"})
    for cuda in ("None", "12.9"):
        make_package("built", "gpu", build=f"cuda{cuda}")
    options = ("--slurm-partition", "gpu", "--slurm-gpus", 1, "--slurm-option", "cpus-per-task=2")
    assert project.validate("--built", "built", *SLURM, *options).status == 0
    jobs = cluster.ask("squeue", "--states=all", "--partition=gpu", "-h", "-o", "%j %C %b")
    cpu, cuda = (line.split()[1:] for line in sorted(jobs.splitlines()))
    assert (cpu, cuda[0], cuda[1].endswith("gpu:1")) == (["2", "N/A"], "2", True)


def test_a_cancelled_job_is_incomplete_and_no_failure(project, cluster, tmp_path):
    project.hold()
    process = project.start(*project.arguments(*SLURM, "--select", "mpi=nompi"))
    project.wait_for_build()
    cluster.ask("scancel", *cluster.jobs())
    status, report = finish(process)
    assert (status, report["findings"]) == (3, [])
    assert statuses(report) == {"leaf-cpu-nompi": "incomplete", "stem-cpu-nompi": "blocked"}
    assert "CANCELLED" in reasons(report)
    assert_nothing_left(tmp_path)


@pytest.mark.slow  # Slurm counts time in minutes
def test_a_job_that_runs_out_of_time(project, cluster):
    project.hold()
    result = project.validate(*ONE, "--slurm-option", "time=1")
    assert (result.status, "TIMEOUT" in reasons(result.json)) == (3, True)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGKILL"])
def test_jobs_end_with_hetval(project, cluster, name):
    process = project.start(*project.arguments(*HELD))
    wait_until(cluster.jobs)
    process.send_signal(signal.Signals[name])
    assert finish(process)[0] in (130, -9)
    wait_until(lambda: not cluster.jobs(), seconds=60)


@pytest.mark.parametrize(
    ("partition", "why"), [("short", "PartitionTimeLimit"), ("nowhere", "invalid partition")]
)
def test_a_job_that_can_never_start(project, cluster, partition, why):
    result = project.validate(*ONE, "--slurm-partition", partition)
    assert (result.status, why in reasons(result.json)) == (3, True)


def test_the_wait_in_the_queue_has_a_limit(project, cluster, monkeypatch):
    monkeypatch.setattr(slurm, "WAIT_MINUTES", 0.01)
    assert "still PENDING (JobHeldUser)" in reasons(project.validate(*HELD).json)


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ("echo NODE_FAIL NodeDown", "(NODE_FAIL)"),
        ("echo OUT_OF_MEMORY OutOfMemory", "(OUT_OF_MEMORY)"),
        ("echo SUSPENDED None", "still SUSPENDED"),
        ("echo REVOKED None", "still REVOKED"),
        ("echo PENDING QOSMaxGRESPerJob", "can never start"),
        ("echo PENDING user env retrieval failed requeued held", "can never start"),
        ("echo PENDING QOSMaxJobsPerUserLimit", "still PENDING"),
        ("echo CLUSTER: far; echo NODE_FAIL NodeDown", "(NODE_FAIL)"),
        ("echo 'error: Invalid job id specified' >&2; exit 1", "no longer known"),
        ("echo 'Unable to contact slurm controller' >&2; exit 1", "is lost: Unable"),
    ],
)
def test_states_that_one_healthy_node_cannot_show(project, cluster, monkeypatch, answer, why):
    project.write({"bin/squeue": f"#!/bin/sh\n{answer}\n"})
    (project.folder / "bin/squeue").chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", f"{project.folder}/bin:{os.environ['PATH']}")
        for name in ("SILENCE_SECONDS", "RESULT_SECONDS"):
            patch.setattr(slurm, name, 0.1)
        patch.setattr(slurm, "WAIT_MINUTES", 0.001)
        result = project.validate(*HELD)
    assert (result.status, why in reasons(result.json)) == (3, True)


def test_options_beat_variables_and_jobs_are_followed_on_their_cluster(cluster, monkeypatch):
    variables = {"SBATCH_MEM_PER_NODE": "1", "SBATCH_CLUSTERS": "near", "SLURM_CLUSTERS": "near"}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    slurm.Slurm(options=(("mem", "8G"), ("clusters", "far"))).worker(None, None, print)
    assert [os.environ.get(name) for name in variables] == [None, None, "far"]


def test_what_is_missing_is_named(project, monkeypatch):
    monkeypatch.setenv("PATH", str(project.folder))
    assert "`sbatch` on PATH" in project.validate(*SLURM).err
    monkeypatch.setitem(sys.modules, "submitit", None)
    result = project.validate(*SLURM)
    assert (result.status, "submitit" in result.err) == (2, True)


@pytest.mark.parametrize("option", ["job-name=mine", "comment=a\nreboot", "-p"])
def test_a_wrong_option_is_refused(project, option):
    result = project.validate(*SLURM, f"--slurm-option={option}")
    assert (result.status, "--slurm-option" in result.err) == (2, True)
