import bz2
import hashlib
import tarfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from hetval.ecosystems.conda import package
from hetval.ecosystems.conda.solver import Solver, install
from hetval.errors import InputError
from tests.support.packages import entry, index_channel, make_package

both_formats = pytest.mark.parametrize("suffix", package.SUFFIXES)


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("HETVAL_CACHE", str(tmp_path / "cache"))


@both_formats
def test_metadata_and_record(tmp_path, suffix):
    info = {"run_exports.json": {"weak": ["a >=1.0,<2"]}}
    path = make_package(tmp_path / "dépôt one", "a", files={"x": "1"}, info=info, suffix=suffix)
    assert package.read_json(path, "index.json")["name"] == "a"
    assert package.read_json(path, "about.json") == {}
    assert package.run_exports(path) == {"weak": ("a >=1.0,<2",)}
    record, data = package.record_for(path), path.read_bytes()
    assert record.sha256 == hashlib.sha256(data).digest()
    assert (record.md5, record.size) == (hashlib.md5(data).digest(), len(data))
    solver = Solver([index_channel(tmp_path / "empty")])
    install(solver.solve(["a"], extra=[record]), tmp_path / "env")
    assert (tmp_path / "env/x").read_text() == "1"


@pytest.mark.parametrize("exports", [["a >=1"], {"schema_version": 2, "weak": ["a >=1"]}])
def test_other_forms_of_run_exports(tmp_path, exports):
    path = make_package(tmp_path, "a", info={"run_exports.json": exports})
    assert package.run_exports(path) == {"weak": ("a >=1",)}


def test_two_files_of_one_name_are_never_confused(tmp_path):
    paths = [make_package(tmp_path / text, "a", files={"x": text}) for text in "AB"]
    records = [package.record_for(path) for path in paths]

    def installed(turn):
        install([records[turn % 2]], tmp_path / f"env{turn}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(installed, range(8)))
    assert "".join((tmp_path / f"env{turn}/x").read_text() for turn in range(8)) == "ABABABAB"
    rebuilt = make_package(tmp_path / "A", "a", files={"x": "C"})
    install([package.record_for(rebuilt)], tmp_path / "env0")
    assert (tmp_path / "env0/x").read_text() == "C"


@both_formats
def test_a_link_may_point_anywhere(tmp_path, suffix):
    link = entry("lib/libmpi.so", type=tarfile.SYMTYPE, linkname="/opt/site/libmpi.so")
    twin = entry("y", type=tarfile.LNKTYPE, linkname="x")
    path = make_package(tmp_path, "a", files={"x": "1"}, more=[link, twin], suffix=suffix)
    package.unpack(path, tmp_path / "out")
    assert (tmp_path / "out/y").read_text() == "1"


def link(name, target):
    return entry(name, type=tarfile.SYMTYPE, linkname=target)


@both_formats
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"more": [entry("../escaped", "x")]}, "outside its folder"),
        ({"more": [entry("lib/../../escaped", "x")]}, "outside its folder"),
        ({"more": [link("up", ".."), entry("up/escaped", "x")]}, "through the link 'up'"),
        ({"more": [link("f", "../escaped"), entry("./f", "x")]}, "through a link"),
        ({"more": [entry("h", type=tarfile.LNKTYPE, linkname="../x")]}, "outside its folder"),
        ({"more": [link("s", ".."), entry("h", type=tarfile.LNKTYPE, linkname="s")]}, "hard link"),
        ({"more": [entry("p", type=tarfile.FIFOTYPE)]}, "device or a pipe"),
        ({"info": {"paths.json": {"paths": [{"_path": "../escaped"}]}}}, "outside its folder"),
        ({"info": {"paths.json": {"paths": [{"_path": "lib/x"}]}}}, "lists 'lib/x' but"),
        ({"info": {"paths.json": {"paths": 3}}}, "metadata"),
        ({"info": {"link.json": {"noarch": {"entry_points": ["../../x = a:b"]}}}}, "lead out"),
        ({"info": {"index.json": {"name": "a", "version": "1", "build": "../0"}}}, "lead out"),
        ({"info": {"index.json": []}}, "index.json is malformed: Expected `object`"),
    ],
)
def test_unsafe_packages_are_refused_before_anything_is_written(tmp_path, suffix, options, words):
    path = make_package(tmp_path / "channel", "a", suffix=suffix, **options)
    with pytest.raises(InputError, match=words):
        package.unpack(path, tmp_path / "work/out")
    assert not (tmp_path / "work").exists()


@pytest.mark.parametrize("kind", [tarfile.REGTYPE, tarfile.GNUTYPE_LONGNAME])
def test_expansion_is_refused_from_the_header(tmp_path, kind):
    member, _ = entry("zeros", size=4 << 30, type=kind)
    path = tmp_path / "a-1-0.tar.bz2"
    path.write_bytes(bz2.compress(member.tobuf(tarfile.GNU_FORMAT)) + bz2.compress(bytes(1 << 20)))
    with pytest.raises(InputError, match=r"over \d+ MiB"):
        package.vet(path)


def test_endless_padding_is_refused(tmp_path):
    path = make_package(tmp_path, "a")
    with zipfile.ZipFile(path) as outer:
        parts = {name: outer.read(name) for name in outer.namelist()}
    parts["pkg-a-1.0-0.tar.zst"] += zstandard.compress(bytes(16 << 20)) * 1000
    with zipfile.ZipFile(path, "w") as outer:
        for name, data in parts.items():
            outer.writestr(name, data)
    with pytest.raises(InputError, match="unpacks to over 512 MiB"):
        package.vet(path)


@both_formats
@settings(max_examples=60)
@given(st.data())
def test_damage_is_refused_or_harmless(tmp_path, suffix, data):
    path = make_package(tmp_path, "a", files={"x": "payload" * 99}, suffix=suffix)
    whole = bytearray(path.read_bytes())
    at = data.draw(st.integers(0, len(whole) - 1))
    path.write_bytes(whole[:at])
    with pytest.raises(InputError):
        package.vet(path)
    whole[at] ^= data.draw(st.integers(1, 255))
    path.write_bytes(whole)
    out = tmp_path / hashlib.sha256(whole).hexdigest()
    try:
        package.unpack(path, out)
    except InputError:
        return
    assert (out / "x").read_text() == "payload" * 99
