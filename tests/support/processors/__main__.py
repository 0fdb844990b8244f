"""Print each program's verdicts beside what happens under qemu. Exits 1 if one is wrong."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.support.processors import CPUS, HERE, cases, happens, make, verdict

parser = argparse.ArgumentParser(prog="ci/processors", description=__doc__)
parser.add_argument("sets", nargs="*", help="built, published or later; all by default")
parser.add_argument("--keep", type=Path, metavar="FOLDER", help="where to leave the programs")
args = parser.parse_args()
counts = Counter()
print(f"| Program | {' | '.join(f'{cpu} | hetval' for cpu in CPUS)} |\n{'| --- ' * 5}|")
for group in args.sets or sorted(path.stem for path in HERE.glob("*.toml")):
    for name, case in cases(group).items():
        with tempfile.TemporaryDirectory() as scratch:
            folder = (args.keep or Path(scratch)).resolve() / name
            folder.mkdir(parents=True)
            try:
                target = make(name, case, folder)
                pairs = [(happens(case, folder, cpu), verdict(target, cpu)) for cpu in CPUS]
            except AssertionError as error:
                print(f"{name} was not run: {str(error)[-300:]}", file=sys.stderr)
                counts["not run"] += len(CPUS)
                continue
        for ran, said in pairs:
            agrees = "right" if (ran == "runs") == (said == "pass") else "wrong"
            counts["warning" if said == "warning" else agrees] += 1
        print(f"| {name} | {' | '.join(cell for pair in pairs for cell in pair)} |", flush=True)
print(", ".join(f"{kind} {count}" for kind, count in counts.most_common()))
sys.exit(bool(counts["wrong"] or counts["not run"]))
