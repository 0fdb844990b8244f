"""`hetval pin`."""

import argparse

from hetval.cli.targets import add_target_arguments

EXAMPLES = (
    "hetval pin gsl",
    "hetval pin 'hdf5 >=1.12 nompi_*' --releases 20",
    "hetval pin hetrun -c ./channel -c conda-forge",
    "hetval pin pypi:nvidia-nccl-cu12",
    "hetval pin 'spack:hdf5@1.12: +mpi' -c ./buildcache",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument(
        "package", metavar="PACKAGE", help="a name, or a spec that narrows versions and builds"
    )
    add_target_arguments(parser)
    parser.add_argument(
        "--releases",
        type=int,
        default=12,
        metavar="N",
        help="how many of the newest versions to download and compare (default: 12)",
    )
