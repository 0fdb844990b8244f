"""Properties of `--select`, `--cover pairs` and `--shard`."""

import itertools
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval.errors import InputError
from hetval.model.variant import AXES, Variant
from hetval.runs import selection

CELLS = list(
    itertools.product(("none", "12.9", "13.0"), ("gcc", "intel"), ("none", "openmpi", "mpich"))
)


def variant(package, cell, needs=(), **keys):
    name = "-".join([package, *cell, *keys.values()])
    return Variant(name, package, "1", *cell, keys=keys, needs=tuple(needs))


WHOLE = [variant("lib", cell) for cell in CELLS]
WHOLE += [variant("app", cell, [lib.id]) for cell, lib in zip(CELLS, WHOLE, strict=True)]


@st.composite
def matrices(draw):
    """Up to three packages, whose variants need any of the earlier packages' variants."""
    found = []
    for package in "abc"[: draw(st.integers(1, 3))]:
        earlier = st.lists(st.sampled_from([v.id for v in found]), max_size=2, unique=True)
        cells = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=8, unique=True))
        found = found + [variant(package, cell, draw(earlier) if found else ()) for cell in cells]
    return found


def pairs(variants):
    values = ([(key, one.value(key)) for key in AXES] for one in variants)
    return {pair for row in values for pair in itertools.combinations(row, 2)}


def has_its_needs(variants):
    return {need for one in variants for need in one.needs} <= {one.id for one in variants}


@given(matrices(), st.integers(1, 12))
def test_shards_part_the_matrix_and_keep_needs_together(matrix, count):
    parts = [selection.shard(matrix, index, count) for index in range(1, count + 1)]
    assert sorted(one.id for part in parts for one in part) == sorted(one.id for one in matrix)
    assert all(map(has_its_needs, parts))
    largest = max(map(len, selection.families(matrix)))
    assert max(map(len, parts)) - min(map(len, parts)) <= largest


@given(matrices())
def test_a_cover_has_every_pair_and_what_it_needs(matrix):
    cover = selection.cover_pairs(matrix)
    assert pairs(cover) == pairs(matrix)
    assert has_its_needs(cover)


def test_a_cover_is_small():
    assert len(selection.cover_pairs(WHOLE[:18])) == 9  # the least that 3 x 3 values allow
    assert len(selection.cover_pairs(WHOLE)) == 12


def test_the_largest_matrix_is_covered_and_split_quickly():
    values = itertools.product(CELLS, map(str, range(10)), map(str, range(11)))
    matrix = [variant("lib", cell, python=python, blas=f"b{blas}") for cell, python, blas in values]
    started = time.process_time()
    assert 110 <= len(selection.cover_pairs(matrix)) < 130
    assert len(selection.shard(matrix, 1, 10)) == 198
    assert time.process_time() - started < 5


@pytest.mark.parametrize(
    ("conditions", "count"),
    [
        ({("cuda", "12")}, 12),
        ({("cuda", "12.9"), ("cuda", "None")}, 24),
        ({("MPI", "nompi"), ("package", "app")}, 6),
    ],
)
def test_values_of_one_key_are_alternatives(conditions, count):
    assert len(selection.select(WHOLE, conditions)) == count


@pytest.mark.parametrize(
    ("condition", "message"),
    [(("cdua", "12"), "did you mean 'cuda'"), (("cuda", "1"), "it takes 12.9, 13.0, none")],
)
def test_a_selection_of_nothing_is_a_mistake(condition, message):
    with pytest.raises(InputError, match=message):
        selection.select(WHOLE, [condition])
