"""Building and running hetrun and hetsolve for the tests."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from shlex import quote

import scipy.io

from tests.support import ROOT
from tests.support.toolchains import Toolchain, toolchain

RECIPES = ROOT / "recipes"
PROGRAMS = Path(__file__).parent / "programs"
CONSUMERS = RECIPES / "hetsolve" / "consumer"


@dataclass(frozen=True)
class Install:
    """A prefix that holds hetrun and hetsolve, and the tools that go with it."""

    prefix: Path
    tools: Toolchain

    @property
    def env(self):
        libraries = [self.prefix]
        if (self.tools.prefix / "bin/ifx").exists():  # it gives programs no path to its own runtime
            libraries.append(self.tools.prefix)
        return {
            "PATH": f"{self.prefix}/bin:{self.tools.env['PATH']}",
            "PKG_CONFIG_PATH": f"{self.prefix}/lib/pkgconfig",
            "CMAKE_PREFIX_PATH": str(self.prefix),
            "LD_LIBRARY_PATH": ":".join(f"{prefix}/lib" for prefix in libraries),
        }

    def run(self, command, cwd=None, check=True):
        return self.tools.run(command, cwd, check, self.env).stdout

    def compile(self, compiler, *sources, package, folder):
        """Build with what pkg-config gives, and return the program."""
        names = " ".join(quote(str(source)) for source in sources)
        self.run(f"{compiler} {names} $(pkg-config --cflags --libs {package}) -o program", folder)
        return folder / "program"

    def solve(self, folder, *options, ranks=1):
        """Run the command on `folder`/A.mtx, and b.mtx if it exists."""
        command = [self.prefix / "bin/hetsolve", "A.mtx", "--out", "x.mtx", *options]
        if (folder / "b.mtx").exists():
            command += ["--rhs", "b.mtx"]
        if ranks > 1:
            # The shell succeeds, so that mpiexec lets each rank reach its own end.
            command = ["mpiexec", "-n", str(ranks), "sh", "-c", '"$@"; echo exit=$?', "-", *command]
        (folder / "x.mtx").unlink(missing_ok=True)
        done = subprocess.run(
            command, cwd=folder, env=self.tools.env, capture_output=True, text=True, timeout=300
        )
        return Solved(done, folder / "x.mtx")


class Solved:
    """What the hetsolve command printed and wrote."""

    def __init__(self, done, out):
        lines = done.stdout.splitlines()
        pairs = (line.split(":", 1) for line in lines if ":" in line)
        self.report = {key: value.strip() for key, value in pairs}
        self.exits = [int(line[5:]) for line in lines if line.startswith("exit=")]
        self.exits = self.exits or [done.returncode]
        self.output = done.stdout
        self.errors = done.stderr
        self.x = scipy.io.mmread(out).ravel() if out.exists() else None


def build(tools, prefix, *options):
    """Build and install both projects with CMake, as a packager would."""
    # Relative, as in a conda package: conda's linker looks for an absolute one in its sysroot.
    rpath = "$ORIGIN/../lib;$ORIGIN/" + os.path.relpath(tools.prefix / "lib", prefix / "lib")
    # The toolchain has zlib's library, but not its header.
    options = (*options, f"-DZLIB_ROOT={toolchain('zlib', 'zlib').prefix}")
    for name in ("hetrun", "hetsolve"):
        folder = prefix / f"build-{name}"
        settings = [option.replace("NAME", name.upper()) for option in options]
        settings += [f"-DCMAKE_INSTALL_PREFIX={prefix}", "-DCMAKE_INSTALL_LIBDIR=lib"]
        settings += [f"-DCMAKE_INSTALL_RPATH={rpath}", "-DCMAKE_UNITY_BUILD=ON"]
        tools.run(["cmake", "-S", RECIPES / name / "src", "-B", folder, "-G", "Ninja", *settings])
        tools.run(["cmake", "--build", folder, "--target", "install", "--parallel", "1"])
