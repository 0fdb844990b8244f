"""A package needs the glibc that its dependencies' libraries need."""

import pytest

from hetval.analysis.floors import promises
from tests.support.packages import index_channel, make_package
from tests.support.toolchains import toolchain

# getrandom came with glibc 2.25. A stand-in for libc gives that version whatever the sysroot.
BUILD = """set -e
echo 'GLIBC_2.25 { getrandom; };' >map
so() { gcc -w -shared -fPIC -nostdlib -x c - -x none -Wl,-soname,$1 -o $1 "${@:3}" <<<"$2"; }
so libc.so.6 'int getrandom() {}' -Wl,--version-script,map
so libdep.so 'int getrandom(); int dep() { return getrandom(); }' ./libc.so.6
so libtop.so 'int dep(); int top() { return dep(); }' ./libdep.so '-Wl,-rpath,$ORIGIN'
"""


@pytest.mark.parametrize(
    ("library", "own", "theirs", "spec", "severity"),
    [
        ("libtop.so", "2.17", "2.17", "dep", "error"),
        ("libtop.so", "2.17", "2.28", "dep", None),
        ("libtop.so", "2.28", "2.17", "dep", None),
        ("libtop.so", None, None, "dep", "warning"),
        ("libdep.so", "2.17", "2.28", "dep", "error"),  # an older build of dep may be chosen
        ("libdep.so", "2.17", "2.28", "dep 1.0 0", None),
    ],
)
def test_who_declares_it(library, own, theirs, spec, severity, hetval, tmp_path):
    toolchain("gnu").run(["bash", "-c", BUILD], tmp_path)
    channel = tmp_path / "channel"

    def pack(name, files, glibc, *depends):
        depends += (f"__glibc >={glibc}",) if glibc else ()
        files = {f"lib/{file}": tmp_path / file for file in files}
        return make_package(channel, name, files=files, depends=list(depends))

    pack("dep", {"libdep.so"} - {library}, theirs)
    top = pack("top", [library], own, spec)
    findings = hetval("check", top, "-c", index_channel(channel)).findings("version-floor")
    assert [item["severity"] for item in findings] == [severity] * bool(severity)


@pytest.mark.parametrize(
    ("specs", "version", "promised"),
    [
        (["__glibc >=2.17,<3.0.a0"], "GLIBC_2.14", True),
        (["__glibc >=2.17,<3.0.a0"], "GLIBC_2.27", False),
        (["libgcc >=13"], "GLIBC_2.14", True),
        (["libgcc >=13"], "GCC_14.0.0", False),
        (["libstdcxx >=13"], "GLIBCXX_3.4.30", True),
        ([], "GLIBC_2.14", False),
    ],
)
def test_what_dependencies_promise(specs, version, promised):
    assert promises(specs, version) == promised
