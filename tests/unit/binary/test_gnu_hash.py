"""A program's exports through its GNU hash, against pyelftools reading the whole table."""

import random
import struct

import pytest
from elftools.elf.elffile import ELFFile

from hetval.binary.read import read_binary
from hetval.model.binary import CorruptBinaryError
from tests.support.shop import Shop

NAMES = [f"api_{number}" for number in range(1200)]
# The first two have one hash, and the second is not defined.
# The linker stores the third as the end of the fourth.
ODD = ["twin_Ab", "twin_BA", "size", "resize", "größe"]
ABSENT = ["api_", "pi_1", "api_1200", "twin_C ", "puts", "hidden"]


@pytest.fixture(scope="module", params=["gnu", "both", "sysv"])
def host(request, tmp_path_factory):
    shop = Shop(tmp_path_factory.mktemp("host") / "out")
    source = "".join(f"int {name};" for name in NAMES + ODD[:1] + ODD[2:])
    source += '__attribute__((visibility("hidden"))) int hidden; int main() { puts(""); }'
    return shop.program("app", source, f"-rdynamic -Wl,--hash-style={request.param}")


def defined(path):
    with path.open("rb") as file:
        symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
        return {symbol.name for symbol in symbols if symbol["st_shndx"] != "SHN_UNDEF"}


def section(path, name):
    with path.open("rb") as file:
        return ELFFile(file).get_section_by_name(name)


@pytest.mark.parametrize("count", [1, 5, 400])  # few are looked up, and many are scanned for
def test_it_finds_what_the_whole_table_has(host, count):
    truth, draw = defined(host), random.Random(count)
    assert truth >= {*NAMES, "größe", "size", "twin_Ab"}
    for odd in ODD + ABSENT:
        names = frozenset([odd, *draw.sample(NAMES, count - 1)])
        assert read_binary(host).exported_among(names) == names & truth


def test_only_a_program_without_that_hash_is_read_whole(host):
    binary = read_binary(host)
    binary.contents.verify_exports()
    quick = binary.contents.exported_among(frozenset(["api_7"]))
    assert quick == ({"api_7"} if section(host, ".gnu.hash") else None)


def test_a_name_beyond_the_table_shows_before_any_is_asked_for(host, tmp_path):
    table, data = section(host, ".dynsym"), bytearray(host.read_bytes())
    struct.pack_into("<I", data, table["sh_offset"] + 600 * table["sh_entsize"], 1 << 30)
    (tmp_path / "app").write_bytes(data)
    with pytest.raises(CorruptBinaryError, match="a name has no end"):
        read_binary(tmp_path / "app").contents.verify_exports()


def test_a_damaged_hash_invents_no_export(host, tmp_path):
    table = section(host, ".gnu.hash") or section(host, ".hash")
    names, truth, draw = frozenset(["api_3", *ABSENT]), defined(host), random.Random(0)
    for _ in range(100):
        data = bytearray(host.read_bytes())
        place = draw.randrange(draw.choice([16, table["sh_size"]]))
        data[table["sh_offset"] + place] = draw.choice([0, 255, draw.randrange(256)])
        (tmp_path / "app").write_bytes(data)
        assert read_binary(tmp_path / "app").exported_among(names) <= truth


def test_a_host_lends_only_what_its_hash_leads_to(host, shop, hetval):
    """A name that was changed in place is one that ld.so can't find."""
    plugin = shop.library("lib/app/plugin.so", "extern int new_77; int f() { return new_77; }")
    shop.write("bin/app", host.read_bytes().replace(b"api_77\0", b"new_77\0")).chmod(0o755)
    loaded = shop.run(f"LD_PRELOAD={plugin} bin/app", check=False)
    assert "undefined symbol: new_77" in loaded.stdout
    if section(host, ".gnu.hash"):
        assert hetval("check", plugin.parent).status == 1


def test_a_member_with_a_name_beyond_its_table_is_no_pass(shop, hetval):
    member = shop.program("a.o", "int f() { return g(); }", "-c")
    table, data = section(member, ".symtab"), bytearray(member.read_bytes())
    struct.pack_into("<I", data, table["sh_offset"] + table["sh_size"] - table["sh_entsize"], 9999)
    member.write_bytes(data)
    shop.run("ar rcS liba.a a.o && rm a.o")
    assert "a name has no end" in hetval("check", shop.root).err
