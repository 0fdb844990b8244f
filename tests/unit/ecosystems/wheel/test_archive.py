"""Bad wheels are refused before anything is unpacked."""

import struct
import zipfile
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hetval.analysis.python.statements import steps_of
from hetval.ecosystems.wheel import archive
from hetval.ecosystems.wheel.records import read_record
from hetval.errors import InputError
from tests.support.wheels import write_zip

INFO = "app-1.0.dist-info"
GOOD = {
    "app/__init__.py": "",
    f"{INFO}/METADATA": "Metadata-Version: 2.1\nName: app\nVersion: 1.0\nRequires-Dist: a>1\n",
    f"{INFO}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    f"{INFO}/RECORD": "app/__init__.py,,\n",
}
NAME = "app-1.0-py3-none-any.whl"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({f"{INFO}/RECORD": None}, "has no app-1.0.dist-info/RECORD"),
        ({f"{INFO}/RECORD": "\n"}, "RECORD is empty"),
        ({f"{INFO}/METADATA": None}, "has no app-1.0.dist-info/METADATA"),
        ({f"{INFO}/METADATA": "Name: other\nVersion: 1.0"}, "that of other 1.0"),
        ({f"{INFO}/METADATA": "Name: app\nVersion: 1.0\nRequires-Dist: a b"}, "not a valid wheel"),
        ({"two-1.dist-info/METADATA": ""}, "2 .dist-info folders"),
        ({"../out.py": ""}, "leaves its folder"),
        ({"/tmp/out.py": ""}, "leaves its folder"),
        ({"app-1.0.data/data/../../../out": ""}, "leaves its folder"),
        ({f"{INFO}/RECORD": "../../bin/python,,\n"}, "leaves its folder"),
        ({"a/" * 600: ""}, "longer than the limit"),
        ({"app/./__init__.py": "other"}, "two different files"),
    ],
)
def test_it_is_refused_with_the_cause(tmp_path, hetval, change, said):
    files = {name: text for name, text in (GOOD | change).items() if text is not None}
    outcome = hetval("check", write_zip(tmp_path / NAME, files))
    assert (outcome.status, said in outcome.err) == (2, True), outcome.err


def test_a_cut_off_or_misnamed_one_is_refused_by_each_command(tmp_path, hetval):
    whole = write_zip(tmp_path / NAME, GOOD)
    misnamed = write_zip(tmp_path / "app.whl", GOOD)
    assert "is not named NAME-VERSION" in hetval("check", misnamed).err
    misnamed.unlink()
    whole.write_bytes(whole.read_bytes()[:-30])
    for words in (
        ["check", tmp_path],
        ["diff", whole, whole],
        ["pin", whole],
        ["snapshot", whole, "-o", tmp_path / "s"],
    ):
        outcome = hetval(*words)
        assert (outcome.status, "is cut off" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("limit", "value", "said"),
    [
        ("ALWAYS_ALLOWED", 1, "200 times"),
        ("MAX_UNPACKED", 1, "GiB"),
        ("MAX_FILES", 3, "more files"),
        ("MAX_METADATA", 200, "list of files"),
    ],
)
def test_limits(tmp_path, monkeypatch, limit, value, said):
    monkeypatch.setattr(archive, limit, value)
    with pytest.raises(InputError, match=said):
        archive.read_wheel(write_zip(tmp_path / NAME, GOOD | {"app/zeros": bytes(1 << 20)}))


def test_an_entry_that_understates_its_size_is_not_written_whole(wheels, hetval):
    size, path = 80 << 20, wheels.dist / NAME
    with zipfile.ZipFile(write_zip(path, GOOD), "a", zipfile.ZIP_DEFLATED, compresslevel=1) as file:
        file.writestr("app/zeros", bytes(size))
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", size), struct.pack("<I", 9)))
    outcome = hetval("check", path, "--no-index")
    assert (outcome.status, "larger than it declares" in outcome.err) == (2, True), outcome.err


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255)), min_size=1, max_size=4))
def test_any_damage_is_read_or_refused(tmp_path, changes):
    data = bytearray(write_zip(tmp_path / NAME, GOOD).read_bytes())
    for place, byte in changes:
        data[place % len(data)] = byte
    (tmp_path / NAME).write_bytes(data)
    with suppress(InputError):
        assert archive.read_wheel(tmp_path / NAME).name == "app"


@settings(max_examples=50)
@given(st.text(), st.text())
def test_any_installed_record_is_read_or_refused(tmp_path, fields, rows):
    (folder := tmp_path / INFO).mkdir(exist_ok=True)
    (folder / "METADATA").write_text(f"Name: app\nRequires-Dist: {fields}", errors="replace")
    (folder / "RECORD").write_text(rows, errors="replace")
    with suppress(InputError):
        assert read_record(folder).name == "app"


WRAPPERS = {"if x:": "conditional", "def f():": "function", "class C:": "plain", "with x:": "plain"}


@settings(max_examples=60)
@given(st.lists(st.sampled_from(sorted(WRAPPERS)), max_size=5))
def test_an_import_is_as_sure_as_the_least_of_what_encloses_it(heads):
    lines = [" " * depth + line for depth, line in enumerate([*heads, "from ..b import c"])]
    found = [WRAPPERS[head] for head in heads]
    kind = next(kind for kind in ("function", "conditional", "plain") if kind in [*found, "plain"])
    assert steps_of("\n".join(lines).encode(), "a.x") == ((kind, "a.b"), (kind, "a.b.c"))
