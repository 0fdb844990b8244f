"""`hetval machine`."""

import argparse
import json

import hetval
from hetval.model.report import Report
from hetval.progress import say

FORMATS = ("text", "json")
EXAMPLES = (
    "hetval machine -o node.json",
    "srun --partition gpu --gpus 1 hetval machine -o gpu.json",
    "srun --nodes 8 hetval machine > nodes.json",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "-o", "--out", metavar="FILE", help="where to write it (default: standard output)"
    )


def run(format: str, out: str | None) -> Report | str:
    """On standard output it is one line, so that the tasks of one srun don't mix theirs."""
    out = None if out in ("-", "/dev/stdout") else out
    report = hetval.machine(out=out)
    if out or format != "text":
        return report
    for gap in report.unchecked:
        say(f"hetval: {gap.what} are left out: {gap.why}")
    return json.dumps(report.details["machine"], separators=(",", ":"))
