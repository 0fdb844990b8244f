"""`hetval publish`."""

import argparse
from pathlib import Path

from hetval.commands.publish import publish
from hetval.files import file_url_path, needing_space
from hetval.model.report import Report
from hetval.processes import interruptible

EXAMPLES = (
    "hetval publish hetval-run --to ./channel",
    "hetval publish hetval-run --upload-with 'anaconda upload --skip-existing {}' --dry-run",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's options."""
    parser.add_argument("folder", type=Path, metavar="RUN", help="from `hetval validate --out`")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument(
        "--to", type=_folder, metavar="DIR", help="a conda channel's or Spack build cache's folder"
    )
    where.add_argument(
        "--upload-with", metavar="'COMMAND {}'", help="run this on each file, without a shell"
    )
    parser.add_argument("--dry-run", action="store_true", help="show the plan; change nothing")


@interruptible()
@needing_space()
def run(args: argparse.Namespace) -> Report:
    """Publish the run."""
    return publish(args.folder, to=args.to, upload_with=args.upload_with, dry_run=args.dry_run)


def _folder(text: str) -> Path:
    if folder := file_url_path(text):
        return folder
    if "://" in text:
        raise argparse.ArgumentTypeError("takes a folder; for a server, use --upload-with")
    return Path(text)
