"""A packager's folder with two small recipes, and ways to run hetval on it.

`leaf` is a library and `stem` a program that needs it. rattler-build and the system's `cc` build
each in under a second. Every build and test writes a line to a ledger, so the tests see what
really ran rather than what hetval says.
"""

import json
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from filelock import FileLock

from hetval.cache import cache_dir
from hetval.ecosystems.conda.solver import Solver
from hetval.files import sha256_file
from tests.support.packages import index_channel, make_package
from tests.support.recipes import GLIBC, USES_MPI, write

LEAF = """
package: {name: leaf, version: "1.0"}
source: {path: ../../sources/leaf}
build:
  number: ${{ 1 if mpi == "nompi" else 0 }}
  string: ${{ mpi }}_0
  script:
    - echo build leaf ${{ mpi }} >> HERE/ledger
    - while test -e ABOVE/hold; do sleep 0.1; done
    - mkdir -p "$PREFIX/lib"
    - cc -shared -fPIC -DMPI_${{ mpi }} *.c -o "$PREFIX/lib/libleaf.so"
requirements:
  run_exports:
    - leaf 1.* ${{ mpi }}_*
tests:
  - script:
      - echo test leaf ${{ mpi }} >> HERE/ledger
      - test -f "$PREFIX/lib/libleaf.so"
"""

STEM = """
package: {name: stem, version: "1.0"}
source: {path: src}
build:
  string: ${{ mpi }}_0
  script:
    - echo build stem ${{ mpi }} >> HERE/ledger
    - mkdir -p "$PREFIX/bin"
    - cc stem.c -L"$PREFIX/lib" -lleaf -Wl,-rpath,"$PREFIX/lib" -o "$PREFIX/bin/stem"
requirements:
  host:
    - leaf 1.* ${{ mpi }}_*
  run:
    - GLIBC
tests:
  - script:
      - echo test stem ${{ mpi }} >> HERE/ledger
      - stem
"""

LEAF_C = "sources/leaf/leaf.c"
PINS = "recipes/variants.yaml"


class Project:
    """Paths are relative to `folder`, which is also the working folder."""

    def __init__(self, folder, hetval):
        self.folder, self.hetval = folder, hetval
        # A build that read `hold` from the project's folder could read anything there.
        here, above = shlex.quote(str(folder)), shlex.quote(str(folder.parent))
        self.write(
            {
                "recipes/leaf/recipe.yaml": LEAF.replace("HERE", here).replace("ABOVE", above),
                "recipes/stem/recipe.yaml": STEM.replace("HERE", here).replace("GLIBC", GLIBC),
                "sources/leaf/mpi.c": USES_MPI,
                "recipes/stem/src/stem.c": "int leaf(void);\nint main(void) { return leaf(); }\n",
                LEAF_C: "int leaf(void) { return 0; }\n",
                ".gitignore": "/ledger\n/upstream\n/built\n",
            }
        )
        self.mpis("nompi", "mpich")
        self.upstream = index_channel(folder / "upstream")  # stands in for conda-forge

    def write(self, files):
        write(self.folder, files)

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def mpis(self, *names):
        self.write({PINS: "mpi:\n" + "".join(f"  - {name}\n" for name in names)})

    def arguments(self, *words):
        return ["validate", "--channel", self.upstream, "--out", "run", *map(str, words)]

    def validate(self, *words, **options):
        return self.hetval(*self.arguments(*words), **options)

    def ran(self, kind="build"):
        """The builds or tests since the last call, in order."""
        ledger = self.folder / "ledger"
        lines = ledger.read_text().splitlines() if ledger.exists() else []
        ledger.write_text("".join(f"{line}\n" for line in lines if not line.startswith(kind)))
        return [line.partition(" ")[2] for line in lines if line.startswith(kind)]

    def prebuild(self, mpis=("nompi", "mpich"), *, pin="leaf 1.* {}_*", first="nompi", text=""):
        """Write the recipes' packages without building, for `--built built`."""
        for mpi in mpis:
            for name in ("leaf", "stem"):
                files = {f"share/{name}.txt": mpi + text}
                self.package(name, mpi, pin, files=files, build_number=int(mpi == first))
        return ("--built", "built")

    def package(self, name, mpi="nompi", pin="leaf 1.* {}_*", **fields):
        """One of them, with the requirements that its recipe states."""
        usual = {
            "files": {f"share/{name}.txt": mpi},
            "info": {"run_exports.json": {"weak": [f"leaf 1.* {mpi}_*"] * (name == "leaf")}},
            "depends": [pin.format(mpi), GLIBC] * (name == "stem"),
        }
        return make_package(self.folder / "built", name, build=f"{mpi}_0", **usual | fields)

    def start(self, *words, through=()):
        """hetval in a process of its own. `through` is a command that starts it."""
        command = [*through, sys.executable, "-m", "hetval", *words, "--format", "json"]
        return spawn(command)

    def hold(self):
        """Make leaf's builds wait until `release`."""
        (self.folder.parent / "hold").touch()

    def release(self):
        (self.folder.parent / "hold").unlink(missing_ok=True)

    def wait_for_build(self, name="leaf nompi"):
        """Wait until this build has begun, and forget the builds so far."""
        ledger = self.folder / "ledger"
        wait_until(lambda: ledger.exists() and f"build {name}" in ledger.read_text())
        self.ran()


def spawn(command):
    pipe = subprocess.PIPE
    return subprocess.Popen(list(map(str, command)), stdout=pipe, stderr=pipe, text=True)


def finish(process):
    """The exit status and the report, if any. There is never a traceback."""
    out, err = process.communicate(timeout=300)
    assert "Traceback" not in err, err
    return process.returncode, json.loads(out) if out else err


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


def statuses(report):
    return {variant["id"]: variant["status"] for variant in report["variants"]}


def reasons(report):
    return " ".join(item["why"] for item in report["unchecked"] if item["required"])


def assert_nothing_left(root):
    """No process still works under this folder, and no lock there is held."""

    def busy():
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.pid != psutil.Process().pid and Path(process.cwd()).is_relative_to(root):
                    found.append(process.cmdline())
        return found

    with suppress(AssertionError):
        wait_until(lambda: not busy(), seconds=20)
    assert not busy()
    for lock in [
        *root.glob("cache/work/*.lock"),
        *root.rglob(".lock"),
        *root.rglob(".hetval.lock"),
    ]:
        with FileLock(lock, blocking=False):
            pass


def listed(channel):
    """The files that a channel lists. Each is there, with those bytes, and can be installed."""
    entries = {}
    for index in channel.glob("*/repodata.json"):
        for name, entry in json.loads(index.read_bytes())["packages.conda"].items():
            assert sha256_file(index.with_name(name)) == entry["sha256"]
            entries[name] = entry
    solver = Solver([str(channel)])
    for entry in entries.values():
        spec = f"{entry['name']} =={entry['version']} {entry['build']}"
        assert solver.solve([spec])
    return {name: entry["sha256"] for name, entry in entries.items()}


def checked(run):
    """The files that a run checked, as `listed` gives them."""
    variants = json.loads((run / "report.json").read_bytes())["variants"]
    return {Path(a["path"]).name: a["sha256"] for v in variants for a in v["artifacts"]}


_DOWNLOADS = ("packages", "repodata", "tools", "run-exports")


def empty_cache(folder, sharing=_DOWNLOADS):
    """An empty cache that shares only downloads with the real one."""
    folder.mkdir()
    for name in sharing:
        (folder / name).symlink_to(cache_dir(name))
    return folder


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = empty_cache(tmp_path / "cache")
    monkeypatch.setenv("HETVAL_CACHE", str(folder))
    return folder


@pytest.fixture
def project(tmp_path, cache, hetval, monkeypatch):
    """Every test works under a path with a space and a non-ASCII letter."""
    if not shutil.which("cc"):
        pytest.skip("needs the system's cc")
    folder = tmp_path / "my prøject"
    folder.mkdir()
    monkeypatch.chdir(folder)
    project = Project(folder, hetval)
    yield project
    project.release()


@pytest.fixture
def run(project):
    """A passing run of four variants."""
    assert project.validate(*project.prebuild()).status == 0
    return project.folder / "run"
