"""An ecosystem is one folder: it can be added alone, and nothing outside it asks for its name."""

import ast

import pytest

from hetval import ecosystems
from tests.support import ROOT
from tests.support.recipes import write

ZIPS = """
from contextlib import contextmanager
from pathlib import Path
from hetval.ecosystems.base import Ecosystem
from hetval.model.packager import Packager
from hetval.model.target import Target

class Terms(Packager):
    name = title = "zips"
    phrases = {"find-library": "Zip $library with it."}

class Zips(Ecosystem):
    packager = Terms()

    def claims(self, text):
        return text.startswith("zip:")

    @contextmanager
    def install(self, text, channels, platform, partial):
        file = Path(text[4:]).resolve()
        yield Target(text, self.packager, file.parent, (file,))

ECOSYSTEM = Zips()
"""


def test_a_new_folder_names_targets_and_words_fixes(shop, verdicts, tmp_path, monkeypatch, request):
    write(tmp_path, {"more/zips/__init__.py": ZIPS})
    monkeypatch.setattr(ecosystems, "__path__", [*ecosystems.__path__, str(tmp_path / "more")])
    ecosystems.names.cache_clear()
    request.addfinalizer(ecosystems.names.cache_clear)
    shop.library("../libgone.so")
    shop.library("libx.so", flags="../libgone.so")
    monkeypatch.chdir(shop.root)
    assert verdicts("zip:libx.so") == [("error", "missing-library", "libx.so")]
    assert verdicts.outcome.findings()[0]["fix"] == "Zip libgone.so with it."


@pytest.mark.parametrize("name", ecosystems.names())
def test_only_its_folder_knows_it(name):
    def knows(node):
        if isinstance(node, ast.ImportFrom):
            return node.module.startswith(f"hetval.ecosystems.{name}")
        compared = ast.walk(node) if isinstance(node, ast.Compare) else ()
        return any(isinstance(part, ast.Constant) and part.value == name for part in compared)

    source = ROOT / "validator/hetval"
    files = set(source.rglob("*.py")) - set(source.glob("ecosystems/*/*.py"))
    files = [file for file in files if name in file.read_text()]
    assert [f for f in files if any(map(knows, ast.walk(ast.parse(f.read_text()))))] == []
