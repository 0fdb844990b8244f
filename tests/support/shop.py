import os
import shlex

import pytest

from tests.support import quick
from tests.support.toolchains import toolchain


class Shop:
    """Builds small binaries under `root`, with no RPATH or library that was not asked for."""

    def __init__(self, root):
        self.root = root
        self.tools = toolchain("gnu")

    def _link(self, name, source, flags, language):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.write("../source", source)
        command = (
            f"gcc {_without_own_rpath(self.tools)} -w -fPIC "
            f"-fpermissive -fno-builtin -x {language} ../source -x none -o {shlex.quote(name)} "
            f"-Wl,--no-as-needed,--allow-shlib-undefined {flags}"
        )
        self.tools.run(command, cwd=self.root)
        return path

    def library(self, name, source="int unused;", flags="", language="c"):
        soname = name.rpartition("/")[2]
        soname = f"-Wl,-soname,{shlex.quote(soname)}" if soname.startswith("lib") else ""
        return self._link(name, source, f"-shared {soname} {flags}", language)

    def program(self, name, source="int main() {}", flags="", language="c"):
        return self._link(name, source, flags, language)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def run(self, command, **options):
        return self.tools.run(command, cwd=self.root, **options)


def _without_own_rpath(tools):
    """conda-forge's GCC has a specs file that adds its own folder to the RPATH."""
    if quick.enabled:
        return ""
    path = tools.prefix / "builtin.specs"
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(tools.run("gcc -dumpspecs").stdout)
        partial.replace(path)
    return shlex.quote(f"-specs={path}")


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "out").mkdir()
    return Shop(tmp_path / "out")


@pytest.fixture
def verdicts(hetval, shop):
    """Check a target, by default all that the shop built. Gives (severity, rule, subject)s."""

    def run(target=None, *options):
        run.outcome = hetval("check", target or shop.root, *options)
        assert run.outcome.status != 2, run.outcome.err
        found = run.outcome.findings()
        return sorted((item["severity"], item["rule"], item["subject"]) for item in found)

    return run
