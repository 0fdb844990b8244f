"""`hetval impact`."""

import argparse
from pathlib import Path

from hetval.cli import diff

EXAMPLES = (
    "hetval impact old/ new/ --users apps/",
    "hetval impact ucx=1.20.0 ucx=1.20.1 --users conda-forge",
    "hetval impact gsl=2.6 gsl=2.7 --users conda-forge --all-builds --repodata-patch gsl.yaml",
    "hetval impact /opt/openmpi-4.1.6 /opt/openmpi-5.0.3 --users ~/spack/opt/spack",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Those of `diff`, and the users."""
    diff.add_arguments(parser)
    parser.add_argument(
        "--users",
        nargs="+",
        action="extend",
        required=True,
        metavar="TARGET",
        help="what `check` takes, or a conda channel: conda-forge, one given with -c, NAME::, "
        "a URL or an indexed folder",
    )
    parser.add_argument(
        "--all-builds",
        action="store_true",
        help="of a channel, every build that admits OLD (default: each variant's newest)",
    )
    parser.add_argument(
        "--repodata-patch",
        type=Path,
        metavar="FILE",
        help="write the patch that keeps NEW from a channel's broken users, in conda-forge's YAML",
    )
