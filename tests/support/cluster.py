"""A real Slurm cluster of one node, on loopback only, without accounting."""

import getpass
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.project import wait_until

CONFIG = """\
ClusterName=test
SlurmctldHost=localhost({address})
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
KillWait=5
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
NodeName=node NodeHostname=localhost NodeAddr={address} CPUs=4 Gres=gpu:1
PartitionName=main Nodes=node Default=YES
PartitionName=gpu Nodes=node
PartitionName=short Nodes=node MaxTime=1
"""


class Cluster:
    def __init__(self, config):
        self.config = config

    def ask(self, *command):
        env = {"PATH": os.environ["PATH"], "SLURM_CONF": str(self.config)}
        return subprocess.run(command, env=env, capture_output=True, text=True).stdout.strip()

    def jobs(self, fields="%i"):
        """The jobs that have not ended."""
        return self.ask("squeue", "--noheader", f"--format={fields}").splitlines()


@contextmanager
def running_cluster(folder):
    path = f"{os.environ['PATH']}:/usr/sbin"
    programs = [shutil.which(name, path=path) for name in ("slurmctld", "slurmd", "sbatch")]
    if not all(programs):
        pytest.skip("needs Slurm: apt-get install slurmctld slurmd slurm-client")
    # The daemons listen where the machine's name leads, and ask for no credentials.
    address = socket.gethostbyname(socket.gethostname())
    if not address.startswith("127."):
        pytest.skip("needs a host name that resolves to a loopback address")
    with socket.socket() as first, socket.socket() as second:
        ports = [one.bind(("127.0.0.1", 0)) or one.getsockname()[1] for one in (first, second)]
    cluster = Cluster(folder / "slurm.conf")
    values = {"address": address, "ports": ports, "user": getpass.getuser(), "folder": folder}
    cluster.config.write_text(CONFIG.format(**values))
    (folder / "gres.conf").write_text("Name=gpu File=/dev/null\n")
    for name in ("state", "spool"):
        (folder / name).mkdir()
    env = {**os.environ, "SLURM_CONF": str(cluster.config)}
    with (folder / "log").open("w") as log:
        daemons = [
            subprocess.Popen([*command, "-D"], env=env, cwd=folder, stdout=log, stderr=log)
            for command in ([programs[0]], [programs[1], "-N", "node"])
        ]
    try:

        def ready():
            assert all(daemon.poll() is None for daemon in daemons), (folder / "log").read_text()
            return cluster.ask("sinfo", "--noheader", "--format=%t") == "idle"

        wait_until(ready)
        yield cluster
    finally:
        for job in cluster.jobs():
            cluster.ask("scancel", job)
        try:
            wait_until(lambda: not cluster.jobs(), seconds=30)
        finally:
            for daemon in daemons:
                daemon.kill()
                daemon.wait()
