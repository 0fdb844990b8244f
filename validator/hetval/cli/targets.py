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
    parser.add_argument(
        "--platform",
        help="of a spec, such as osx-arm64 or manylinux_2_28_aarch64 (default: this machine's)",
    )
    add_index_arguments(parser)


def add_index_arguments(parser: argparse.ArgumentParser) -> None:
    """pip's options for where wheels come from."""
    add = parser.add_argument_group(
        "wheels (default: uv's configuration, or else pip's)"
    ).add_argument
    add("-i", "--index-url", metavar="URL", help="the package index")
    add("--extra-index-url", action="append", default=[], metavar="URL", help="a further index")
    add(
        "-f",
        "--find-links",
        action="append",
        default=[],
        metavar="PLACE",
        help="a folder or page of wheels",
    )
    add("--no-index", action="store_true", help="look only in --find-links")
    add(
        "--python-version", metavar="X.Y", help="to resolve for (default: the wheel's, or hetval's)"
    )
