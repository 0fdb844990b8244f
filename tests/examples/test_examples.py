"""Build each example broken and fixed, and run every rule on both.

An example is a file named after its rule (`RULE__case.py` for further ones), with:

    TOOLCHAIN      one of tests/support/toolchains.py's
    FILES          sources, by name
    BUILD          shell commands for both versions; optional
    BROKEN, FIXED  shell commands that leave what is checked in ./out
    RUN            a command that fails when broken and succeeds when fixed; optional
    EXPECT         words that the finding must hold
    SEVERITY       if not "error"
    CLAIMS, ARGS   a `Claims`, or options of `hetval check`; optional
"""

import runpy
import shutil
import textwrap
from pathlib import Path

import pytest

from hetval.rules.catalog import all_rules
from tests.support.toolchains import toolchain

EXAMPLES = sorted(path for path in Path(__file__).parent.glob("*.py") if path != Path(__file__))


def rule_of(path):
    return path.stem.partition("__")[0].replace("_", "-")


def options(example):
    words = list(example.get("ARGS", ()))
    claims = example.get("CLAIMS")
    for axis in ("cuda", "compiler", "mpi", "fortran") if claims else ():
        if getattr(claims, axis):
            words += [f"--{axis}", getattr(claims, axis)]
    if claims and claims.gpu_archs:
        words += ["--gpu-arch", ",".join(claims.gpu_archs)]
    return words


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_broken_fails_and_fixed_passes(path, tmp_path, hetval, monkeypatch):
    example = runpy.run_path(str(path))
    tools = toolchain(example["TOOLCHAIN"])
    common = tmp_path / "common"
    (common / "out").mkdir(parents=True)
    for name, text in example["FILES"].items():
        (common / name).parent.mkdir(parents=True, exist_ok=True)
        (common / name).write_text(textwrap.dedent(text))
    tools.run("set -e\n" + example.get("BUILD", ""), cwd=common)

    def build_and_check(version):
        folder = tmp_path / version.lower()
        shutil.copytree(common, folder, symlinks=True)
        tools.run("set -e\n" + example[version], cwd=folder)
        monkeypatch.chdir(folder)
        outcome = hetval("check", "out", *options(example))
        if "RUN" in example:
            ran = tools.run(example["RUN"], cwd=folder, check=False)
            assert (ran.returncode == 0) == (version == "FIXED"), ran.stdout
        return outcome

    broken = build_and_check("BROKEN")
    severity = example.get("SEVERITY", "error")
    assert {(item["rule"], item["severity"]) for item in broken.findings()} == {
        (rule_of(path), severity)
    }
    assert broken.status == (1 if severity == "error" else 0)
    text = "\n".join(
        "\n".join((item["subject"], item["message"], *item["evidence"], item["fix"]))
        for item in broken.findings()
    )
    assert [word for word in example["EXPECT"] if word not in text] == [], text

    fixed = build_and_check("FIXED")
    assert fixed.findings() == []
    assert not any(item["required"] for item in fixed.json["unchecked"] if fixed.json["binaries"])


def test_every_package_rule_has_an_example():
    rules = {name for name, rule in all_rules().items() if rule.stage == "package"}
    assert rules - {"unused-waiver"} <= set(map(rule_of, EXAMPLES))
