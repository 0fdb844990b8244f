"""`hetval rules` and `hetval cache`."""

import os
import subprocess
import sys

import pytest

from hetval.rules.catalog import all_rules
from tests.support import ROOT


def test_the_manuals_page_of_rules_is_current(hetval):
    page = ROOT / "docs/rules.md"
    assert page.read_text() == hetval("rules", format="markdown").out, (
        "run: hetval rules --format markdown > docs/rules.md"
    )


def test_every_rule_is_listed(hetval):
    assert [rule["name"] for rule in hetval("rules").json["rules"]] == list(all_rules())
    lines = hetval("rules", format="text").out.splitlines()
    assert {line.split()[0] for line in lines if line.startswith(" ")} == set(all_rules())


def test_one_rule_is_explained(hetval):
    words = " ".join(hetval("rules", "Unused_Waiver", format="text").out.split())
    assert all_rules()["unused-waiver"].explanation in words


def test_a_mistyped_rule_gets_a_suggestion(hetval):
    outcome = hetval("rules", "missing-runtme")
    assert (outcome.status, outcome.out) == (2, "")
    assert "did you mean 'missing-runtime'?" in outcome.err


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "my caché"
    monkeypatch.setenv("HETVAL_CACHE", str(root))
    return root


def use_cache(*names):
    """Another process that fills these folders and then waits for its input to close."""
    code = """if True:
        import sys
        from hetval.cache import cache_dir
        for name in sys.argv[1:]:
            (cache_dir(name, "inner") / "file").write_bytes(bytes(1000))
        print(flush=True)
        sys.stdin.read()"""
    command = [sys.executable, "-c", code, *names]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_sizes_count_a_hard_link_once(hetval, root):
    use_cache("packages", "tools").communicate()
    os.link(root / "packages/inner/file", root / "tools/link")
    assert hetval("cache").json["cache"]["bytes"] == {"packages": 1000, "tools": 1000}
    assert hetval("cache", format="text").out.endswith(f"2.0 kB in {root}\n")


def test_clear_removes_only_what_hetval_made(hetval, root):
    theirs = [root / "thesis/draft.txt", root / "tools/theirs.sh"]
    for file in theirs:
        file.parent.mkdir(parents=True)
        file.write_text("precious")
    use_cache("packages", "tools").communicate()
    (root / "packages/link").symlink_to(root / "thesis")
    (root / "packages/inner").chmod(0o500)
    assert hetval("cache", "--clear").status == 0
    assert not (root / "packages").exists()
    assert [file.read_text() for file in theirs] == ["precious"] * 2

    (root / "packages").mkdir()  # now the user's own
    assert hetval("cache", "--clear").status == 0
    assert (root / "packages").is_dir()


def test_clear_leaves_a_cache_that_is_in_use(hetval, root):
    with use_cache("packages"):
        outcome = hetval("cache", "--clear")
    assert outcome.status == 3
    assert "a run is using" in outcome.json["unchecked"][0]["why"]
    assert (root / "packages/inner/file").exists()


def test_looking_creates_no_cache(hetval, root):
    assert hetval("cache", "--clear").json["cache"]["bytes"] == {}
    assert not root.exists()
