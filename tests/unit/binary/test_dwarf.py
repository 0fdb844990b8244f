"""The DWARF reader: every way of storing the same types, against pyelftools, and on bad input."""

import shutil
import struct
import time

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from hetval.analysis.abi.spelling import spell
from hetval.binary.dwarf.entries import DebugInfo
from hetval.binary.dwarf.read import open_dwarf
from hetval.binary.read import read_binary
from hetval.commands.snapshot import snapshot_of
from hetval.errors import InputError
from hetval.findings.compare import compare_releases
from hetval.model.types import new_table, plain
from tests.support.toolchains import toolchain

SOURCE = """
namespace geo {
struct Point { char tag; unsigned kind : 3, seen : 1; double xy[2][3]; Point *next; };
struct Shape { virtual ~Shape(); virtual int area(const Point &) const; };
Shape::~Shape() {}
int Shape::area(const Point &p) const { return p.kind; }
}
extern "C" long walk(geo::Point *from, int (*visit)(float), ...) { return visit(from->tag); }
"""
BUILD = "-shared -fPIC x.cpp -o libx.so"
SPLIT = "objcopy --only-keep-debug libx.so {0} && strip libx.so"
BY_BUILD_ID = """id=$(readelf -n libx.so | sed -n 's/.*Build ID: //p')
folder=lib/debug/.build-id/$(echo $id | cut -c1-2); mkdir -p $folder
""" + SPLIT.format("$folder/$(echo $id | cut -c3-).debug")
WAYS = {
    "version 2": ("gnu", f"g++ -gdwarf-2 {BUILD}"),
    "version 4": ("gnu", f"g++ -gdwarf-4 -O2 {BUILD}"),
    "64-bit": ("gnu", f"g++ -g -gdwarf64 {BUILD}"),
    "type units 4": ("gnu", f"g++ -gdwarf-4 -fdebug-types-section {BUILD}"),
    "type units 5": ("gnu", f"g++ -gdwarf-5 -fdebug-types-section {BUILD}"),
    "link-time optimised": ("gnu", f"g++ -g -O2 -flto {BUILD}"),
    "zlib": ("gnu", f"g++ -g {BUILD} && objcopy --compress-debug-sections=zlib libx.so"),
    "zdebug": ("gnu", f"g++ -g {BUILD} && objcopy --compress-debug-sections=zlib-gnu libx.so"),
    "zstd": ("gnu", f"g++ -g {BUILD} && objcopy --compress-debug-sections=zstd libx.so"),
    "debug link": (
        "gnu",
        f"g++ -g {BUILD} -Wl,--build-id=none && mkdir .debug && {SPLIT.format('.debug/x.debug')}"
        " && objcopy --add-gnu-debuglink=.debug/x.debug libx.so",
    ),
    "build ID": ("gnu", f"g++ -g {BUILD} -Wl,--build-id\n{BY_BUILD_ID}"),
    "object": ("gnu", "g++ -g -c x.cpp -o libx.so"),
    "dwz": ("gnu", f"g++ -g {BUILD} && cp libx.so liby.so && dwz -m common.debug libx.so liby.so"),
    "dwz 5": ("gnu", f"g++ -g {BUILD} && cp libx.so liby.so && dwz -5 -m sup libx.so liby.so"),
    "clang 4": ("llvm", f"clang++ -gdwarf-4 -O2 {BUILD}"),
    "clang 5": ("llvm", f"clang++ -gdwarf-5 -O2 {BUILD}"),
    "aarch64 object": ("llvm", "clang++ -target aarch64-linux -g -c x.cpp -o libx.so"),
    "big-endian object": ("llvm", "clang++ -target powerpc64-linux -gdwarf-4 -c x.cpp -o libx.so"),
}


def build(folder, way):
    tools, command = WAYS[way]
    if "dwz" in command and not shutil.which("dwz"):
        pytest.skip("dwz is not installed")
    (folder / "x.cpp").write_text(SOURCE)
    toolchain(tools).run(command, folder)
    return folder / "libx.so"


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return build(tmp_path_factory.mktemp("dwarf"), "version 4")


@pytest.mark.parametrize("way", WAYS)
def test_the_same_types_are_read_however_they_are_stored(way, tmp_path):
    binary, types = read_binary(build(tmp_path, way)), new_table()
    symbols = {symbol.name: symbol._replace(kind="function") for symbol in binary.exports}
    with open_dwarf(binary, types, [tmp_path]) as dwarf:
        walk = dwarf.type_of(symbols["walk"])
        area = dwarf.type_of(symbols["_ZNK3geo5Shape4areaERKNS_5PointE"])
    assert spell(types, walk, "walk").replace("long int", "long") == (
        "long walk(geo::Point *, int (*)(float), ...)"
    )
    point = plain(types, plain(types, types[walk].members[0].type).target)
    assert (point.size, point.file.rpartition("/")[2]) == (64, "x.cpp")
    assert [(item.name, item.offset, item.bits) for item in point.members] == [
        ("tag", 0, 0),
        ("kind", 8, 3),
        ("seen", 11, 1),
        ("xy", 64, 0),
        ("next", 448, 0),
    ]
    assert spell(types, point.members[3].type) == "double [2][3]"
    shape = plain(types, plain(types, types[area].members[0].type).target)
    assert {item.name: item.offset for item in shape.virtuals}["area() const"] == 2


@pytest.mark.parametrize("way", ["version 4", "64-bit", "clang 5"])
def test_entries_agree_with_pyelftools(way, tmp_path):
    path = build(tmp_path, way)

    def ours(entry):
        yield entry.offset, entry.text(), entry.number(0x0B)
        for child in entry.children(range(1 << 16)):
            yield from ours(child)

    def theirs(die):
        values = {name: item.value for name, item in die.attributes.items()}
        return die.offset, values.get("DW_AT_name", b"").decode(), values.get("DW_AT_byte_size")

    with path.open("rb") as file:
        units = ELFFile(file).get_dwarf_info().iter_CUs()
        expected = [theirs(die) for unit in units for die in unit.iter_DIEs() if not die.is_null()]
    assert [
        row for unit in DebugInfo(read_binary(path)).units for row in ours(unit.root)
    ] == expected


@pytest.mark.parametrize("flags", ["-g1", "-g -gsplit-dwarf", ""])
def test_debug_information_without_types_is_unchecked(flags, library, tmp_path, hetval):
    (tmp_path / "x.cpp").write_text(SOURCE)
    toolchain("gnu").run(f"g++ -O2 {flags} {BUILD}", tmp_path)
    report = hetval("diff", library, tmp_path / "libx.so").json
    assert report["findings"] == []
    assert "only symbols were compared" in report["unchecked"][0]["why"]


def test_a_debug_file_of_another_build_is_not_used(tmp_path):
    path = build(tmp_path, "debug link")
    with (tmp_path / ".debug/x.debug").open("ab") as file:
        file.write(b"changed")
    assert len(snapshot_of(str(path)).types) == 1


def test_a_missing_supplementary_file_is_unchecked(tmp_path):
    path = build(tmp_path, "dwz")
    (tmp_path / "common.debug").unlink()
    assert "common.debug" in snapshot_of(str(path)).unchecked[0].why


def section_span(path, name):
    with path.open("rb") as file:
        section = ELFFile(file).get_section_by_name(name)
        return section["sh_offset"], section["sh_size"]


def patched(path, folder, patches):
    data = bytearray(path.read_bytes())
    for at, value in patches:
        data[at : at + len(value)] = value
    (folder / "libbad.so").write_bytes(data)
    return folder / "libbad.so"


@pytest.mark.parametrize(
    ("tag", "attribute", "words"),
    [
        ("DW_TAG_pointer_type", "DW_AT_type", "types form a cycle"),
        ("DW_TAG_namespace", "DW_AT_sibling", "entries form a cycle"),
        ("DW_TAG_subprogram", "DW_AT_specification", "entries form a cycle"),
    ],
)
def test_an_entry_that_refers_to_itself_is_refused(
    tag, attribute, words, library, tmp_path, hetval
):
    start, _ = section_span(library, ".debug_info")
    with library.open("rb") as file:
        dies = next(ELFFile(file).get_dwarf_info().iter_CUs()).iter_DIEs()
        patches = [
            (start + die.attributes[attribute].offset, struct.pack("<I", die.offset))
            for die in dies
            if die.tag == tag and attribute in die.attributes
        ]
    outcome = hetval("diff", library, patched(library, tmp_path, patches))
    assert outcome.status == 2
    assert words in outcome.err


def test_a_section_that_claims_to_expand_without_end_is_refused(tmp_path, hetval):
    path = build(tmp_path, "zlib")
    start, _ = section_span(path, ".debug_info")
    outcome = hetval(
        "diff", path, patched(path, tmp_path, [(start + 8, struct.pack("<Q", 1 << 40))])
    )
    assert outcome.status == 2
    assert "limit of 400 MiB" in outcome.err


@pytest.mark.parametrize("way", ["version 4", "clang 5"])
def test_damage_gives_a_message_or_an_answer(way, tmp_path):
    path = build(tmp_path, way)
    sound = snapshot_of(str(path))
    spans = [section_span(path, f".debug_{name}") for name in ("info", "abbrev", "line")]
    places = st.one_of([st.integers(start, start + size - 1) for start, size in spans])

    @settings(max_examples=150)
    @given(st.lists(st.tuples(places, st.binary(min_size=1, max_size=1)), min_size=1, max_size=4))
    def run(patches):
        began = time.process_time()
        try:
            damaged = snapshot_of(str(patched(path, tmp_path, patches)))
            assert (
                compare_releases(sound, damaged).change and compare_releases(damaged, sound).change
            )
        except InputError as error:
            assert "libbad.so" in str(error)
        assert time.process_time() - began < 2

    run()
