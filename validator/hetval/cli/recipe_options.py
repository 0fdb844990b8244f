"""The options that `matrix` and `validate` share."""

import argparse
import re
from pathlib import Path

from hetval import ecosystems
from hetval.cli.targets import add_channel_argument


def add_recipe_arguments(parser: argparse.ArgumentParser) -> None:
    """Which recipes, and which of their variants."""
    add = parser.add_argument
    add(
        "recipes",
        nargs="?",
        type=Path,
        default=Path("recipes"),
        metavar="RECIPES",
        help="a recipe, a folder of recipes or a feedstock (default: recipes)",
    )
    add("--backend", type=str.lower, choices=ecosystems.names(), default=ecosystems.DEFAULT)
    add(
        "--select",
        action="append",
        type=_condition,
        default=[],
        metavar="KEY=VALUE",
        help="only variants with this package, cuda, compiler, mpi, id, .ci_support config or "
        "recipe key; repeatable",
    )
    add(
        "--platform",
        action="append",
        default=[],
        dest="platforms",
        metavar="PLATFORM",
        help="such as linux-aarch64, or all; repeatable (default: the config's, or this machine's)",
    )
    add("--changed-since", metavar="REF", help="only variants that differ from this git ref")
    add("--cover", choices=("pairs",), help="only a small set that has every pair of values")
    add("--shard", type=_shard, metavar="I/N", help="only part I of N")
    add_channel_argument(
        parser, "for dependencies, best first (default: the recipe's, .condarc's or conda-forge)"
    )
    add(
        "--conda-externals",
        action="store_true",
        help="for Spack: take compilers, CUDA and MPI from conda-forge",
    )


def positive(text: str) -> int:
    """A count from 1 up."""
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a number from 1 up, not {text!r}")
    return int(text)


def _condition(text: str) -> tuple[str, str]:
    key, _, value = text.partition("=")
    return key, value


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,4})/(\d{1,4})", text.strip())
    if not match:
        raise argparse.ArgumentTypeError(f"expected I/N with I from 1 to N, not {text!r}")
    return int(match[1]), int(match[2])
