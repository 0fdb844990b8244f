"""The values of macros, held against a C compiler."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval.facts.headers.catalog import Headers
from hetval.facts.headers.constants import constant
from hetval.facts.headers.probe import Probe, find_compiler
from hetval.model.types import new_table
from tests.support.project import write
from tests.support.toolchains import toolchain

SIGNS = ["+", "-", "*", "&", "|", "^", "==", "<", ">=", "&&", "||"]


def expression(pick, depth):
    if not depth:
        return pick(["0", "3", "017", "0x1F", "12L", "'a'", "TWO", "(1 << 4)", "-7 / 2", "-7 % 4"])
    a, b, c = (expression(pick, depth - 1) for _ in range(3))
    sign = pick(SIGNS)
    return pick(
        [f"{a} {sign} {b}", f"({a} {sign} {b})", f"~{a}", f"(long){a}", f"({a} ? {b} : {c})"]
    )


def test_gcc_agrees(tmp_path):
    pick = random.Random(1).choice
    texts = [*(expression(pick, 3) for _ in range(300)), "~0u", "(unsigned)-2", "1.5e1", "0x1p3"]
    texts += [r"'\x41'", r"'\101'", r"'\a'", "(signed char)200", "(unsigned short)-1"]
    lines = [f'_Static_assert(({t}) == {constant(t, {"TWO": 2})}LL, "");' for t in texts]
    (tmp_path / "x.c").write_text("\n".join(["enum { TWO = 2 };", *lines]))
    assert toolchain("gnu").run("gcc -w -fsyntax-only x.c", tmp_path, False).stdout == ""


@given(st.lists(st.sampled_from([*SIGNS, *"()?:/%~'\"", "<<", "0", "9", "1e999", "''", "x", "0x"])))
def test_any_tokens_give_an_answer_that_spacing_does_not_change(tokens):
    text = " ".join(tokens)
    assert constant(text, {}) == constant(f"  {text}\t", {})


@pytest.mark.parametrize(
    "trouble",
    [
        {},
        {"x.h": "#define JOIN(a, b) a##b\n#define BAD JOIN(+, -)\n"},  # it fails when expanded
        {"x.h": "#define CALL(x) x\n#define BEGIN CALL(\n#define UNCLOSED BEGIN\n"},
        {"a.h": "unknown_t broken;\n#define SIZE 1\n"},  # it fails only when compiled
        {"a.h": "#include <absent.h>\n"},
    ],
)
def test_a_macro_has_its_value_whatever_else_fails(trouble, tmp_path):
    files = trouble | {"x.h": trouble.get("x.h", "") + "#define SIZE (2 * HALF)\nint f(int);\n"}
    files["x.h"] = "#undef SIZE\n#define HALF 4\n" + files["x.h"]
    write(tmp_path, files)
    probe = Probe(Headers(tmp_path.glob("*.h"), tmp_path), "c", find_compiler("c"))
    probed = probe.run(["f"], new_table(), ["BAD", "SIZE", "UNDEFINED", "UNCLOSED"])
    assert constant(probed.expansions["SIZE"], {}) == "8" and "UNDEFINED" not in probed.expansions
    assert list(probed.rows) == ["f"] and {path.name for path in probed.failed} == {*files} - {
        "x.h"
    }
    assert "hetval_macro" not in probed.source
