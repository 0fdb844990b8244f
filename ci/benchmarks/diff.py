"""Measure `hetval diff` beside abidiff and abicheck, on the same pairs of libraries.

abidiff comes from the PATH (Debian's abigail-tools), abicheck from PyPI, and the debug builds of
libstdc++ from Debian 12. Each process of a peer is stopped after 100 CPU seconds.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from ci.benchmarks.measure import HETVAL, Cost, best
from hetval.cache import cache_dir
from hetval.ecosystems.conda.solver import Solver, install, tool_environment

RUNS, PEER_SECONDS = 5, 100
PEER_VERDICTS = (0, 2, 4, 12)  # the exit statuses of a finished comparison
CONDA_PAIRS = {
    "libmpi, openmpi 4.1.6 to 5.0.11": ("openmpi==4.1.6", "openmpi==5.0.11", "libmpi.so"),
    "libpetsc 3.20.6 to 3.22.3": ("petsc 3.20.6 real*", "petsc 3.22.3 real*", "libpetsc.so"),
    "libgfortran 12.4 to 13.4, with DWARF": (
        "libgfortran5==12.4.0",
        "libgfortran5==13.4.0",
        "libgfortran.so*",
    ),
    "libLLVM 17 to 18": ("libllvm17==17.0.6", "libllvm18==18.1.8", "libLLVM[-.]*"),
}


def conda_library(spec: str, pattern: str) -> Path:
    record = Solver().search(spec)[-1]
    prefix = cache_dir("benchmarks", f"{record.name.normalized}-{record.version}")
    install([record], prefix)
    return min((prefix / "lib").glob(pattern)).resolve()


def _debian_library(version: int) -> Path:
    name = f"libstdc++6-{version}-dbg"
    folder = cache_dir("benchmarks", name)
    if not (folder / "usr").exists():
        subprocess.run(["apt-get", "download", name], cwd=folder, check=True, stdout=sys.stderr)
        subprocess.run(["dpkg-deb", "-x", next(folder.glob("*.deb")), folder], check=True)
    return next(folder.glob("usr/lib/*/debug/libstdc++.so.6.0.??"))


def generated(functions: int) -> tuple[str, Path, Path]:
    """Two libraries with DWARF. Each function takes a struct of its own, and the last one grows."""
    folder = cache_dir("benchmarks", f"generated-{functions}")
    gcc = tool_environment("benchmark-gcc", ["gcc 14.*"]) / "bin/gcc"
    line = "struct s{0} {{ {1} a; int b; }}; int f{0}(struct s{0} s) {{ return s.b; }}\n"
    for name, last in (("old.so", "int"), ("new.so", "double")):
        if not (folder / name).exists():
            source = "".join(map(line.format, range(functions), ["int"] * (functions - 1) + [last]))
            (folder / "a.c").write_text(source)
            subprocess.run([gcc, "-g", "-shared", "a.c", "-o", name], cwd=folder, check=True)
    return f"Generated, {functions:,} functions with DWARF", folder / "old.so", folder / "new.so"


def _pairs() -> Iterator[tuple[str, Path, Path]]:
    for name, (old, new, pattern) in CONDA_PAIRS.items():
        yield name, conda_library(old, pattern), conda_library(new, pattern)
    try:
        debug_builds = _debian_library(11), _debian_library(12)
    except (OSError, subprocess.CalledProcessError) as error:
        print(f"libstdc++ is left out: {error}", file=sys.stderr)
    else:
        yield "libstdc++ 11 to 12, with DWARF", *debug_builds
    yield from map(generated, (3_000, 30_000))


def _abicheck() -> Path:
    program = cache_dir("benchmarks", "abicheck") / "bin" / "abicheck"
    if not program.exists():
        subprocess.run([sys.executable, "-m", "venv", program.parents[1]], check=True)
        subprocess.run([program.with_name("pip"), "install", "-q", "abicheck==0.7.*"], check=True)
    return program


def _limited(*command: str | Path) -> list[str | Path]:
    return ["prlimit", f"--cpu={PEER_SECONDS}", *command]


def _cell(peer: Cost, ours: Cost) -> str:
    stopped = peer.status not in PEER_VERDICTS
    if stopped and peer.cpu < 0.9 * PEER_SECONDS:
        return "not installed" if peer.status == 127 else f"failed after {peer.cpu:.1f}"
    over = "over " if stopped else ""
    return f"{over}{peer.cpu:.2f} ({over}{peer.cpu / ours.cpu:.1f}x)"


def rows() -> list[dict[str, str]]:
    """CPU seconds, each peer's with its ratio to ours."""
    abicheck, found = _abicheck(), []
    for name, old, new in _pairs():
        runs = 1 if "LLVM" in name else RUNS
        ours, abidiff = best([[*HETVAL, "diff", old, new], _limited("abidiff", old, new)], runs)
        if ours.status not in (0, 1):
            raise RuntimeError(f"hetval could not compare {name}:\n{ours.output}")
        found.append(
            {
                "Pair": name,
                "hetval's answer": "breaking" if ours.status else "compatible",
                "hetval, CPU seconds": f"{ours.cpu:.2f}",
                "Peak memory, MB": f"{ours.megabytes:.0f}",
                "abidiff": _cell(abidiff, ours),
                "abicheck": _cell(*best([_limited(abicheck, "compare", old, new)], 1), ours),
            }
        )
        print(*found[-1].values(), sep="; ", file=sys.stderr, flush=True)
    return found
