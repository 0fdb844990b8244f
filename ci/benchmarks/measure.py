"""What the benchmarks share: the cost of a command, and a Markdown table."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

HETVAL = (sys.executable, "-m", "hetval")
RECIPES = Path(__file__).parents[2] / "recipes"
# A process starts with its parent's peak memory, so a small parent does the measuring.
_STOPWATCH = """
import os, sys, time
started = time.monotonic()
_, status, used = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
wall, status = time.monotonic() - started, os.waitstatus_to_exitcode(status)
with open(sys.argv[1], "w") as file:
    print([used.ru_utime + used.ru_stime, wall, used.ru_maxrss / 1024, status], file=file)
"""


class Cost(NamedTuple):
    """One run of a command, with the children that it waited for."""

    cpu: float  # seconds, user and system
    wall: float
    megabytes: float  # the peak of the largest process
    status: int
    output: str


def measure(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None, check: bool = True
) -> Cost:
    """Run a command once. With `check`, a failure stops the benchmark."""
    with tempfile.TemporaryDirectory() as folder:
        usage, log = Path(folder, "usage"), Path(folder, "log")
        with log.open("w") as output:
            subprocess.run(
                [sys.executable, "-I", "-S", "-c", _STOPWATCH, usage, *command],
                stdout=output,
                stderr=output,
                env={**os.environ, **(env or {})},
                check=True,
            )
        cost = Cost(*json.loads(usage.read_text()), log.read_text(errors="replace"))
    if check and cost.status:
        raise RuntimeError(f"{command} failed:\n{cost.output[-3000:]}")
    return cost


def best(commands: Sequence[Sequence[str | Path]], runs: int) -> list[Cost]:
    """The cheapest run of each command. They take turns, since a machine's speed drifts."""
    # An installed package has its bytecode; a checkout gets it from the first run.
    env = {"PYTHONDONTWRITEBYTECODE": ""}
    rounds = [[measure(command, env, check=False) for command in commands] for _ in range(runs)]
    return [min(costs) for costs in zip(*rounds, strict=True)]


def table(rows: Sequence[Mapping[str, str]]) -> str:
    """Rows, each from column to cell, in Markdown."""
    columns = list(dict.fromkeys(column for row in rows for column in row))
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
