"""`hetval explain`."""

import argparse

from hetval.findings.explain import explain_logs
from hetval.model.report import Report

EXAMPLES = (
    "hetval explain build.log",
    "hetval explain build.log.gz --search build --packager conda",
    "make 2>&1 | hetval explain -",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "logs", nargs="+", metavar="LOG", help="a log, plain or gzipped; - is standard input"
    )
    parser.add_argument(
        "--search",
        action="append",
        default=[],
        metavar="DIR",
        help="look in the objects, archives and libraries here for missing names and their other "
        "spellings, and in the sources for conflicting prototypes; may be repeated",
    )
    parser.add_argument(
        "--packager",
        choices=("conda", "spack", "none"),
        default="none",
        help="also word each fix for this kind of recipe",
    )


def run(args: argparse.Namespace) -> Report:
    """Explain the logs."""
    return explain_logs(args.logs, args.search, args.packager)
