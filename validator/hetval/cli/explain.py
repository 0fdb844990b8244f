"""`hetval explain`."""

import argparse

from hetval import ecosystems

EXAMPLES = (
    "hetval explain build.log",
    "hetval explain build.log.gz --search build --packager conda",
    "make 2>&1 | hetval explain -",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the command's arguments."""
    parser.add_argument(
        "operands", nargs="+", metavar="LOG", help="a log, plain or gzipped; - is standard input"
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
        choices=(*ecosystems.names(), "none"),
        default="none",
        help="also word each fix for this kind of recipe",
    )
