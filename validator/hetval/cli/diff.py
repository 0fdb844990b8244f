"""`hetval diff`."""

import argparse
from pathlib import Path

from hetval.cli.targets import add_target_arguments

EXAMPLES = (
    "hetval diff old/libsolver.so new/libsolver.so",
    "hetval diff old/libsolver.so new/libsolver.so --headers old/include new/include",
    "hetval diff gsl=2.7 gsl=2.8",
    "hetval diff pypi:solver==1.0 dist/solver-1.1-cp312-cp312-manylinux_2_28_x86_64.whl",
    "hetval diff spack:gsl@2.7 spack:gsl@2.8",
    "hetval diff old/spack.lock new/spack.lock",
    "hetval diff solver-1.0.abi.json install/",
)
RELEASE = (
    "a library, a folder or prefix, a conda package or spec, a wheel, pypi:REQUIREMENT, "
    "spack:SPEC, spack:/HASH, a Spack "
    "environment, view or build cache, or a saved snapshot"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Describe the command line."""
    parser.add_argument("old", metavar="OLD", help=RELEASE)
    parser.add_argument("new", metavar="NEW", help="the same, for the release that replaces it")
    parser.add_argument(
        "--headers",
        nargs=2,
        type=Path,
        metavar=("OLD", "NEW"),
        help="each release's public header, or folder of them (default: those that it ships)",
    )
    add_target_arguments(parser)
