"""`hetval matrix`."""

import argparse

from hetval.cli.recipe_options import add_recipe_arguments, positive

EXAMPLES = (
    "hetval matrix recipes --select cuda=13.0",
    "hetval matrix petsc-feedstock --changed-since origin/main --cover pairs",
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The command's options."""
    add_recipe_arguments(parser)
    parser.add_argument(
        "--shards", type=positive, metavar="N", help="list at most N values for --shard, in JSON"
    )
