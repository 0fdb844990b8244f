"""`impact` on real releases and their published users, each of which the real loader then settles.

Each user is installed with the old release, and `ldd -r` binds every symbol of its binaries. The
new release's files then replace the old, and a binary fails if `ldd -r` has a new complaint.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import hetval
from hetval.binary.read import Reader
from hetval.cache import cache_dir
from hetval.ecosystems.conda.network import Network, file_in
from hetval.ecosystems.conda.prefix import read_packages
from hetval.ecosystems.conda.repodata_patch import admitted, pins_on, subject_of
from hetval.ecosystems.conda.solver import Solver, install
from hetval.ecosystems.targets import open_target
from hetval.ecosystems.users import Build
from hetval.errors import UnavailableError, UnsolvableError

EVENTS = (
    ("ucx", "1.20.0", "1.20.1"),
    ("snappy", "1.1.10", "1.2.0"),
    ("tinyxml2", "10.0.0", "11.0.0"),
    ("fmt", "11.0.2", "11.1.4"),
)
LARGEST_USER, LARGEST_ENVIRONMENT = 20 << 20, 400 << 20  # to download
_COMPLAINT = re.compile(r"undefined symbol: \S+|\S+ => not found|version `\S+' not found")


def rows() -> list[dict[str, str]]:
    """For each event and verdict, what the users did."""
    return [row for event in EVENTS for row in settled(*event)]


def settled(name: str, old: str, new: str) -> list[dict[str, str]]:
    """The users are each package's last build that is pinned to the old release."""
    solver = Solver(["conda-forge"])
    with open_target(f"{name}={old}") as before, open_target(f"{name}={new}") as after:
        assert before.package and after.package
        users = _users(solver, name, old)
        with tempfile.TemporaryDirectory() as folder:
            _download(users.values(), Path(folder))
            report = hetval.impact(f"{name}={old}", f"{name}={new}", users=folder)
        counts: dict[str, Counter[str]] = {}
        for user in report.details["users"]:
            own = f"{name} =={old} {before.package.build}"
            outcome = _outcome(solver, users[user["subject"]], own, after)
            counts.setdefault(user["impact"], Counter())[outcome] += 1
            print(f"{user['subject']}: {user['impact']}, {outcome}", file=sys.stderr)
    columns = ("Loads", "Fails", "Not installed")
    return [
        {"Event": f"{name} {old} to {new}", "`impact`": impact} | {c: str(n[c]) for c in columns}
        for impact, n in sorted(counts.items())
    ]


def _users(solver, name, version):
    pinned = (r for r in solver.dependants(name) if "<" in "".join(pins_on(r, name)))
    fitting = [r for r in pinned if admitted(r, Build(name, version)) and r.size < LARGEST_USER]
    last = {record.name.normalized: record for record in sorted(fitting)}
    return {subject_of(record): record for record in last.values()}


def _download(records, folder):
    Network().download({file_in(folder, record): record for record in records})


def _outcome(solver, user, library, new):
    name = user.name.normalized
    with tempfile.TemporaryDirectory(dir=cache_dir("work")) as folder:
        prefix = Path(folder)
        try:
            records = solver.solve([f"{name} =={user.version} {user.build}", library])
            if sum(record.size or 0 for record in records) > LARGEST_ENVIRONMENT:
                return "Not installed"
            install(records, prefix)
        except (UnsolvableError, UnavailableError):
            return "Not installed"
        packages, read = {one.name: one for one in read_packages(prefix)}, Reader()
        files = [prefix / file for file in packages[name].files]
        binaries = [f for f in files if not f.is_symlink() and any(b.needed for b in read(f))]
        known = _complaints(binaries)
        for file in packages[new.package.name].files:
            (prefix / file).unlink(missing_ok=True)
        for file in new.package.files:
            (prefix / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(new.root / file, prefix / file, follow_symlinks=False)
        return "Fails" if _complaints(binaries) - known else "Loads"


def _complaints(binaries):
    found = set()
    for file in binaries:
        env = {"PATH": os.defpath}
        ran = subprocess.run(["ldd", "-r", file], capture_output=True, text=True, env=env)
        found |= {(file, text) for text in _COMPLAINT.findall(ran.stdout + ran.stderr)}
    return found
