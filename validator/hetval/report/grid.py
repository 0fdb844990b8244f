"""The matrix laid out in two dimensions, for a comment or a page."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hetval.groups import group
from hetval.model.variant import Variant
from hetval.report.digest import axis_label, distinguishing_keys

MOST_COLUMNS = 12

Heading = tuple[str, ...]


class Grid(NamedTuple):
    """A cell is absent where the matrix has no such variant."""

    rows: list[Heading]
    columns: list[Heading]
    cells: Mapping[tuple[Heading, Heading], list[Variant]]


def lay_out(variants: Sequence[Variant]) -> Grid:
    """Compilers and MPIs across, if they fit; packages, CUDA and the recipes' own keys down."""
    down = ["package", "cuda", *distinguishing_keys(variants)]
    across = ["compiler", "mpi"]
    while len({_heading(variant, across) for variant in variants}) > MOST_COLUMNS:
        down.append(across.pop(0))
    cells = group(variants, lambda variant: (_heading(variant, down), _heading(variant, across)))
    rows, columns = (sorted({cell[side] for cell in cells}, key=_order) for side in (0, 1))
    return Grid(rows, columns, cells)


def _heading(variant: Variant, axes: Sequence[str]) -> Heading:
    return tuple(axis_label(axis, value) for axis in axes if (value := variant.value(axis)))


def _order(heading: Heading) -> list[tuple[bool, str]]:
    """Alphabetical, but "no CUDA" and "no MPI" come first."""
    return [(not label.startswith("no "), label) for label in heading]
