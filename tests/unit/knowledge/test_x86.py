"""The tables of instruction sets, held against GCC's own macros."""

import re

import archspec.cpu
import pytest

from hetval.knowledge import x86
from tests.support.toolchains import toolchain

SPELT = {"bmi": "bmi1", "lzcnt": "abm", "pclmul": "pclmulqdq", "sha": "sha_ni"}
PLAIN = {name.replace("_", ""): name for name in x86.JUDGED}


def gcc_allows(options):
    ran = toolchain("gnu").run(f"gcc {options} -dM -E -x c /dev/null", check=False)
    if ran.returncode:
        pytest.skip(f"this gcc doesn't know {options}")
    words = [word.lower() for word in re.findall(r"#define __(\w+)__ 1", ran.stdout)]
    found = {SPELT.get(word) or PLAIN.get(word.replace("_", "")) for word in words}
    return found - {None} | ({"cx16"} if "COMPARE_AND_SWAP_16" in ran.stdout else set())


@pytest.mark.parametrize(
    "options",
    [
        *(f"-march={name}" for name in x86.MARCH),
        *("-mavx2", "-mfma", "-msse4.1 -mbmi", "-mavx512vl", "-march=haswell -mno-avx2"),
        *("-mno-avx -march=x86-64-v4", "-march=x86-64-v3 -march=x86-64", "-mtune=haswell"),
    ],
)
def test_options_allow_what_gcc_says(options):
    ours, theirs = x86.allowed_by(options), gcc_allows(options) & x86.LEVELS[4]
    assert ours <= theirs <= ours | {"popcnt", "cx16", "movbe"}


@pytest.mark.parametrize(
    "name", [name for name, cpu in archspec.cpu.TARGETS.items() if cpu.family.name == "x86_64"]
)
def test_a_named_processor_runs_what_is_built_for_it(name):
    cpu = archspec.cpu.TARGETS[name]
    features = {feature for one in (cpu, *cpu.ancestors) for feature in one.features}
    (newest, *_) = cpu.compilers["gcc"]
    assert not gcc_allows(f"-march={newest.get('name', name)}") & x86.lacking(features)
