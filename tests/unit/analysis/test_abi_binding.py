"""Symbols that moved to another library of the release."""

import itertools

from tests.support.toolchains import toolchain

ELF = r"""
lib() {
  mkdir -p "${1%/*}"; echo "$3" >map
  gcc -w -shared -nostdlib -xc - -xnone -o "$1" -Wl,-soname,"${1#*/}",--no-as-needed \
    ${3:+-Wl,--version-script=map} "${@:4}" <<<"$2"
}
"""
OWN = ("A { global: stay; };", "A { global: stay; }; B {};", "")
SIBLING = ("B { global: go; };", "C { global: go; };", "")


def test_ld_so_and_diff_agree_on_a_versioned_symbol(tmp_path, hetval):
    def run(script):
        return toolchain("gnu").run(["bash", "-ec", ELF + script], tmp_path, False).returncode

    go = "int go() { return 0; }"
    assert not run(
        f"lib old/libx.so 'int stay; {go}' 'A {{ global: stay; }}; B {{ global: go; }};'\n"
        "gcc -xc - -Lold -lx -o app <<<'int go(); int main() { return go(); }'"
    )
    broke = []
    for own, sibling in itertools.product(OWN, SIBLING):
        assert not run(
            f"lib new/liby.so '{go}' '{sibling}'; lib new/libx.so 'int stay;' '{own}' -Lnew -ly"
        )
        broke.append(run("LD_LIBRARY_PATH=new ./app") != 0)
        findings = hetval("diff", tmp_path / "old", tmp_path / "new").findings()
        assert broke[-1] == any("go@B" in item["evidence"] for item in findings), (own, sibling)
    assert sum(broke) == 5


def test_a_mach_o_symbol_moves_only_with_a_re_export(tmp_path, hetval):
    def dylib(path, source, flags=""):
        (tmp_path / path).parent.mkdir(exist_ok=True)
        toolchain("llvm").run(
            f"echo '{source}' | clang -target arm64-apple-macos11 -c -xc - -o x.o && ld64.lld x.o "
            f"-dylib -arch arm64 -platform_version macos 11 11 -o {path} {flags} "
            f"-install_name @rpath/{path.partition('/')[2]}",
            tmp_path,
        )

    def diff(old, new):
        return [
            (f["severity"], f["evidence"])
            for f in hetval("diff", tmp_path / old, tmp_path / new).findings()
        ]

    dylib("whole/libx.dylib", "int f, g;")
    for side, flag in (("loads", ""), ("reexports", "-reexport_library")):
        dylib(f"{side}/liby.dylib", "int g;")
        dylib(f"{side}/libx.dylib", "int f;", f"{flag} {side}/liby.dylib")
    assert diff("whole", "reexports") == []
    assert diff("whole", "loads") == diff("reexports", "loads") == [("error", ["g"])]
    assert ("warning", ["g"]) in diff("whole/libx.dylib", "reexports/libx.dylib")
