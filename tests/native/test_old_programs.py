"""Programs built against 0.1.0 run, as they are, on today's libraries."""

import re
import subprocess

import pytest

from tests.support import ROOT

RELEASE = "6e34ece"
FILES = {
    "hetrun": ("src/include/hetrun.h", "src/lib/hetrun.map", "consumer/consumer.c"),
    "hetsolve": ("src/include/hetsolve.h", "src/lib/hetsolve.map", "consumer/consumer.c"),
}
PRINTS = {"hetrun": "2 4 6\n", "hetsolve": "1.000000 2.000000 3.000000\n"}


@pytest.mark.parametrize("name", FILES)
def test_a_program_of_the_first_release(name, full, tmp_path):
    """It is linked to a library with that release's symbols and versions, and no code."""
    for path in FILES[name]:
        command = ["git", "show", f"{RELEASE}:recipes/{name}/{path}"]
        shown = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if shown.returncode:
            pytest.skip(f"this checkout lacks commit {RELEASE}")
        (tmp_path / path.split("/")[-1]).write_text(shown.stdout)
    functions = re.findall(rf"_API [^(]*\b({name}_\w+)\(", (tmp_path / f"{name}.h").read_text())
    assert len(functions) >= 9
    (tmp_path / "stub.c").write_text("".join(f"void {one}(void) {{}}\n" for one in functions))
    link = f"-Wl,-soname,lib{name}.so.0,--version-script={name}.map"
    full.run(f"gcc -shared -fPIC stub.c {link} -o stub.so", tmp_path)
    full.run("gcc -I. consumer.c stub.so -o program", tmp_path)

    assert full.run("./program", tmp_path) == PRINTS[name]
    exported = full.run(["nm", "-D", "--defined-only", full.prefix / f"lib/lib{name}.so.0"]).split()
    assert {f"{one}@@{name.upper()}_0" for one in functions} <= set(exported)
