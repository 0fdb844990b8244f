"""Measure `hetval pin ucx` beside release 6e34ece, which comes from git's history.

Each has a cache of its own, which holds the downloads of an earlier run and none of its results.
"""

import shutil
import subprocess
from pathlib import Path

from ci.benchmarks.measure import HETVAL, Cost, measure
from hetval.cache import cache_dir

RELEASE = "6e34ece"
ROOT = Path(__file__).parents[2]
PIN = (*HETVAL, "pin", "ucx")


def _released() -> Path:
    folder = cache_dir("benchmarks", RELEASE)
    archive = subprocess.check_output(["git", "archive", RELEASE, "validator"], cwd=ROOT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder / "validator"


def _cost(name: str, source: Path) -> Cost:
    cache = cache_dir("benchmarks", f"pin-{name}")
    env = {"PYTHONPATH": str(source), "HETVAL_CACHE": str(cache)}
    if not (cache / "abi").exists():
        measure(PIN, env, check=False)
    shutil.rmtree(cache / "abi")
    cost = measure(PIN, env, check=False)  # it finds that ucx's pin is too loose
    if "Recommended" not in cost.output:
        raise RuntimeError(f"{name} recommended no pin:\n{cost.output[-3000:]}")
    return cost


def rows() -> list[dict[str, str]]:
    """CPU seconds of single runs, the compiler's included."""
    ours, released = _cost("today", ROOT / "validator"), _cost(RELEASE, _released())
    return [
        {
            "Package": "ucx, 12 releases",
            "CPU seconds": f"{ours.cpu:.0f}",
            "Wall seconds": f"{ours.wall:.0f}",
            "Peak memory, MB": f"{ours.megabytes:.0f}",
            f"{RELEASE}, CPU seconds": f"{released.cpu:.0f} ({released.cpu / ours.cpu:.1f}x)",
        }
    ]
