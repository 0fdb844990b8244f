"""The options that say where a command's packages come from."""

import argparse


def add_channel_argument(parser: argparse.ArgumentParser, meaning: str) -> None:
    """`-c`, which may be repeated."""
    parser.add_argument(
        "-c",
        "--channel",
        action="append",
        default=[],
        dest="channels",
        metavar="CHANNEL",
        help=meaning,
    )


def add_login_argument(parser: argparse.ArgumentParser) -> None:
    """For the commands that take a run, which keeps its channels without their logins."""
    add_channel_argument(parser, "a channel of the run again, with the login in its URL")


def add_target_arguments(parser: argparse.ArgumentParser) -> None:
    """The options that `open_target` takes."""
    add_channel_argument(
        parser,
        "for specs and dependencies, best first (default: .condarc's, or conda-forge); "
        "for Spack's, a store or build cache (default: what is installed)",
    )
    parser.add_argument("--platform", help="of a spec, such as osx-arm64 (default: this machine's)")
