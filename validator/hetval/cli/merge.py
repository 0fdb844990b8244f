"""`hetval merge`."""

import argparse
from pathlib import Path

from hetval.commands.merge import merge
from hetval.files import needing_space
from hetval.model.report import Report
from hetval.processes import interruptible

EXAMPLES = ("hetval merge shard-1 shard-2 --out hetval-run",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's options."""
    parser.add_argument("shards", nargs="+", type=Path, metavar="RUN", help="from `--shard I/N`")
    parser.add_argument("--out", type=Path, default=Path("hetval-run"), help="default: hetval-run")


@interruptible()
@needing_space()
def run(args: argparse.Namespace) -> Report:
    """Join the shards."""
    return merge(args.shards, args.out)
