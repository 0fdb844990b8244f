"""Every pair gets the right answer from DWARF, from headers, and from both."""

import pytest

from tests.support.corpus import CLANG, GNU, load_pairs, stripped
from tests.support.recipes import write
from tests.support.toolchains import toolchain

PAIRS = [
    pytest.param(pair, id=pair.name, marks=[pytest.mark.slow] * pair.slow) for pair in load_pairs()
]


def assert_verdict(hetval, pair, old, new, words=True):
    outcome = hetval("diff", old, new)
    errors = [item for item in outcome.findings() if item["severity"] == "error"]
    assert outcome.status == int(pair.breaks), outcome.out + outcome.err
    assert (outcome.json["change"] == "breaking") == pair.breaks
    if words and pair.change:
        assert outcome.json["change"] == pair.change
    if words and pair.breaks:
        assert pair.says in " ".join(" ".join([e["message"], *e["evidence"]]) for e in errors)


@pytest.mark.parametrize("pair", PAIRS)
def test_pair(pair, hetval, tmp_path, pytestconfig):
    """Compiling headers costs most, so without --slow only a fixed third of the pairs do."""
    tools = toolchain("gnu")
    old, new = (pair.build(tools, tmp_path / side, side == "new") for side in ("old", "new"))
    if pair.main:
        with_old, with_new = pair.program_status(tools, old, new)
        assert with_old == 0
        assert (with_new != 0) == pair.breaks
    if pair.needs != "headers":
        assert_verdict(hetval, pair, old, new)
        assert hetval("diff", old, old).json["change"] == "none"
    sampled = pytestconfig.getoption("--slow") or len(pair.name) % 3 == 0
    if pair.needs == "headers" or (not pair.needs and (sampled or pair.language == "fortran")):
        assert_verdict(hetval, pair, stripped(tools, old), stripped(tools, new))


@pytest.mark.slow
@pytest.mark.parametrize("pair", PAIRS)
def test_pair_unoptimised_with_dwarf_4_and_headers(pair, hetval, tmp_path):
    old, new = (
        pair.build(toolchain("gnu"), tmp_path / side, side == "new", flags="-gdwarf-4 -O0")
        for side in ("old", "new")
    )
    assert_verdict(hetval, pair, old.parents[1], new.parents[1], words=False)
    if pair.needs != "headers":
        assert_verdict(hetval, pair, old, new, words=False)


@pytest.mark.slow
@pytest.mark.parametrize("pair", [item for item in PAIRS if "fortran" not in item.id])
def test_pair_from_gcc_to_clang(pair, hetval, tmp_path):
    old = pair.build(toolchain("gnu"), tmp_path / "old", False, GNU)
    new = pair.build(toolchain("llvm"), tmp_path / "new", True, CLANG)
    # Clang leaves out classes that it expects another file to define. That must be said.
    gaps = [item["what"] for item in hetval("diff", old, new).json["unchecked"]]
    if pair.needs == "headers" or "layouts" in gaps:
        old, new = old.parents[1], new.parents[1]
    assert_verdict(hetval, pair, old, new, words=False)


def test_fortran_spellings_take_the_type_of_what_they_alias(hetval, tmp_path):
    """`solve__` is other code, and `other` another name, so nothing vouches for those two."""
    aliases = "".join(
        f'__typeof(solve) {name} __attribute__((alias("solve")));\n'
        for name in ("solve_", "SOLVE", "other")
    )
    for side, kind in (("old", "int"), ("new", "long")):
        header = f"void solve({kind}* n);\n#if 0\nvoid other(), SOLVE();\n#endif\n"
        source = f"void solve({kind}* n) {{ *n = 1; }}\nvoid solve__(void) {{}}\n{aliases}"
        write(tmp_path / side, {"include/a.h": header, "lib/a.c": source})
        toolchain("gnu").run("gcc -shared -fPIC -s a.c -o liba.so", tmp_path / side / "lib")

    outcome = hetval("diff", tmp_path / "old", tmp_path / "new")

    assert outcome.json["change"] == "breaking"
    (gap,) = outcome.json["unchecked"]
    assert "for 2 of 5 symbols, such as other" in gap["why"]
