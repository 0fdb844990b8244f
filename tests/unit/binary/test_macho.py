import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hetval.binary.loader import dyld
from hetval.binary.read import Reader, read_binaries, read_binary
from hetval.ecosystems.conda.solver import Solver, install
from hetval.errors import InputError
from tests.support.toolchains import toolchain

SOURCES = {
    "libSystem.tbd": """--- !tapi-tbd
tbd-version: 4
targets: [ arm64-macos, x86_64-macos ]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [ arm64-macos, x86_64-macos ]
    symbols: [ _puts, __tlv_bootstrap, dyld_stub_binder ]
...
""",
    "base.c": """int count = 1; _Thread_local int depth;
        __attribute__((weak)) int hook(void) { return 0; }
        __attribute__((visibility("hidden"))) int secret(void) { return 2; }
        int base(void) { return secret(); }""",
    "extra.c": "int extra(void) { return 3; }",
    "top.c": """int base(void), puts(const char *), from_host(void);
        __attribute__((weak_import)) int extra(void);
        int top(void) { return base() + extra() + from_host() + puts(""); }""",
    "main.c": "int top(void); int main(void) { return top(); }",
}
BUILD = """set -e
mkdir -p p/bin p/lib/private
for name in base extra top main; do clang -target arm64-apple-macos12 -c $name.c; done
clang -target x86_64-apple-macos12 -c extra.c -o intel.o
link() { ld64.lld -arch arm64 -platform_version macos 12.0 12.0 libSystem.tbd "$@"; }
link -dylib base.o -install_name @rpath/libbase.dylib -o p/lib/private/libbase.dylib
link -dylib extra.o -install_name @loader_path/libextra.dylib -o arm.dylib
link -dylib intel.o -install_name @loader_path/libextra.dylib -o intel.dylib -arch x86_64
llvm-lipo -create intel.dylib arm.dylib -output p/lib/libextra.dylib
top() {
    link -dylib top.o p/lib/private/libbase.dylib -weak_library arm.dylib \
        -undefined dynamic_lookup -install_name @rpath/libtop.dylib "$@"
}
top -fixup_chains -o p/lib/libtop.dylib
top -no_fixup_chains -o classic.dylib
link -dylib top.o -flat_namespace -undefined suppress -o flat.dylib
llvm-strip -x p/lib/libtop.dylib
link -dylib -reexport_library p/lib/private/libbase.dylib -o umbrella.dylib
link main.o p/lib/libtop.dylib -rpath @executable_path/../lib -rpath @loader_path/../lib/private \
    -o p/bin/main
llvm-ar rc arm.a extra.o && llvm-ar rc intel.a intel.o
llvm-lipo -create arm.a intel.a -output fat.a
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("macho")
    for name, text in SOURCES.items():
        (folder / name).write_text(text)
    toolchain("llvm").run(BUILD, folder)
    return folder


@pytest.fixture
def prefix(built, tmp_path):
    return shutil.copytree(built / "p", tmp_path / "my préfix")


def imports(path):
    found = read_binary(path).imports
    return {s.name: (s.library, s.weak) for s in found if s.name != "dyld_stub_binder"}


def test_exports_come_from_the_trie(built):
    base = read_binary(built / "p/lib/private/libbase.dylib")
    assert (base.kind, base.machine, base.name) == ("library", "arm64", "libbase.dylib")
    assert {symbol.name: (symbol.kind, symbol.weak) for symbol in base.exports} == {
        "base": ("function", False),
        "hook": ("function", True),
        "count": ("object", False),
        "depth": ("tls", False),
    }


@pytest.mark.parametrize("name", ["p/lib/libtop.dylib", "classic.dylib"])
def test_two_level_imports_name_their_library(built, name):
    assert imports(built / name) == {
        "base": ("@rpath/libbase.dylib", False),
        "extra": ("@loader_path/libextra.dylib", True),
        "puts": ("/usr/lib/libSystem.B.dylib", False),
        "from_host": ("", False),
    }
    assert read_binary(built / name).optional == {"@loader_path/libextra.dylib"}
    assert read_binary(built / name).binds_now == (name != "classic.dylib")


def test_flat_imports_name_none(built):
    assert {library for library, _ in imports(built / "flat.dylib").values()} == {""}


def test_reexports(built):
    assert read_binary(built / "umbrella.dylib").reexports == ("@rpath/libbase.dylib",)


@pytest.mark.parametrize("name", ["p/lib/libextra.dylib", "fat.a"])
def test_fat_files_give_each_slice(built, name):
    slices = {binary.machine: binary.export_names for binary in read_binaries(built / name)}
    assert slices == {"arm64": {"extra"}, "x86_64": {"extra"}}


def test_a_java_class_is_not_a_binary(tmp_path):
    (tmp_path / "A.class").write_bytes(bytes.fromhex("cafebabe 0000 0041") + bytes(99))
    assert read_binaries(tmp_path / "A.class") == ()


def load(path):
    read = Reader()
    return dyld.load(read(path)[0], read)


def test_rpaths_are_inherited_and_the_right_slice_is_loaded(prefix):
    process = load(prefix / "bin/main")
    names = ["main", "libtop.dylib", "libbase.dylib", "libextra.dylib"]
    assert [(binary.name, binary.machine) for binary in process.loaded] == [
        (name, "arm64") for name in names
    ]
    assert {(link.name, link.system) for link in process.links if not link.found} == {
        ("/usr/lib/libSystem.B.dylib", True)
    }


def test_a_failed_search_lists_the_folders(prefix, built):
    shutil.copy(built / "intel.dylib", prefix / "lib/private/libbase.dylib")
    (link,) = [x for x in load(prefix / "bin/main").links if not x.found and not x.system]
    assert link.name == "@rpath/libbase.dylib"
    assert link.tried == (f"{prefix}/lib", f"{prefix}/lib/private")


def test_a_library_that_needs_itself(prefix):
    shutil.copy(prefix / "lib/libtop.dylib", prefix / "lib/libextra.dylib")
    assert len(load(prefix / "bin/main").loaded) == 4


FUZZED = ["p/lib/libtop.dylib", "classic.dylib", "p/lib/libextra.dylib", "base.o"]


@settings(max_examples=300)
@given(st.sampled_from(FUZZED), st.data())
def test_a_cut_is_noticed_and_damage_raises_only_input_error(built, name, data):
    whole, damaged = bytearray((built / name).read_bytes()), built / "damaged"
    damaged.write_bytes(whole[: data.draw(st.integers(4, len(whole) - 1))])
    with pytest.raises(InputError, match="truncated or corrupt"):
        read_binaries(damaged)
    places = st.sampled_from([at for at, byte in enumerate(whole) if byte])
    for at, byte in data.draw(st.dictionaries(places, st.integers(0, 255), max_size=6)).items():
        whole[at] = byte
    damaged.write_bytes(whole)
    try:
        for binary in read_binaries(damaged):
            assert all(isinstance(s.name, str) for s in binary.imports + binary.exports)
    except InputError as error:
        assert "truncated or corrupt" in str(error)


@pytest.mark.slow
def test_agrees_with_llvm_nm_on_published_libraries(tmp_path):
    solver = Solver(platform="osx-arm64")
    names = ("libcxx", "libgfortran5", "libopenblas", "llvm-openmp", "libzlib")
    install([solver.search(name)[-1] for name in names], tmp_path, "osx-arm64")
    libraries = {path.resolve() for path in tmp_path.glob("lib/*.dylib")}
    assert len(libraries) >= len(names)
    for library in libraries:
        binary = read_binary(library)

        def listed(flag, library=library):
            words = toolchain("llvm").run(["llvm-nm", "-gj", flag, library]).stdout.split()
            return {word.removeprefix("_") for word in words}

        assert binary.export_names == listed("--export-symbols")
        assert {symbol.name for symbol in binary.imports} - binary.export_names == (
            listed("--undefined-only") - binary.export_names
        )
