"""Measure `hetval check` beside `auditwheel show` on the same wheel files. It downloads 4 GB."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from ci.benchmarks.measure import HETVAL, Cost, measure
from hetval.cache import cache_dir

WHEELS = (
    "numpy==2.4.6",
    "scipy==1.17.1",
    "cupy-cuda13x==14.2.0",
    "nvidia-cusparse-cu12==12.5.10.65",
    "torch==2.11.0",
)
RUNS = 3  # writing a gigabyte costs the kernel twice as much in one run as in another
_PIP = (sys.executable, "-m", "pip", "--quiet")


def _on_a_copy(wheel: Path) -> Cost:
    """So that only its dependencies are in the cache."""
    with tempfile.TemporaryDirectory(dir=cache_dir("work")) as fresh:
        return measure([*HETVAL, "check", shutil.copy(wheel, fresh)], check=False)


def _row(requirement: str, peer: Path) -> dict[str, str]:
    folder = cache_dir("wheels", "benchmark", requirement)
    download = ["download", "--no-deps", "--only-binary", ":all:", "-d", folder, requirement]
    if not any(folder.iterdir()):
        subprocess.run([*_PIP, *download], check=True)
    (wheel,) = folder.iterdir()
    measure([*HETVAL, "check", wheel], {"PYTHONDONTWRITEBYTECODE": ""}, check=False)
    ours = min(_on_a_copy(wheel) for _ in range(RUNS))
    show = [sys.executable, "-m", "auditwheel", "show", wheel]
    theirs = min(measure(show, {"PYTHONPATH": str(peer)}, check=False) for _ in range(RUNS))
    if ours.status > 1:
        raise RuntimeError(ours.output)
    return {
        "Wheel": requirement.replace("==", " "),
        "MB": f"{wheel.stat().st_size / 1e6:.0f}",
        "hetval, CPU seconds": f"{ours.cpu:.1f}",
        "Wall seconds": f"{ours.wall:.1f}",
        "auditwheel, CPU seconds": f"{theirs.cpu:.1f} ({theirs.cpu / ours.cpu:.1f}x)",
        "Its wall seconds": f"{theirs.wall:.1f} ({theirs.wall / ours.wall:.1f}x)",
    }


def rows() -> list[dict[str, str]]:
    """One for each wheel."""
    peer = cache_dir("wheels", "auditwheel")
    if not any(peer.iterdir()):
        subprocess.run([*_PIP, "install", "--target", peer, "auditwheel==6.8.2"], check=True)
    return [_row(requirement, peer) for requirement in WHEELS]
