"""What is decoded of a call's arguments is what the source passes."""

import random

import pytest

from hetval.binary import calls
from hetval.binary.arguments import arguments, constant
from hetval.binary.read import read_binary
from tests.support.toolchains import toolchain


@pytest.mark.parametrize("flags", ["-O0", "-O2", "-O2 -fno-plt", "-O2 -fcf-protection"])
def test_seeded_calls(flags, tmp_path):
    chance = random.Random(flags)
    choices = (lambda: 0, lambda: chance.randrange(2**31), lambda: f"w{chance.randrange(99)}")
    passed = {f"f{n}": [chance.choice(choices)() for _ in range(1 + n % 6)] for n in range(60)}
    source = "".join(
        f"void {name}(); void use_{name}(void) {{ {name}({str(values)[1:-1]}); }}\n"
        for name, values in passed.items()
    )
    (tmp_path / "a.c").write_text(source.replace("'", '"'))
    toolchain("gnu").run(f"gcc -std=gnu17 {flags} -shared -fPIC a.c -o liba.so", tmp_path)
    binary, found = read_binary(tmp_path / "liba.so"), {}
    for site, name in calls.calls_to_imports(binary, passed).items():
        found[name] = [
            item.value if item.is_narrow else constant(binary, item).partition(b"\0")[0].decode()
            for item in arguments(binary, site)[: len(passed[name])]
        ]
    assert found == passed
