"""The options of the commands that take a target or a run."""

import argparse


def add_login_argument(parser: argparse.ArgumentParser) -> None:
    """For the commands that take a run, which keeps its channels without their logins."""
    parser.add_argument(
        "-c",
        "--channel",
        action="append",
        default=[],
        dest="channels",
        metavar="URL",
        help="a channel of the run again, with the login in its URL",
    )


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `open_target` takes."""
    parser.add_argument(
        "-c",
        "--channel",
        action="append",
        default=[],
        dest="channels",
        metavar="CHANNEL",
        help="for specs and dependencies, best first (default: .condarc's, or conda-forge); "
        "for Spack's, a store or build cache (default: what is installed)",
    )
    parser.add_argument("--platform", help="of a spec, such as osx-arm64 (default: this machine's)")
