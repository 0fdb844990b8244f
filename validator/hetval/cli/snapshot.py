"""`hetval snapshot`."""

import argparse
from pathlib import Path

from hetval.cli.diff import RELEASE
from hetval.cli.targets import add_target_arguments

EXAMPLES = (
    "hetval snapshot install/ -o solver-1.0.abi.json",
    "hetval snapshot build/libsolver.so --headers include -o solver-1.0.abi.json",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("target", metavar="TARGET", help=RELEASE)
    parser.add_argument(
        "-o", "--out", type=Path, required=True, metavar="FILE", help="where to write it"
    )
    parser.add_argument(
        "--headers",
        type=Path,
        metavar="PATH",
        help="the public header, or folder of them (default: those that the target ships)",
    )
    add_target_arguments(parser)
