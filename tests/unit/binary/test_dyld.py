"""dyld's search, and the symbols of Mach-O libraries in two-level and flat namespaces."""

from pathlib import Path

import pytest

from hetval.binary.loader import dyld
from hetval.binary.read import Reader
from tests.support.toolchains import toolchain

LIBSYSTEM = """--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos ]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [ arm64-macos ]
    symbols: [ dyld_stub_binder, _puts, _strlcpy ]
...
"""


@pytest.fixture
def dylib(shop):
    def build(name, source, flags=""):
        shop.write("../system.tbd", LIBSYSTEM)
        shop.write("../a.c", source)
        (shop.root / name).parent.mkdir(exist_ok=True)
        toolchain("llvm").run(
            "clang -w -std=c89 -fno-builtin -target arm64-apple-macos11 -c ../a.c -o ../a.o && "
            "ld64.lld -arch arm64 -platform_version macos 11.0 15.0 -dylib ../a.o ../system.tbd "
            f"-o {name} -install_name @rpath/{Path(name).name} -rpath @loader_path {flags}",
            cwd=shop.root,
        )

    return build


@pytest.mark.parametrize(
    ("flags", "unknown"),
    [("-undefined dynamic_lookup", "error"), ("-flat_namespace -undefined suppress", "warning")],
)
def test_symbols_left_to_run_time(flags, unknown, dylib, verdicts):
    dylib("liba.dylib", "PyInit_liba() { puts(0); strlcpy(); PyList_New(); }", flags)
    assert verdicts() == []
    dylib("liba.dylib", "f() { puts(0); cudaMalloc(); }", flags)
    assert verdicts() == [("error", "undefined-symbol", "liba.dylib")]
    assert "-lcudart" in verdicts.outcome.findings()[0]["fix"]
    dylib("liba.dylib", "f() { puts(0); nowhere(); }", flags)
    assert verdicts() == [(unknown, "undefined-symbol", "liba.dylib")]


def test_a_two_level_symbol_must_stay_in_its_library(dylib, verdicts):
    dylib("libb.dylib", "moved() {}")
    dylib("libc.dylib", "other() {}")
    dylib("liba.dylib", "f() { moved(); other(); }", "libb.dylib libc.dylib")
    assert verdicts() == []
    dylib("libc.dylib", "other() {} moved() {}")
    dylib("libb.dylib", "unrelated() {}")
    assert verdicts() == [("error", "undefined-symbol", "liba.dylib")]
    assert "@rpath/libb.dylib" in verdicts.outcome.findings()[0]["message"]
    dylib("libb.dylib", "unrelated() {}", "-reexport_library libc.dylib")
    assert verdicts() == []


def links(path):
    """Each needed name but libSystem, and the name of the folder that it is found in."""
    read = Reader()
    return {
        link.name: link.found and link.found.path.parent.name
        for link in dyld.load(*read(path), read).links
        if "libSystem" not in link.name
    }


def test_a_bare_install_name_is_not_sought_on_the_rpath(dylib, verdicts, shop, hetval):
    dylib("libb.dylib", "b() {}", "-install_name libb.dylib")
    dylib("liba.dylib", "a() { b(); }", "libb.dylib")
    assert verdicts() == [("error", "missing-library", "liba.dylib")]
    (finding,) = hetval("check", shop.root).findings("missing-library")
    assert "-install_name @rpath/libb.dylib" in finding["fix"]


@pytest.mark.parametrize(("order", "folder"), [("bc", "far"), ("cb", None)])
def test_rpaths_are_inherited_depth_first(order, folder, dylib, shop):
    """Only libb's RPATH leads to libd, which libc needs. liba and libb both need libc."""
    dylib("far/libd.dylib", "d() {}")
    dylib("libc.dylib", "c() {}", "far/libd.dylib")
    dylib("libb.dylib", "b() {}", "libc.dylib -rpath @loader_path/far")
    dylib("liba.dylib", "a() {}", " ".join(f"lib{name}.dylib" for name in order))
    assert links(shop.root / "liba.dylib")["@rpath/libd.dylib"] == folder


def test_a_loaded_library_answers_to_its_install_name(dylib, shop):
    dylib("libc.dylib", "c() {}")
    dylib("moved/libc.dylib", "c() {}", "-install_name /gone/libc.dylib")
    dylib("libb.dylib", "b() {}", "moved/libc.dylib")
    dylib("liba.dylib", "a() {}", "libc.dylib libb.dylib")
    (shop.root / "moved/libc.dylib").replace(shop.root / "libc.dylib")
    assert links(shop.root / "liba.dylib")["/gone/libc.dylib"] == "out"
    assert links(shop.root / "libb.dylib")["/gone/libc.dylib"] is None


def test_a_bundle_cannot_be_linked(dylib, shop):
    dylib("libb.dylib", "b() {}")
    dylib("liba.dylib", "a() {}", "libb.dylib")
    dylib("libb.dylib", "b() {}", "-bundle")
    assert links(shop.root / "liba.dylib") == {"@rpath/libb.dylib": None}


def test_swifts_folder_hides_no_later_rpath(dylib, shop):
    dylib("far/libb.dylib", "b() {}")
    dylib("liba.dylib", "a() {}", "far/libb.dylib -rpath /usr/lib/swift -rpath @loader_path/far")
    assert links(shop.root / "liba.dylib") == {"@rpath/libb.dylib": "far"}
