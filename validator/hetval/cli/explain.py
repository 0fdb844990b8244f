"""`hetval explain`."""

import argparse

from hetval import ecosystems

EXAMPLES = (
    "hetval explain build.log",
    "hetval explain build.log.gz --search build --packager conda",
    "hetval explain slurm-812.out --failed --env .venv --on here",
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
        "--env",
        metavar="PREFIX",
        help="also examine the environment that the job ran in, as `check` does (default: the one "
        "that the log's paths name, if it is on this machine)",
    )
    parser.add_argument(
        "--on",
        action="append",
        default=[],
        metavar="MACHINE",
        help="hold that environment against the machine that the job ran on: here, a file from "
        "`hetval machine`, or pairs such as gpu=h100,driver=535.104.05; repeatable",
    )
    parser.add_argument(
        "--failed",
        action="store_true",
        help="the job is known to have failed, so never exit with 0",
    )
    parser.add_argument(
        "--packager",
        choices=(*ecosystems.names(), "none"),
        default="none",
        help="also word each fix for this kind of recipe",
    )
