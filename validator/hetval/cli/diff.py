"""`hetval diff`."""

import argparse
import gc
from pathlib import Path

from hetval.cli.targets import add_target_arguments
from hetval.errors import InputError
from hetval.facts.snapshot import compare, snapshot_of
from hetval.model.abi import Snapshot
from hetval.model.report import Report

EXAMPLES = (
    "hetval diff old/libsolver.so new/libsolver.so",
    "hetval diff old/libsolver.so new/libsolver.so --headers old/include new/include",
    "hetval diff gsl=2.7 gsl=2.8",
    "hetval diff solver-1.0.abi.json install/",
)
RELEASE = "a library, a folder or prefix, a conda package, a conda spec or a saved snapshot"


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


def run(args: argparse.Namespace) -> Report:
    """Compare the two releases."""
    old_headers, new_headers = args.headers or (None, None)
    usual = gc.get_threshold()
    gc.set_threshold(200_000, 20, 20)  # nearly all that is allocated here stays in use
    try:
        old = with_libraries(snapshot_of(args.old, args.channels, args.platform, old_headers))
        return compare(old, snapshot_of(args.new, args.channels, args.platform, new_headers))
    finally:
        gc.set_threshold(*usual)


def with_libraries(snapshot: Snapshot) -> Snapshot:
    """Refuse a release that every other would seem compatible with."""
    if not snapshot.libraries and not snapshot.gpu_code:
        raise InputError(f"{snapshot.label} holds no shared library and no GPU code")
    return snapshot
