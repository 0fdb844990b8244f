import pytest
from hypothesis import given
from hypothesis import strategies as st

from hetval.binary.read import read_binary
from hetval.errors import InputError
from tests.support.toolchains import toolchain

LONG = "a member with a long name, é.o"
BUILD = f"""set -e
echo 'int helper(void); int outside(void);
    int solve_(void) {{ return helper() + outside(); }}' > a.c
echo 'int helper(void) {{ return 1; }} static int hidden; int shared_count;' > b.c
clang -c a.c -o a.o && clang -c b.c -o '{LONG}' && echo odd. > note.txt
llvm-ar rc --format=gnu gnu.a note.txt a.o '{LONG}'
SYM64_THRESHOLD=1 llvm-ar rc --format=gnu gnu64.a a.o '{LONG}'
llvm-ar rcS --format=gnu unindexed.a a.o '{LONG}'
llvm-ar rc --format=bsd bsd.a a.o '{LONG}'
llvm-ar rc --thin thin.a a.o '{LONG}'
mkdir mac bitcode
clang -target arm64-apple-macos11 -c a.c -o mac/a.o
clang -target arm64-apple-macos11 -fcommon -c b.c -o 'mac/{LONG}'
llvm-ar rc --format=darwin darwin.a mac/a.o 'mac/{LONG}'
clang -flto -c a.c -o bitcode/a.o && llvm-ar rc bitcode.a bitcode/a.o
"""
KINDS = ["gnu.a", "gnu64.a", "unindexed.a", "bsd.a", "thin.a", "darwin.a"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive")
    toolchain("llvm").run(BUILD, folder)
    return folder


@pytest.mark.parametrize("name", KINDS)
def test_members_and_symbols(built, name):
    archive = read_binary(built / name)
    assert archive.kind == "archive"
    assert archive.machine == archive.members[0].machine != ""
    assert [member.member for member in archive.members] == ["a.o", LONG]
    assert archive.export_names == {"solve_", "helper", "shared_count"}
    assert {symbol.name for symbol in archive.exports} == archive.export_names
    assert [symbol.name for symbol in archive.imports] == ["outside"]


def test_bitcode_is_known_by_the_index(built):
    assert read_binary(built / "bitcode.a").export_names == {"solve_"}


def test_an_empty_archive(tmp_path):
    (tmp_path / "libdl.a").write_bytes(b"!<arch>\n")
    assert read_binary(tmp_path / "libdl.a").export_names == set()


def test_a_thin_archive_without_its_members(built, tmp_path):
    (tmp_path / "thin.a").write_bytes((built / "thin.a").read_bytes())
    with pytest.raises(InputError, match=r"its member a\.o is not beside it"):
        read_binary(tmp_path / "thin.a")


@pytest.mark.parametrize("name", ["gnu.a", "gnu64.a", "bsd.a", "darwin.a"])
def test_a_cut_anywhere_is_noticed(built, tmp_path, name):
    whole = (built / name).read_bytes()
    last_header = whole.rindex(b"`\n") - 58
    for size in [last_header, *range(9, len(whole) - 1, 61)]:
        (tmp_path / name).write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated or corrupt"):
            read_binary(tmp_path / name)


@given(
    st.sampled_from(KINDS), st.dictionaries(st.integers(8, 400), st.integers(0, 255), max_size=4)
)
def test_damage_raises_only_input_error(built, name, changes):
    data = bytearray((built / name).read_bytes())
    for at, byte in changes.items():
        data[min(at, len(data) - 1)] = byte
    (built / "damaged.a").write_bytes(data)
    try:
        archive = read_binary(built / "damaged.a")
        assert not archive.export_names & {symbol.name for symbol in archive.imports}
    except InputError as error:
        assert "truncated or corrupt" in str(error)
