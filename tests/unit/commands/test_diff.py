"""`hetval diff` and `hetval snapshot` on whole releases."""

import gzip
import json
import shutil
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hetval.binary.gfortran_module import read_module
from hetval.commands.snapshot import snapshot_of
from hetval.errors import InputError
from hetval.facts.snapshot_file import load_snapshot, save_snapshot
from hetval.findings.compare import compare_releases
from hetval.model.abi import GpuCode, Library, Snapshot
from hetval.model.types import new_table
from tests.support.corpus import load_pairs, stripped
from tests.support.packages import files_in, make_package
from tests.support.toolchains import toolchain

PAIRS = {pair.name: pair for pair in load_pairs()}


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    """A struct changed behind two pointers: the libraries, then their stripped prefixes."""
    folder, tools = tmp_path_factory.mktemp("releases") / "größe 1", toolchain("gnu")
    pair = PAIRS["c-struct-behind-pointers"]
    built = [pair.build(tools, folder / side, side == "new") for side in ("old", "new")]
    return *built, *(stripped(tools, library) for library in built)


def library(folder, name, source, flags=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "x.c").write_text(source)
    soname = f"-Wl,-soname,{name},--no-as-needed"
    toolchain("gnu").run(f"gcc -shared -fPIC x.c -o {name} {soname} -L. {flags}", folder)
    return folder / name


def test_a_finding_shows_the_way_from_a_function(releases, hetval):
    (finding,) = hetval("diff", *releases[:2]).findings()
    assert finding["message"].startswith("struct leaf changed: member a was short int, 2 bytes;")
    assert finding["evidence"][0] == "reached from run -> parameter 1 (t) -> struct tree, leaf"


def test_without_types_the_report_says_so(releases, hetval):
    report = hetval("diff", *(prefix / "lib/libx.so.1" for prefix in releases[2:])).json
    assert (report["change"], report["libraries"][0]["compared"]) == ("none", "symbols")
    assert "only symbols were compared" in report["unchecked"][0]["why"]


def test_headers_can_be_named(releases, hetval):
    old, new = releases[2:]
    libraries = old / "lib/libx.so.1", new / "lib/libx.so.1"
    assert hetval("diff", *libraries, "--headers", old / "include", new / "include/x.h").status == 1
    assert "absent" in hetval("diff", *libraries, "--headers", old / "absent", new).err


def test_dwarf_is_compared_with_headers(releases, hetval):
    assert hetval("diff", releases[0], releases[2]).json["change"] == "none"
    assert hetval("diff", releases[0], releases[3]).json["change"] == "breaking"


def test_headers_that_fail_do_not_hide_the_others(releases, tmp_path, hetval):
    new = shutil.copytree(releases[3], tmp_path / "new")
    header = new / "include/x.h"
    header.write_bytes(b"\xef\xbb\xbf// \xe9\r\n" + header.read_bytes().replace(b"\n", b"\r\n"))
    (new / "include/a.h").write_text("#include <not/installed.h>\n")
    (new / "include/b.h").write_text("#error include x.h instead\n")
    (new / "include/c.h").write_text("unknown_t f(void);\n")
    (new / "include/f.h").write_text("! Fortran\n      integer n\n")
    assert "struct leaf" in hetval("diff", releases[2], new).findings()[0]["message"]


def test_without_a_compiler_headers_are_unchecked(releases, hetval, monkeypatch):
    for name in ("PATH", "CC", "CXX"):
        monkeypatch.setenv(name, "")
    report = hetval("diff", *releases[2:]).json
    assert report["findings"] == []
    assert "no compiler" in report["unchecked"][0]["why"]


def test_packages_need_no_channel(releases, tmp_path, hetval):
    packages = [
        make_package(tmp_path, "x", version, "0", files=files_in(prefix), depends=["absent"])
        for version, prefix in zip("12", releases[2:], strict=True)
    ]
    assert hetval("diff", *packages).findings()[0]["subject"] == "lib/libx.so.1"


def test_libraries_are_paired_and_symbols_may_move_between_them(tmp_path, hetval):
    old, new = tmp_path / "old", tmp_path / "new"
    library(old, "liba.so.1", "int f, g;")
    library(old, "libb-1.2.so", "int b;")
    library(old, "libgone.so.1", "int gone;")
    library(old, "plugin.so", "int plug;")
    library(new, "libcore.so", "int g;")
    library(new, "liba.so.1", "int f;", "-lcore")
    library(new, "libb-1.3.so", "int b;")
    outcomes = {
        (item["old"], item["new"]): (item["change"], item["interface_broke"])
        for item in hetval("diff", old, new).json["libraries"]
    }
    assert outcomes == {
        ("liba.so.1", "liba.so.1"): ("none", False),
        ("libb-1.2.so", "libb-1.3.so"): ("breaking", False),
        ("libgone.so.1", None): ("breaking", True),
        (None, "libcore.so"): ("compatible", False),
    }
    (new / "libb-1.2.so").symlink_to("libb-1.3.so")
    assert [item["subject"] for item in hetval("diff", old, new).findings()] == ["libgone.so.1"]


def test_a_raised_floor_is_a_warning(tmp_path, hetval):
    source = "#include <stdlib.h>\nvoid *f(int n) {{ return {}; }}"
    old = library(tmp_path / "old", "liba.so", source.format("malloc(n)"))
    new = library(tmp_path / "new", "liba.so", source.format("aligned_alloc(64, n)"))
    outcome = hetval("diff", old, new)
    assert (outcome.status, outcome.json["change"]) == (0, "compatible")
    assert outcome.findings()[0]["evidence"] == ["GLIBC_2.2.5 -> GLIBC_2.16"]
    bounded = replace(snapshot_of(str(new)), depends=("__glibc >=2.17",))
    assert compare_releases(snapshot_of(str(old)), bounded).findings == ()


@pytest.mark.parametrize(("bound", "warnings"), [("3.2", 0), ("3.1.4", 1)])
def test_a_floor_that_a_dependency_of_that_name_gives(bound, warnings):
    def release(version):
        library = Library("libx.so", "libx.so", "", "x86_64", (), versions_needed=(version,))
        return Snapshot("x", (library,), tuple(new_table()), depends=(f"ssl >={bound}",))

    assert len(compare_releases(release("SSL_3.0.0"), release("SSL_3.2.0")).findings) == warnings


def test_thousands_of_changes_fit_a_screen(tmp_path, hetval):
    def source(kind, extra):
        return "".join(f"struct s{n} {{ {kind} a; }} v{n}; int {extra}{n};\n" for n in range(1000))

    old = library(tmp_path / "old", "liba.so", source("int", "old"), "-g")
    new = library(tmp_path / "new", "liba.so", source("float", "new"), "-g")
    assert len(hetval("diff", old, new, format="text").out.splitlines()) < 60
    assert sum(len(item["evidence"]) for item in hetval("diff", old, new).findings()) == 2000


@pytest.mark.parametrize(
    ("old", "new", "change", "words"),
    [
        ("sm_70 sm_80", "sm_80", "breaking", "no longer runs on sm_70"),
        ("sm_80", "sm_86", "breaking", "sm_80"),
        ("sm_80", "", "breaking", "sm_80"),
        ("sm_80 compute_80", "sm_80", "breaking", "sm_90"),
        ("sm_90", "sm_90a", "compatible", ""),
        ("sm_80 sm_86", "sm_80", "compatible", ""),
        ("sm_70 sm_80", "compute_70", "compatible", ""),
        ("sm_80", "sm_80", "none", ""),
    ],
)
def test_gpu_coverage(old, new, change, words):
    report = compare_releases(
        *(
            Snapshot("x", (), (), (GpuCode("lib/libx.so", tuple(archs.split())),) * bool(archs))
            for archs in (old, new)
        )
    )
    assert report.change == change
    assert [words in item.message for item in report.findings] == [True] * bool(words)


def test_a_dropped_gpu_in_real_libraries(tmp_path, hetval):
    (tmp_path / "k.cu").write_text("__global__ void fill(int *x) { *x = 1; }")
    for name, arch in (("old", 75), ("new", 80)):
        command = f"nvcc -shared -Xcompiler -fPIC -cudart none -arch=sm_{arch} k.cu -o {name}.so"
        toolchain("cuda12").run(command, tmp_path)
    (finding,) = hetval("diff", tmp_path / "old.so", tmp_path / "new.so").findings()
    assert (finding["rule"], finding["message"]) == (
        "gpu-arch-dropped",
        "It no longer runs on sm_75.",
    )
    assert hetval("diff", tmp_path / "new.so", tmp_path / "old.so").status == 0


def test_mach_o_libraries(tmp_path, hetval):
    for name, source in (("old", "int f, g;"), ("new", "int f;")):
        (tmp_path / "x.c").write_text(source)
        toolchain("llvm").run(
            "clang -target arm64-apple-macos11 -c x.c && ld64.lld -dylib -arch arm64 x.o "
            f"-platform_version macos 11 11 -install_name @rpath/libx.1.dylib -o {name}.dylib",
            tmp_path,
        )
    (finding,) = hetval("diff", tmp_path / "old.dylib", tmp_path / "new.dylib").findings()
    assert finding["evidence"] == ["g"]


def test_a_snapshot_stands_in_for_its_release(releases, tmp_path, hetval):
    saved = tmp_path / "old.abi.json"
    assert hetval("snapshot", releases[2], "-o", saved).status == 0
    assert load_snapshot(saved) == snapshot_of(str(releases[2]))
    saved.write_bytes(b"\xef\xbb\xbf\r\n" + saved.read_bytes())
    assert hetval("diff", saved, releases[3]).json == hetval("diff", *releases[2:]).json


def test_a_snapshot_replaces_no_other_file(releases, hetval):
    before = releases[1].read_bytes()
    assert hetval("snapshot", releases[0], "-o", releases[1]).status == 2
    assert releases[1].read_bytes() == before


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: text.replace('snapshot":1', 'snapshot":2'), "upgrade hetval"),
        (lambda text: '{"schema": 1}', "not a snapshot"),
        (
            lambda text: text.replace('["pointer","",8,', '["pointer","",8,99'),
            "cycle or are missing",
        ),
        (lambda text: '{"a":' * 100_000, "damaged"),
    ],
)
def test_a_bad_snapshot_gets_a_message(change, words, releases, tmp_path, hetval):
    saved = tmp_path / "old.json"
    save_snapshot(snapshot_of(str(releases[0])), saved)
    saved.write_text(change(saved.read_text()))
    outcome = hetval("diff", saved, releases[1])
    assert outcome.status == 2
    assert words in outcome.err


def test_any_value_in_a_snapshot_gives_a_message_or_an_answer(releases, tmp_path):
    sound, saved = snapshot_of(str(releases[0])), tmp_path / "x.json"
    save_snapshot(sound, saved)
    text = saved.read_text()

    @given(st.data(), st.none() | st.integers(-1, 9) | st.sampled_from(["struct", "array", []]))
    def run(data, value):
        whole = json.loads(text)
        row = data.draw(st.sampled_from(whole["types"]))
        row = data.draw(st.sampled_from([row, *row[4]]))
        row[data.draw(st.integers(0, len(row) - 1))] = value
        saved.write_text(json.dumps(whole))
        try:
            assert compare_releases(load_snapshot(saved), sound).change
        except InputError as error:
            assert "snapshot" in str(error) or "contain themselves" in str(error)

    run()


def test_a_damaged_fortran_module_gives_a_message_or_an_answer(tmp_path):
    built = PAIRS["fortran-component-renamed"].build(toolchain("gnu"), tmp_path / "x", new=False)
    module = built.parents[1] / "include/m.mod"
    words = gzip.decompress(module.read_bytes()).split(b" ")

    @settings(max_examples=100)
    @given(st.integers(0, len(words) - 1), st.sampled_from([b"", b"(", b")", b"()", b"3", b"'"]))
    def run(at, word):
        module.write_bytes(gzip.compress(b" ".join([*words[:at], word, *words[at + 1 :]])))
        try:
            assert all(isinstance(row, int) for row in read_module(module, new_table()).values())
        except ValueError as error:
            assert "m.mod is damaged" in str(error)

    run()


def test_what_holds_no_library_never_passes(releases, tmp_path, hetval):
    (tmp_path / "notes.txt").write_text("hello")
    cut = tmp_path / "cut" / "libx.so.1"
    cut.parent.mkdir()
    cut.write_bytes(releases[0].read_bytes()[:5000])
    assert "no shared library" in hetval("diff", releases[2] / "include", releases[0]).err
    assert hetval("diff", releases[0], tmp_path / "notes.txt").status == 2
    assert "truncated" in hetval("diff", releases[0], cut).err
    assert "truncated" in hetval("diff", cut.parent, releases[0]).err


def test_named_headers_that_go_unread_do_not_pass(releases, tmp_path, hetval):
    old, new = (prefix / "lib/libx.so.1" for prefix in releases[2:])
    broken, good = tmp_path / "x.h", releases[3] / "include"
    broken.write_text("#include <not/installed.h>\nint run(void);\n")
    assert hetval("diff", old, new, "--headers", broken, good).status == 3
    hetval("snapshot", old, "-o", tmp_path / "s.json")
    outcome = hetval("diff", tmp_path / "s.json", new, "--headers", good, good)
    assert (outcome.status, "saved without headers" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    ("version", "declared", "change"),
    [
        ("PLUGINKIT_1", False, "breaking"),
        ("K_PLUGIN_1", True, "breaking"),
        ("K_PLUGIN_1", False, "compatible"),
        ("K_PRIVATE", True, "compatible"),
    ],
)
def test_a_versions_name_may_withhold_the_promise(version, declared, change, tmp_path, hetval):
    (tmp_path / "map").write_text(f"{version} {{ global: *; }};")
    flags = f"-Wl,--version-script={tmp_path}/map"
    old = library(tmp_path / "old", "libk.so", "void a(void) {} void b(void) {}", flags)
    new = library(tmp_path / "new", "libk.so", "void a(void) {}", flags)
    (tmp_path / "k.h").write_text("void a(void); void b(void);")
    headers = ["--headers", tmp_path / "k.h", tmp_path / "k.h"] if declared else []
    assert hetval("diff", old, new, *headers).json["change"] == change


@pytest.mark.parametrize(
    ("grid", "changed"),
    [
        ("int rows, cols; struct options o; int a, b;", ["options"]),
        ("int cols, rows; struct options o; int a, b;", ["grid", "options"]),
        ("int rows, cols; struct options o; int b, a;", ["grid", "options"]),
        ("int rows, cols; struct options o; int a, b, c;", ["grid", "options"]),
    ],
)
def test_a_member_that_grew_explains_only_what_it_pushed(hetval, shop, grid, changed):
    source = "struct options { int %s; }; struct grid { %s }; int f(struct grid g) {}"
    old = shop.library(
        "old/libx.so", source % ("n", "int rows, cols; struct options o; int a, b;"), "-g"
    )
    new = shop.library("new/libx.so", source % ("n, m", grid), "-g")
    assert sorted(f["message"].split()[1] for f in hetval("diff", old, new).findings()) == changed
