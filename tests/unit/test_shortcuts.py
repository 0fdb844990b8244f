"""Each quick way against the plain way that it stands for."""

import gc
import importlib
import re
from dataclasses import field, replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hetval
from hetval import patterns
from hetval.analysis.abi import names
from hetval.analysis.symbols.evidence import Definer
from hetval.binary import mapped
from hetval.binary.elf.layout import MAX_NAME
from hetval.binary.elf.strings import strings
from hetval.facts.headers.catalog import WORD, words_in
from hetval.records import entity, record

seeded = settings(derandomize=True, max_examples=300, deadline=None)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=8).map("".join)


def test_every_lazy_pattern_compiles():
    root = Path(hetval.__file__).parent
    for path in root.rglob("*.py"):
        if "patterns.lazy(" in path.read_text():
            importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
    kind = type(patterns.lazy(""))
    waiting = [one for one in gc.get_objects() if type(one) is kind]
    assert len(waiting) > 50
    assert all(one.groups >= 0 for one in waiting)
    assert patterns.lazy("a+", re.I).findall("bAa") == ["Aa"]


def test_a_record_is_compared_by_its_fields_and_an_entity_by_itself():
    @record
    class Point:
        x: int
        note: str = field(default="", compare=False)

    @entity
    class Thing:
        x: int

    assert {Point(1), Point(1, "same"), replace(Point(1), x=2)} == {Point(1), Point(2)}
    assert Point(1) != Thing(1) != Thing(1)
    assert repr(Point(1)).endswith("Point(x=1, note='')")


def test_a_text_is_found_across_the_stretches_of_a_search():
    step = 1 << 20
    starts = [0, step - 2, 2 * step - 3, 2 * step, 3 * step - 1]
    data = bytearray(3 * step + 2)
    for start in starts:
        data[start : start + 3] = b"lib"
    assert list(mapped.places(memoryview(bytes(data)), b"lib")) == starts
    assert list(mapped.places(memoryview(b""), b"lib")) == []


@seeded
@given(made_of("a", "_", "9", "é", "٣", "·", " ", "\n", "\x1c", "\xa0", "(", "$", "0x"))
def test_the_words_of_a_header(text):
    assert words_in(text) == set(WORD.findall(text))


@seeded
@given(made_of("N", "K", "L", "Z", "TV", "GV", "St", "Ss", "3std", "9__gnu_cxx", "4mesh", "Thn8_"))
def test_the_scope_of_a_mangled_name(rest):
    first = "".join(names.parse(f"_Z{rest}").parts[:1])
    assert names.of_cxx_runtime(f"_Z{rest}") == (first in ("std", "__gnu_cxx"))


@seeded
@given(st.sets(made_of("a", "B", "_", "__", "_MOD_", "_mp_", "_Z1", "_ZN", "(i)").filter(bool)))
def test_the_stems_of_a_library(defined):
    definer = Definer("libx.so", defined)
    assert definer.stems >= definer.by_stem.keys() - {None, ""}


@seeded
@given(made_of("a", "é", "\n", "\r", "\0", "\udc80"), st.lists(st.integers(0, 12), max_size=6))
def test_the_strings_of_a_table(text, offsets):
    table = text.encode(errors="surrogateescape")
    if any(b"\0" not in table[at:] for at in offsets):
        with pytest.raises(ValueError, match="a name has no end"):
            strings(memoryview(table), offsets)
    else:
        plain = [table[at : table.index(0, at)].decode(errors="surrogateescape") for at in offsets]
        assert list(strings(memoryview(table), offsets)) == plain


def test_the_longest_name():
    table = memoryview(b"x" * MAX_NAME + b"\0y\0")
    assert [len(name) for name in strings(table, [1, MAX_NAME + 1])] == [MAX_NAME - 1, 1]
    with pytest.raises(ValueError, match="a name has no end"):
        strings(table, [MAX_NAME + 1, 0])
    with pytest.raises(ValueError, match="overlap"):
        strings(table, [1] * 1000)
