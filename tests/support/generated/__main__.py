"""Run a generator's cases, print each disagreement, and count the outcomes."""

import argparse
import importlib
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

parser = argparse.ArgumentParser(prog="ci/truth", description=__doc__)
parser.add_argument("generator", choices=("graphs", "interfaces", "users"))
parser.add_argument("--count", type=int, default=5000)
parser.add_argument("--first", type=int, default=0, metavar="SEED")
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for the cases that disagree")
args = parser.parse_args()
generator = importlib.import_module(f"tests.support.generated.{args.generator}")
kinds = Counter()
for seed in range(args.first, args.first + args.count):
    with tempfile.TemporaryDirectory() as folder:
        if hasattr(generator, "outcomes"):
            found = generator.outcomes(seed, Path(folder))
        else:
            found = [generator.outcome(seed, Path(folder))]
        kinds.update(one.kind for one in found)
        if wrong := [one.line for one in found if one.kind == generator.DISAGREES]:
            print(f"{seed}: {wrong[0].replace(folder, '')}", flush=True)
            if args.keep:
                shutil.copytree(folder, args.keep / str(seed), symlinks=True)
print(", ".join(f"{kind} {count}" for kind, count in kinds.most_common()))
sys.exit(bool(kinds[generator.DISAGREES]))
