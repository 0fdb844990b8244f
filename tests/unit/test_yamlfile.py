import contextlib
import time

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from hetval import yamlfile
from hetval.errors import InputError

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
CHAIN = "a0: &a0 []\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 400))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_lines_are_kept_however_the_file_was_saved(tmp_path, encoding, newline):
    path = tmp_path / "é file.yaml"
    path.write_text("a: é\n\nb:\n  - 1\n  - 2\n", encoding=encoding, newline=newline)
    data = yamlfile.load(path)
    assert data == {"a": "é", "b": [1, 2]}
    assert (data.lines, data["b"].lines) == ({"a": 1, "b": 3}, [4, 5])


def test_strings_stay_as_typed_and_merge_keys_still_work():
    text = "base: &base {cuda: 12.10, mpi: no}\nmine: {<<: *base, mpi: ~}"
    assert yamlfile.loads(text, "f", strings=True)["mine"] == {"cuda": "12.10", "mpi": "~"}
    assert yamlfile.loads(text, "f")["mine"] == {"cuda": 12.1, "mpi": None}


REFUSED = {
    "f:3: the key 'a' is already on line 1": "a: 1\nb: {a: 2}\na: 3",
    "100,000 values": BOMB,
    "f:1: nested deeper": "- " * 400_000,
    "f:1: .*(nested|nesting)": "[" * 500_000,
    "f:52: nested deeper": CHAIN,
    "names no earlier anchor": "&loop [*loop]",
    "1 MiB": "#" * 2_000_000,
    "1,000 digits": "1" + ":1" * 400_000,
    "not UTF-8": b"a: caf\xe9",
    "month must be": "a: 2020-13-01",
    "could not determine a constructor": "!!python/object/apply:os.getcwd []",
    "single document": "a: 1\n---\nb: 2",
    r"f:2: .*'\\tb: 1'": "a:\n\tb: 1",
    r"f:2: .*'b:\\xa02'": "a: 1\nb:\xa02\nc: 3",
}


@pytest.mark.parametrize("words", REFUSED)
def test_bad_input_is_refused_quickly(words):
    start = time.process_time()
    with pytest.raises(InputError, match=words):
        yamlfile.loads(REFUSED[words], "f")
    assert time.process_time() - start < 2


documents = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=8,
)


@settings(max_examples=40)
@given(documents)
def test_it_reads_what_pyyaml_writes(document):
    assert yamlfile.loads(yaml.safe_dump(document), "f") == document


PIECES = [*"[]{}:,-?\n a1", "&a ", "*a ", "<<: ", ": ", "!!int ", "!!map ", "!!seq ", "!!bool "]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_whatever_it_accepts_pyyaml_reads_alike(text):
    with contextlib.suppress(InputError):
        assert yamlfile.loads(text, "f") == yaml.load(text, yaml.CSafeLoader)
