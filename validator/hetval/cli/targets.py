"""The options of the commands that take a target."""

import argparse


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `open_target` takes."""
    parser.add_argument(
        "-c",
        "--channel",
        action="append",
        default=[],
        dest="channels",
        metavar="CHANNEL",
        help="where specs and dependencies come from, best first (default: conda-forge); "
        "for Spack's, a store or build cache (default: what is installed)",
    )
    parser.add_argument("--platform", help="of a spec, such as osx-arm64 (default: this machine's)")
