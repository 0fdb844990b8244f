"""The ELF reader, against pyelftools and readelf, and on damaged files."""

import re
import struct

import pytest
from elftools.elf.elffile import ELFFile
from hypothesis import given, settings
from hypothesis import strategies as st

from hetval.binary.read import read_binary
from hetval.findings.check import check_target
from hetval.model.binary import CorruptBinaryError
from hetval.model.packager import LOOSE
from hetval.model.target import Target
from tests.support.shop import Shop
from tests.support.toolchains import toolchain

SOURCE = """
extern int puts(const char *), optional(void) __attribute__((weak));
int table[25] = {1};
__thread int counter;
__attribute__((visibility("hidden"))) int hidden(void) { return 1; }
__attribute__((weak)) int größe(void) { return hidden(); }
int current(void) { return puts("x") + optional(); }
"""
VERSIONS = "V1 { global: table; }; V2 { global: current; } V1;"


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("sample") / "out")
    shop.write("map", VERSIONS)
    flags = "-Wl,--version-script,map,-z,now,-z,noseparate-code"
    flags += ",--enable-new-dtags,-rpath,'$ORIGIN:/a b'"
    return shop.library("libsample.so.1", SOURCE, flags)


def by_pyelftools(path, section):
    with path.open("rb") as file:
        symbols = list(ELFFile(file).get_section_by_name(section).iter_symbols())
    symbols = [s for s in symbols if s["st_info"]["bind"] != "STB_LOCAL"]
    imports = {
        (s.name, s["st_info"]["bind"] == "STB_WEAK")
        for s in symbols
        if s["st_shndx"] == "SHN_UNDEF"
    }
    exports = {
        (s.name, s["st_size"])
        for s in symbols
        if s["st_shndx"] != "SHN_UNDEF" and (s["st_value"] or s["st_shndx"] != "SHN_ABS")
    }
    return imports, exports


def ours(binary):
    """Its symbols, with which each quicker view of them must agree."""
    for names, symbols, named in (
        (binary.imported, binary.imports, binary.contents.imports_named),
        (binary.exported, binary.exports, binary.contents.exports_named),
    ):
        assert list(names) == [symbol.name for symbol in symbols]
        some = set(names.split()[::3])
        assert named(some) == tuple(symbol for symbol in symbols if symbol.name in some)
    strong, required = [s for s in binary.imports if not s.weak], binary.contents.required()
    assert required.names == [symbol.name for symbol in strong]
    assert list(required.versions or [""] * len(strong)) == [symbol.version for symbol in strong]
    return {(s.name, s.weak) for s in binary.imports}, {(s.name, s.size) for s in binary.exports}


def test_header_and_symbols(sample):
    binary = read_binary(sample)
    assert (binary.kind, binary.soname, binary.binds_now) == ("library", "libsample.so.1", True)
    assert (binary.rpath, binary.runpath) == ((), ("$ORIGIN", "/a b"))
    assert binary.versions_defined == {"V1", "V2"}
    exports = {symbol.name: symbol[1:5] for symbol in binary.exports}
    assert exports["table"] == ("V1", "object", 100, False)
    assert exports["counter"] == ("", "tls", 4, False)
    assert exports["größe"][3] and "hidden" not in exports
    puts = next(symbol for symbol in binary.imports if symbol.name == "puts")
    assert puts.library == "libc.so.6" and puts.version in binary.versions_needed["libc.so.6"]


@pytest.mark.parametrize("name", ["libgomp.so.1", "libquadmath.so.0", "libgcc_s.so.1"])
def test_real_libraries_against_pyelftools(name):
    path = toolchain("gnu").prefix / "lib" / name
    assert ours(read_binary(path)) == by_pyelftools(path, ".dynsym")


@pytest.mark.parametrize("name", ["libstdc++.so.6", "libgfortran.so.5"])
def test_symbol_versions_against_readelf(name):
    tools = toolchain("gnu")
    path = tools.prefix / "lib" / name
    listing = tools.run(["readelf", "--dyn-syms", "--wide", path]).stdout
    binary = read_binary(path)
    defined = {f"{s.name}{'@@' if s.default else '@'}{s.version}" for s in binary.exports}
    needed = {f"{s.name}@{s.version}" for s in binary.imports if s.version}
    assert len(defined) > 1000
    assert defined | needed == set(re.findall(r" (\w+@@?[\w.]+)", listing))


@pytest.mark.parametrize(
    ("triple", "machine"),
    [("i386", "i386"), ("aarch64", "aarch64"), ("powerpc64", "ppc64"), ("armv7", "arm")],
)
def test_other_widths_and_byte_orders(triple, machine, tmp_path):
    (tmp_path / "a.c").write_text(SOURCE.replace("größe", "size"))
    (tmp_path / "map").write_text(VERSIONS)
    toolchain("llvm").run(
        f"clang --no-default-config -target {triple}-linux-gnu -fPIC -c a.c"
        " && ld.lld -shared a.o -o a.so --version-script map -soname liba.so",
        cwd=tmp_path,
    )
    library, member = read_binary(tmp_path / "a.so"), read_binary(tmp_path / "a.o")
    assert (library.machine, library.soname, member.kind) == (machine, "liba.so", "object")
    assert ours(library) == by_pyelftools(tmp_path / "a.so", ".dynsym")
    assert ours(member) == by_pyelftools(tmp_path / "a.o", ".symtab")
    assert library.contents.bindings()["puts"] is False


@pytest.mark.parametrize("style", ["gnu", "sysv"])
@pytest.mark.parametrize(
    "source", [SOURCE, "static f() __attribute__((used)); static f() { g(); }"]
)
def test_without_section_headers(style, source, shop):
    whole = shop.library("liba.so", source, f"-Wl,--hash-style={style}")
    data = bytearray(whole.read_bytes())
    data[0x28:0x30], data[0x3C:0x40] = bytes(8), bytes(4)
    assert ours(read_binary(shop.write("libb.so", data))) == ours(read_binary(whole))


@pytest.mark.parametrize("flags", ["-pie", "-no-pie"])
def test_a_copied_variable_is_an_import(flags, shop, verdicts):
    shop.library("liba.so", "int limit;")
    shop.write("../main.c", "extern int limit; int main() { return limit; }")
    shop.run(f"gcc -fPIE ../main.c {flags} -o main liba.so -Wl,-rpath,'$ORIGIN'")
    assert verdicts() == []
    shop.library("liba.so")
    assert shop.run("./main", check=False).returncode != 0
    assert verdicts() == [("error", "undefined-symbol", "main")]


def test_a_debug_file_is_not_corrupt(sample, shop):
    shop.run(["objcopy", "--only-keep-debug", sample, "sample.debug"])
    assert read_binary(shop.root / "sample.debug").kind == "debug"


def test_every_truncation_is_refused(sample, shop):
    data = sample.read_bytes()
    for size in (*range(70), *range(70, len(data), 97), len(data) - 1):
        with pytest.raises(CorruptBinaryError):
            read_binary(shop.write(f"libcut{size}.so", data[:size]))


def test_names_that_overlap_without_end_are_refused(shop, verdicts):
    source = "".join(f"int v{n};" for n in range(3000)) + f"int {'x' * 500_000};"
    path = shop.library("liba.so", source)
    with path.open("rb") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        longest = max(table.iter_symbols(), key=lambda symbol: len(symbol.name))["st_name"]
    data = bytearray(path.read_bytes())
    for index in range(table.num_symbols()):
        struct.pack_into("<I", data, table["sh_offset"] + 24 * index, longest + index)
    path.write_bytes(data)
    assert verdicts() == [("error", "corrupt-binary", "liba.so")]


@settings(max_examples=300)
@given(st.data())
def test_damage_gives_a_report_and_no_traceback(sample, tmp_path_factory, data):
    image = bytearray(sample.read_bytes())
    places = st.integers(4, 2200) | st.integers(4, len(image) - 8)
    values = st.binary(min_size=1, max_size=4) | st.sampled_from([b"\xff" * 8, bytes(8)])
    for at, value in data.draw(st.lists(st.tuples(places, values), min_size=1, max_size=6)):
        image[at : at + len(value)] = value
    folder = tmp_path_factory.mktemp("damaged")
    path = folder / "libdamaged.so"
    path.write_bytes(image)
    report = check_target(Target("damaged", LOOSE, folder, (path,)))
    assert report.binaries == 1 or report.verdict != "pass"
