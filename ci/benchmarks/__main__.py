"""Run the benchmarks named, or all that need no GPU, and print their tables."""

import importlib
import sys

from ci.benchmarks.measure import table

NAMES = (
    "matrix",
    "check",
    "diff",
    "cores",
    "pin",
    "impact",
    "events",
    "explain",
    "wheels",
    "validate",
)

if unknown := set(sys.argv[1:]) - set(NAMES):
    sys.exit(f"no benchmark {', '.join(unknown)}; there are {', '.join(NAMES)}")
for name in sys.argv[1:] or NAMES:
    rows = importlib.import_module(f"ci.benchmarks.{name}").rows()
    print(f"## {name}\n\n{table(rows)}\n", flush=True)
