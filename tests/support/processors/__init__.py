"""Programs that are run on emulated processors, beside what `check --on` says of them.

A case in a TOML file here has:

    build    bash commands that leave what is checked in ./out; the files of `sources` are there
    conda, debian, pypi    or published packages, which are put in ./out
    target   what is checked, if not all of ./out
    run      the command line that qemu runs; $PYTHON is this interpreter
    fails    the processors that it is known to stop on, for the tests to expect
    said     what hetval says there, if not "error"
"""

import shutil
import signal
import sys
import tomllib
from pathlib import Path

import hetval
from hetval.ecosystems.conda.solver import tool_environment
from tests.support.toolchains import toolchain

HERE = Path(__file__).parent
CPUS = ("Nehalem", "Haswell")
PRELUDE = "set -e; mkdir -p out; LIB='-shared -fPIC'; USE='-Lout -Wl,-rpath,$ORIGIN/out'\n"


def cases(name):
    return tomllib.loads((HERE / f"{name}.toml").read_text())


def make(name, case, folder):
    """Build or fetch a case, and give the path to check."""
    script = case.get("build", "")
    if "conda" in case:
        (folder / "out").symlink_to(tool_environment(f"processors-{name}", case["conda"]))
    elif "debian" in case:
        script = f"apt-get download {' '.join(case['debian'])}"
        script += '; for deb in *.deb; do dpkg -x "$deb" out; done'
    elif "pypi" in case:
        script = f"{sys.executable} -m pip install -q --only-binary :all: --target out "
        script += " ".join(case["pypi"])
    shutil.copytree(HERE / "sources", folder, dirs_exist_ok=True)
    llvm = {"CLANG": f"{toolchain('llvm').prefix}/bin/clang"} if "$CLANG" in script else {}
    toolchain("gnu").run(["bash", "-c", PRELUDE + script], folder, env=llvm)
    return folder / case.get("target", "out")


def happens(case, folder, cpu):
    """`runs`, `SIGILL` or `refused` by the loader. Any other end is the case's own fault."""
    command = f"ulimit -c 0; unset OPENBLAS_CORETYPE; exec qemu-x86_64 -cpu {cpu} {case['run']}"
    env = {"PYTHON": sys.executable, "PYTHONPATH": str(folder / "out")}
    ran = toolchain("gnu").run(["bash", "-c", command], folder, check=False, env=env)
    if "ISA level is lower" in ran.stdout:
        return "refused"
    # gfortran's runtime catches the signal.
    assert ran.returncode in (0, -signal.SIGILL) or "signal SIGILL" in ran.stdout, ran.stdout
    return "SIGILL" if ran.returncode else "runs"


def verdict(target, cpu):
    """The worst that `cpu-baseline` says: `error`, `warning` or `pass`."""
    report = hetval.check(target, on=[f"cpu={cpu}"])
    said = {item.severity for item in report.findings if item.rule == "cpu-baseline"}
    return min(said, default="pass")
