"""`hetval merge`."""

import argparse
from pathlib import Path

from hetval.cli.targets import add_login_argument

EXAMPLES = ("hetval merge shard-1 shard-2 --out hetval-run",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's options."""
    parser.add_argument(
        "operands", nargs="+", type=Path, metavar="RUN", help="of one shard, config or platform"
    )
    parser.add_argument("--out", type=Path, default=Path("hetval-run"), help="default: hetval-run")
    add_login_argument(parser)
