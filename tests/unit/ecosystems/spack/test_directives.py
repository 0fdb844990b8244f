"""Versions, specs and package.py, read without Spack. test_real_spack_releases.py asks Spack."""

import pytest
from hypothesis import given, strategies

from hetval.ecosystems.spack import versions
from hetval.ecosystems.spack.directives import applies, directives, holds, is_runtime, named

NODE = {"name": "py-mesh", "version": "1.2.3", "parameters": {"mpi": True, "arch": ["70", "80"]}}
NUMBERS = strategies.lists(strategies.integers(0, 11), min_size=1, max_size=3).map(tuple)
TEXTS = strategies.text("ab1.0-_@:=,+~%^ rc", max_size=12)


def dotted(numbers):
    return ".".join(map(str, numbers))


@given(low=NUMBERS, high=NUMBERS, version=NUMBERS)
def test_a_range_takes_in_all_below_its_top(low, high, version):
    within = low <= version and version[: len(high)] <= high
    assert versions.admits(f"{dotted(low)}:{dotted(high)}", dotted(version)) == within
    assert versions.admits(f"={dotted(low)}", dotted(version)) == (low == version)


def test_branches_come_after_numbers_and_other_words_before():
    ordered = [
        "custom",
        "1.2beta1",
        "1.2rc1",
        "1.2",
        "1.2a",
        "git.fix=1.3",
        "1.10",
        "main",
        "develop",
    ]
    assert sorted(set(ordered), key=versions.parse) == ordered


@given(spec=TEXTS)
def test_any_spec_gets_an_answer_and_a_further_condition_never_widens_it(spec):
    assert holds(f"@9 {spec}", NODE) is False
    assert holds(f"{spec} ^zlib", NODE) is not True


@pytest.mark.parametrize(
    ("spec", "answer"),
    [
        ("", True),
        ("site.py-mesh@1.2+mpi arch=80", True),
        ("@:1.2 mpi=True", True),
        ("py-mesh~mpi", False),
        ("+cuda", False),
        ("py", False),
        ("arch=80,90", False),
        ("@1.2 ^zlib@1", None),
        ("platform=linux", None),
    ],
)
def test_a_spec_is_held_against_a_node(spec, answer):
    assert holds(spec, NODE) is answer


def test_a_directive_has_the_conditions_of_its_blocks():
    source = """
class PyMesh(Package):
    tags = ["runtime"]
    with when("+mpi"), default_args(type="link", when="@1"):
        depends_on("zlib@1", "@1.2")
        depends_on(f"hdf5@{2}", when="@2")
    if sys.platform == "linux":
        depends_on("numactl")
"""
    found = [
        (named(x.spec or ""), applies(x, NODE), x.line) for x in directives(source, "depends_on")
    ]
    assert found == [("zlib", True, 5), ("", False, 6), ("numactl", None, 8)]
    assert (is_runtime(source), is_runtime('class A:\n    tags = ["e4s"]')) == (True, False)
    with pytest.raises(ValueError, match="not Python"):
        directives("class (", "depends_on")
