"""`hetval validate`."""

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hetval
from hetval.cli.recipe_options import add_recipe_arguments, positive
from hetval.commands.validate import LOCAL_JOBS, SLURM_JOBS
from hetval.errors import InputError
from hetval.model.report import Report
from hetval.progress import say

EXAMPLES = (
    "hetval validate --select package=hetrun --select cuda=12.9 --select mpi=openmpi",
    "hetval validate recipes --out run --against ./channel",
    "hetval validate . --select config=linux_64_ --built build_artifacts --against conda-forge",
    "hetval validate recipes --platform linux-aarch64",
    "hetval validate --executor slurm --slurm-partition gpu --slurm-gpus 1",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's options."""
    add_recipe_arguments(parser)
    add = parser.add_argument
    add("--out", type=Path, default=Path("hetval-run"), metavar="RUN", help="default: hetval-run")
    defaults = f"{LOCAL_JOBS}, or {SLURM_JOBS} with Slurm"
    add("-j", "--jobs", type=positive, help=f"variants at a time (default: {defaults})")
    add(
        "--against",
        metavar="CHANNEL",
        help="compare each variant with its last build in this channel or Spack build cache",
    )
    add(
        "--users",
        nargs="+",
        action="extend",
        default=[],
        metavar="TARGET",
        help="with --against: also name those of these users that would break, as `impact` does",
    )
    add("--lower-bounds", action="store_true", help="also check with the oldest dependencies")
    add("--built", type=Path, metavar="DIR", help="take the packages in DIR instead of building")
    add("--skip-tests", action="store_true", help="leave the packages' own tests unchecked")
    add("--test", choices=("root",), help="for Spack: also run each spec's build-time tests")
    add(
        "--executor",
        type=str.lower,
        choices=("local", "slurm"),
        default="local",
        help="default: local",
    )
    add = parser.add_argument_group("with --executor slurm").add_argument
    add(
        "--slurm-partition",
        type=_like(r"[\w.,-]+", "a name"),
        metavar="NAME",
        help="default: the cluster's",
    )
    add(
        "--slurm-gpus",
        type=_like(r"([\w.-]+:)?\d+", "a number, or such as a100:1"),
        metavar="[TYPE:]N",
        help="GPUs for each CUDA variant",
    )
    add(
        "--slurm-option",
        action="append",
        type=_like(r"(--)?[a-z][a-z_-]+(=.+)?", "KEY=VALUE, such as cpus-per-task=8"),
        metavar="KEY=VALUE",
        help="one of sbatch's long options; repeatable",
    )
    add(
        "--slurm-wait",
        type=positive,
        metavar="MINUTES",
        help="the longest wait in the queue (default: a day)",
    )


def run(format: str, executor: str, **options: Any) -> Report:
    """Validate, with progress on standard error."""
    pairs = (text.removeprefix("--").partition("=") for text in options.pop("slurm_option") or ())
    given = {
        "partition": options.pop("slurm_partition"),
        "gpus": options.pop("slurm_gpus"),
        "options": tuple((key, value or True) for key, _, value in pairs),
        "wait_minutes": options.pop("slurm_wait"),
    }
    slurm = {key: value for key, value in given.items() if value}
    if executor == "local" and slurm:
        raise InputError("the --slurm options need --executor slurm")
    return hetval.validate(slurm=slurm if executor == "slurm" else None, progress=say, **options)


def _like(pattern: str, expected: str) -> Callable[[str], str]:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise argparse.ArgumentTypeError(f"expected {expected}, not {text!r}")
        return text

    return checked
