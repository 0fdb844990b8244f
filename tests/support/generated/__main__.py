"""Run a generator's cases, print each disagreement, and count the outcomes."""

import argparse
import importlib
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

parser = argparse.ArgumentParser(prog="ci/truth", description=__doc__)
parser.add_argument("generator", choices=("graphs", "interfaces"))
parser.add_argument("--count", type=int, default=5000)
parser.add_argument("--first", type=int, default=0, metavar="SEED")
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the cases that disagree")
args = parser.parse_args()
generator = importlib.import_module(f"tests.support.generated.{args.generator}")
kinds = Counter()
for seed in range(args.first, args.first + args.count):
    with tempfile.TemporaryDirectory() as folder:
        found = generator.outcome(seed, Path(folder))
        kinds[found.kind] += 1
        if found.kind == generator.DISAGREES:
            print(f"{seed}: {found.line.replace(folder, '')}", flush=True)
            if args.keep:
                shutil.copytree(folder, args.keep / str(seed), symlinks=True)
print(", ".join(f"{kind} {count}" for kind, count in kinds.most_common()))
sys.exit(bool(kinds[generator.DISAGREES]))
