"""Each kind of bad input, given to a real process that has 1 GiB of address space."""

import bz2
import gzip
import os
import subprocess
import sys
import tarfile

import pytest

from tests.support.packages import entry, index_channel, make_package
from tests.support.recipes import write
from tests.support.toolchains import toolchain

CPU_SECONDS = 20
ALIAS_BOMB = "a0: &a0 x\n" + "".join(
    f"a{n + 1}: &a{n + 1}\n" + f"- *a{n}\n" * 10 for n in range(12)
)
MILLION = "".join(f"{key}:\n" + "".join(f"  - v{n}\n" for n in range(100)) for key in "abc")
RECIPES = {
    "meta.yaml": "package: {name: a, version: '1'}\nbuild:\n  string: {{ a }}{{ b }}{{ c }}\n",
    "recipe.yaml": "package: {name: a, version: '1'}\nbuild:\n  string: ${{ a ~ b ~ c }}\n",
}


@pytest.fixture
def capped(tmp_path):
    """Run hetval in `tmp_path`. Gives its exit status and all that it printed."""

    def run(*words):
        limits = f'ulimit -v {1 << 20} && ulimit -t {CPU_SECONDS} && exec "$@"'
        command = ["sh", "-c", limits, "sh", sys.executable, "-m", "hetval", *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert "Traceback" not in done.stderr
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    return run


@pytest.fixture
def library(tmp_path):
    source = "struct a { struct b *b; }; struct b { struct a *a; }; int f(struct a *a) {return 1;}"
    write(tmp_path, {"a.c": source})
    toolchain("gnu").run("gcc -g -shared -fPIC a.c -o liba.so", cwd=tmp_path)
    return tmp_path / "liba.so"


def test_a_cut_off_binary(capped, library):
    cut = library.with_name("libcut.so")
    cut.write_bytes(library.read_bytes()[:5000])
    status, text = capped("check", cut)
    assert (status, "corrupt-binary" in text) == (1, True), text
    assert capped("diff", library, cut)[0] == 2


def test_cycles_of_libraries_links_and_types(capped, library, tmp_path):
    link = "gcc -g -shared -fPIC a.c -L. -Wl,--no-as-needed,-rpath,'$ORIGIN'"
    toolchain("gnu").run(f"{link} -la -o libb.so && {link} -lb -o x && mv x liba.so", cwd=tmp_path)
    for name, target in {"here": ".", "libx.so": "liby.so", "liby.so": "libx.so"}.items():
        (tmp_path / name).symlink_to(target)
    status, text = capped("check", ".")
    assert (status, "2 binaries" in text) == (0, True), text
    assert capped("diff", "liba.so", "here/liba.so")[0] == 0


@pytest.mark.parametrize("suffix", [".conda", ".tar.bz2"])
def test_a_package_that_is_whole_cut_off_or_escapes(capped, library, tmp_path, suffix):
    offline = ("--channel", index_channel(tmp_path / "empty"))
    whole = make_package(tmp_path / "1", "a", files={"lib/liba.so": library}, suffix=suffix)
    status, text = capped("check", whole, *offline)
    assert status == 0, text

    os.truncate(whole, whole.stat().st_size - 200)
    status, text = capped("check", whole, *offline)
    assert (status, whole.name in text) == (2, True), text

    escaping = make_package(tmp_path / "2", "a", more=[entry("../out", "x")], suffix=suffix)
    status, text = capped("check", escaping, *offline)
    assert (status, "../out" in text) == (2, True), text


def test_archives_that_expand_without_end(capped, tmp_path):
    member = tarfile.TarInfo("zeros")
    member.size, zeros = 4 << 30, bytes(16 << 20)
    package, log = tmp_path / "a-1-0.tar.bz2", tmp_path / "build.log.gz"
    package.write_bytes(bz2.compress(member.tobuf()) + bz2.compress(zeros) * 256)
    log.write_bytes(gzip.compress(b"make: all is well\n" * (1 << 20)) * 256)
    for words in (("check", package), ("explain", log)):
        status, text = capped(*words)
        assert (status, "iB" in text) == (2, True), text


@pytest.mark.parametrize("recipe", RECIPES)
@pytest.mark.parametrize(
    ("variants", "limit"), [(ALIAS_BOMB, "100000"), (MILLION, "20000")], ids=["bomb", "million"]
)
def test_variant_files_past_the_limits(capped, hetval, tmp_path, recipe, variants, limit):
    offline = ("--channel", index_channel(tmp_path / "empty"))
    config = "r/conda_build_config.yaml"
    write(tmp_path, {f"r/{recipe}": RECIPES[recipe], config: "a:\n- x\nb:\n- y\nc:\n- z\n"})
    assert hetval("matrix", tmp_path / "r", *offline).status == 0  # installs the builder, uncapped

    write(tmp_path, {config: variants})
    status, text = capped("matrix", "r", *offline)
    assert (status, limit in text.replace(",", "")) == (2, True), text


def test_an_alias_bomb_as_a_policy(capped, library, tmp_path):
    write(tmp_path, {"hetval.yaml": ALIAS_BOMB})
    status, text = capped("check", library)
    assert (status, "100,000" in text) == (2, True), text
