"""`check` on a folder of packages."""

import pytest

from tests.support.packages import index_channel, make_package
from tests.support.recipes import GLIBC
from tests.support.toolchains import toolchain


@pytest.fixture
def folder(tmp_path):
    """A library, a package that uses it, and a metapackage. None is in a channel."""
    (tmp_path / "a.c").write_text("int a(void) { return 0; }")
    (tmp_path / "b.c").write_text("int a(void); int b(void) { return a(); }")
    link = "gcc -shared -fPIC a.c -o liba.so && gcc -shared -fPIC b.c -o"
    toolchain("gnu").run(f"{link} libb.so -L. -la '-Wl,-rpath,$ORIGIN'", cwd=tmp_path)
    out = tmp_path / "out"
    make_package(out, "a", files={"lib/liba.so": tmp_path / "liba.so"}, depends=[GLIBC])
    make_package(out, "b", files={"lib/libb.so": tmp_path / "libb.so"}, depends=["a ==1.0 0"])
    make_package(out, "all", depends=["b"], subdir="noarch", suffix=".tar.bz2")
    return out


@pytest.fixture
def check(hetval, tmp_path):
    return lambda *targets: hetval("check", *targets, "-c", index_channel(tmp_path / "upstream"))


def test_each_is_checked_with_the_others_as_its_dependencies(check, folder):
    make_package(folder, "a", subdir="win-64")
    (folder / "src_cache").mkdir()
    (folder / "src_cache/a-1.0-src.tar.bz2").write_text("a source")
    for targets in ([folder], sorted(folder.glob("[lnw]*/*"))):
        result = check(*targets)
        assert (result.status, result.json["binaries"]) == (0, 2)
        assert sorted(line.split()[1] for line in result.json["summary"]) == ["a", "all", "b"]
        assert "Windows binaries are not read" in [gap["why"] for gap in result.json["unchecked"]]


def test_a_fault_names_its_package(check, folder):
    file = make_package(folder, "b", files={"lib/libb.so": folder.parent / "libb.so"})
    (finding,) = check(folder).findings()
    assert (finding["rule"], finding["evidence"][-1]) == ("missing-library", f"in {file}")


def test_loose_binaries_beside_them_are_checked_too(check, folder):
    (folder.parent / "libb.so").rename(folder / "libb.so")
    assert [finding["subject"] for finding in check(folder).findings()] == ["libb.so"]


def test_a_damaged_one_is_refused(check, folder):
    (folder / "linux-64/c-1-0.conda").write_text("cut off")
    result = check(folder)
    assert (result.status, "c-1-0.conda" in result.err) == (2, True)
