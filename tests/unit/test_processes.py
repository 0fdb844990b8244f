"""Supervised commands, and the digest that decides whether sources have changed."""

import pytest

from hetval.errors import ToolError
from hetval.files import RUN_MARKER, tree_digest
from hetval.processes import TimeLimitError, run_logged
from tests.support.project import assert_nothing_left
from tests.support.recipes import write


@pytest.mark.parametrize(
    ("script", "message"),
    [("exit 7", "status 7"), ("kill -SEGV $$", "status 139"), ("kill 0", "status 143")],
)
def test_nothing_outlives_a_command(tmp_path, script, message):
    command = ["sh", "-c", f"ulimit -c 0; (setsid sh -c 'sleep 300 & wait' &); {script}"]
    with pytest.raises(ToolError, match=message):
        run_logged(command, tmp_path / "log", minutes=1, cwd=tmp_path)
    assert_nothing_left(tmp_path)


def test_a_command_that_ignores_signals_meets_its_limit(tmp_path):
    with pytest.raises(TimeLimitError):
        command = ["sh", "-c", "trap '' TERM INT; setsid sleep 300"]
        run_logged(command, tmp_path / "log", minutes=0.01, cwd=tmp_path)
    assert_nothing_left(tmp_path)


def test_a_script_can_wait_for_its_daemon_to_go(tmp_path):
    script = (
        "pid=$(sleep 0.2 > /dev/null & echo $!); while kill -0 $pid; do sleep 0.1; done; echo gone"
    )
    run_logged(["sh", "-c", script], tmp_path / "log", minutes=0.5)
    assert (tmp_path / "log").read_text().endswith("gone\n")


def test_the_digest_follows_sources_and_nothing_else(tmp_path):
    write(tmp_path, {"a/x.c": "1", "b/x.c": "2", "use/main.c": ""})
    (link := tmp_path / "use/current").symlink_to("../a")
    first = tree_digest(tmp_path)
    write(tmp_path, {f"out/{RUN_MARKER}": "", "cache/.hetval-made/work": "", ".git/HEAD": ""})
    assert tree_digest(tmp_path) == first
    link.unlink()
    link.symlink_to("../b")
    second = tree_digest(tmp_path)
    (tmp_path / "a/x.c").chmod(0o755)
    assert len({first, second, tree_digest(tmp_path)}) == 3
