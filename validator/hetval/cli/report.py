"""`hetval report`."""

import argparse
from pathlib import Path

from hetval.model.report import Report
from hetval.runs.folder import Run, nearby

EXAMPLES = ("hetval report hetval-run --format html > report.html",)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's options."""
    parser.add_argument("folder", type=Path, metavar="RUN", help="from `hetval validate --out`")


def run(format: str, folder: Path) -> Report:
    """The saved report. The exit status is its verdict's."""
    return nearby(Run(folder).load())
