"""Build each excuse's example, see that it works and is excused, then spoil it.

An example is a TOML file named after its excuse (`EXCUSE__case.toml` for further ones), with:

    build      bash commands, with PRELUDE's functions, that leave what is checked in ./out,
               or what is compared in ./old and ./new
    works      a command that shows that it really works; optional
    spoil      commands after which it is a fault
    basis      proof or guess
    evidence   words that the excuse must hold
    leaves     the severity that remains, if any
    options    of the command; optional
"""

import tomllib
from pathlib import Path

import pytest

from hetval.rules.catalog import all_excuses
from tests.support.toolchains import toolchain

EXAMPLES = sorted(Path(__file__).parent.glob("*.toml"))
PRELUDE = r"""
HERE='-Wl,-rpath,$ORIGIN'
OPENER='void *dlopen(); int main(int n, char **v) { return !dlopen(v[1], 2); }'
put() { mkdir -p "$(dirname "$1")" && echo "$2" >"$1"; }
# prog FILE SOURCE [FLAGS], and likewise lib. X names the language.
prog() {
  mkdir -p "$(dirname "$1")"
  gcc -g -w -fPIC -fpermissive -fno-builtin -x "${X:-c}" - -x none -o "$1" \
    -Wl,--no-as-needed,--allow-shlib-undefined "${@:3}" <<<"$2"
}
lib() { prog "$1" "$2" -shared -Wl,-soname,"${1##*/}" "${@:3}"; }
# release SIDE HEADER SOURCE [FLAGS]: SIDE/libx.so. The header is not shipped.
release() {
  put "src/$1/x.h" "$2"
  put "src/$1/x.c" "#include \"x.h\"
$3"
  lib "$1/libx.so" "" -x "${X:-c}" "src/$1/x.c" -x none "${@:4}"
}
# on_new BODY: a program that was built on the old release runs on the new one.
on_new() {
  prog app "#include \"x.h\"
int main() { $1 }" -Isrc/old old/libx.so
  LD_LIBRARY_PATH=new ./app
}
"""


def excuse_of(path):
    return path.stem.partition("__")[0].replace("_", "-")


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_it_is_excused_until_it_is_spoiled(path, tmp_path, hetval, monkeypatch):
    example = tomllib.loads(path.read_text())
    monkeypatch.chdir(tmp_path)

    def judge(*scripts):
        toolchain("gnu").run(["bash", "-ec", "\n".join([PRELUDE, *scripts])], tmp_path)
        command = ("check", "out") if Path("out").exists() else ("diff", "old", "new")
        return hetval(*command, *example.get("options", ()))

    result = judge(example["build"], example.get("works", ""))
    excused = [item for item in result.json["excused"] if item["excuse"] == excuse_of(path)]
    assert {(x["basis"], x["leaves"]) for x in excused} == {
        (example["basis"], example.get("leaves"))
    }
    assert example["evidence"] in str([(x["subject"], x["evidence"]) for x in excused])
    assert {item["severity"] for item in result.findings()} == {example.get("leaves")} - {None}
    assert result.status == 0

    assert judge(example["spoil"]).status == 1


def test_every_excuse_has_an_example():
    # An announced break takes a channel, and is tested with the release gate.
    assert set(map(excuse_of, EXAMPLES)) == set(all_excuses()) - {"announced-break"}
