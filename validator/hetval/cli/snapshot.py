"""`hetval snapshot`."""

import argparse
from pathlib import Path

from hetval.cli.diff import RELEASE, with_libraries
from hetval.cli.targets import add_target_arguments
from hetval.errors import InputError
from hetval.facts.snapshot import snapshot_of
from hetval.facts.snapshot_file import is_snapshot, save_snapshot
from hetval.model.report import Report, Unchecked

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


def run(args: argparse.Namespace) -> Report:
    """Save the target's ABI."""
    if args.out.exists() and not is_snapshot(args.out) and args.out.stat().st_size:
        raise InputError(f"{args.out} exists and is not a snapshot, so it was left as it is")
    snapshot = with_libraries(snapshot_of(args.target, args.channels, args.platform, args.headers))
    save_snapshot(snapshot, args.out)
    why = "only symbols were saved: there is no debug information and no header for them"
    untyped = [
        Unchecked(library.path, "types", why)
        for library in snapshot.libraries
        if not any(export.debug_type or export.header_type for export in library.exports)
    ]
    symbols = sum(len(library.exports) for library in snapshot.libraries)
    return Report(
        unchecked=(*snapshot.unchecked, *untyped),
        binaries=snapshot.binaries,
        summary=(f"Saved the ABI of {snapshot.label} ({symbols:,} symbols) to {args.out}.",),
    )
