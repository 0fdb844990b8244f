"""`hetval publish`."""

import argparse
from pathlib import Path

from hetval.cli.targets import add_login_argument
from hetval.files import file_url_path

EXAMPLES = (
    "hetval publish hetval-run --to ./channel",
    "hetval publish hetval-run --to ./buildcache --sign",
    "hetval publish hetval-run --upload-with 'anaconda upload --skip-existing {}' --dry-run",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's options."""
    parser.add_argument("run", type=Path, metavar="RUN", help="from `hetval validate --out`")
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument(
        "--to", type=_folder, metavar="DIR", help="a conda channel's or Spack build cache's folder"
    )
    where.add_argument(
        "--upload-with", metavar="'COMMAND {}'", help="run this on each file, without a shell"
    )
    parser.add_argument(
        "--sign",
        nargs="?",
        const=True,
        default=False,
        metavar="KEY",
        help="sign a Spack build cache with a key of `spack gpg list` (default: the only one)",
    )
    add_login_argument(parser)
    parser.add_argument("--dry-run", action="store_true", help="show the plan; change nothing")


def _folder(text: str) -> Path:
    if folder := file_url_path(text):
        return folder
    if "://" in text:
        raise argparse.ArgumentTypeError("takes a folder; for a server, use --upload-with")
    return Path(text)
