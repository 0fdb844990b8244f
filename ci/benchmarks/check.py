"""Measure `hetval check` beside `ldd -r` on the same binaries. It downloads 1 GB for libmagma."""

import json
import subprocess
import tempfile
from pathlib import Path

from ci.benchmarks.measure import HETVAL, best, measure
from hetval.ecosystems.conda.solver import tool_environment

COLUMNS = ("Target", "Binaries", "CPU seconds", "Peak memory, MB", "ldd -r, CPU seconds")
RUNS = 5
DEBIAN = Path("/usr/lib/x86_64-linux-gnu")
ENVIRONMENT = ("petsc * real*", "hdf5 * mpi_*", "scipy", "h5py", "mpi4py")
MACHINE = "gpu=h100,driver=535.104.05,cpu=x86-64-v2,glibc=2.28,page-size=4k,libstdcxx=8,mpi=mpich"


def _row(label: str, target: Path, *options: str) -> dict[str, str]:
    command = [*HETVAL, "check", "--format", "json", str(target), *options]
    output = measure(command, check=False).output
    report = json.loads(output[output.index("{") :])  # lines of progress come before it
    root = target if target.is_dir() else target.resolve().parent
    files = [root / item["path"] for item in report["examined"] if item["loads"]]
    ours, peer = best([command, ["ldd", "-r", *files]], RUNS)
    cells = (len(files), f"{ours.cpu:.2f}", f"{ours.megabytes:.0f}", f"{peer.cpu:.2f}")
    row = dict(zip(COLUMNS, map(str, (label, *cells)), strict=True))
    return row | {"Times as fast": f"{peer.cpu / ours.cpu:.2g}"}


def _generated(folder: Path, libraries: int, symbols: int) -> Path:
    """Libraries that each use all the symbols of one other."""
    folder.mkdir()
    prefix = tool_environment("benchmark-binutils", ["binutils"])
    for kind, line in (
        ("core", ".globl s{0}\n.type s{0},@object\ns{0}: .quad 0\n"),
        ("user", ".quad s{0}\n"),
    ):
        text = ".data\n" + "".join(map(line.format, range(symbols)))
        subprocess.run([prefix / "bin/as", "-o", folder / "a.o"], input=text.encode(), check=True)
        needs = ["-L.", "-lcore", "-rpath=$ORIGIN"] if kind == "user" else []
        link = [prefix / "bin/ld", "-shared", "a.o", "-o", f"lib{kind}.so", *needs]
        subprocess.run(link, cwd=folder, check=True)
    (folder / "a.o").unlink()
    for number in range(libraries - 2):
        (folder / f"libuser{number}.so").write_bytes((folder / "libuser.so").read_bytes())
    return folder


def rows() -> list[dict[str, str]]:
    """The table's rows: real targets, then generated ones at one and ten times the size."""
    prefix = tool_environment("benchmark-check", ENVIRONMENT)
    results = [
        _row("One small library, libz", prefix / "lib/libz.so.1"),
        _row("An environment of PETSc, HDF5 and SciPy", prefix),
        _row("The same, `--on` a machine with every key", prefix, "--on", MACHINE),
        _row("An environment of libmagma", tool_environment("benchmark-magma", ["libmagma"])),
    ]
    results += [_row(f"Debian's {DEBIAN}", DEBIAN)] if DEBIAN.is_dir() else []
    with tempfile.TemporaryDirectory() as folder:
        for libraries, symbols in ((100, 200), (1000, 200), (4, 20_000), (4, 200_000)):
            target = _generated(Path(folder, f"{libraries}-{symbols}"), libraries, symbols)
            results.append(_row(f"Generated, {symbols:,} symbols each", target))
    return results
