"""Two runs at once, damaged files, limits, a full disk and a channel that is down."""

import functools
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from hetval.ecosystems.conda import channel as conda_channel
from hetval.ecosystems.conda.artifacts import artifact_for
from hetval.errors import InputError
from tests.support.packages import index_channel, make_package
from tests.support.project import (
    LEAF_C,
    assert_nothing_left,
    checked,
    finish,
    listed,
    reasons,
    statuses,
)

LEAF = "recipes/leaf/recipe.yaml"


@pytest.fixture
def single(project):
    """The project, cut down to one variant of leaf."""
    project.mpis("nompi")
    shutil.rmtree("recipes/stem")
    return project


def in_namespace(*options):
    """The start of a command that runs in a user namespace of its own."""
    command = ["unshare", *options]
    if not shutil.which("unshare") or subprocess.run([*command, "true"]).returncode:
        pytest.skip("needs user namespaces")
    return command


def test_two_runs_on_one_cache_build_once(single, tmp_path):
    single.hold()
    first = single.start(*single.arguments())
    single.wait_for_build()
    same_folder = single.validate()
    assert (same_folder.status, "another run is writing" in same_folder.err) == (2, True)

    second, third = (single.start(*single.arguments("--out", out)) for out in ("second", "third"))
    for process in (second, third):
        assert any("waiting for another run" in line for line in process.stderr)
    third.send_signal(signal.SIGTERM)
    assert finish(third)[0] == 130  # without waiting for the first
    single.release()
    assert [finish(process)[0] for process in (first, second)] == [0, 0]
    assert single.ran() == []
    assert checked(single.folder / "second") == checked(single.folder / "run")
    assert_nothing_left(tmp_path)


def test_publishing_side_by_side_loses_no_package(project, tmp_path):
    code = """
import pathlib, sys
from hetval.ecosystems.conda import artifacts
from hetval.ecosystems.conda import channel
files = [artifacts.artifact_for(path) for path in pathlib.Path(sys.argv[1]).glob("*/*.conda")]
input()
for file in files:
    print(channel.publish([file], pathlib.Path("channel"), dry_run=False).verdict)
"""
    for side in "ab":
        make_package(side, "contested", files={"side": side})
        for number in range(15):
            make_package(side, f"{side}{number}")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    sides = [subprocess.Popen([sys.executable, "-c", code, side], **pipes) for side in "ab"]
    for process in sides:
        print(file=process.stdin, flush=True)
    verdicts = [word for process in sides for word in process.communicate()[0].split()]
    assert sorted(verdicts) == ["fail"] + ["pass"] * 31
    assert len(listed(project.folder / "channel")) == 31


def test_a_package_for_no_platform_is_not_published(project):
    file = make_package("built", "odd", subdir="..")
    with pytest.raises(InputError, match="subdir"):
        conda_channel.publish([artifact_for(file)], project.folder / "channel", dry_run=True)


def test_a_damaged_cache_entry_is_made_again(single, cache):
    assert single.validate().status == 0
    single.ran()

    def rebuilt(pattern, change):
        (file,) = cache.glob(pattern)
        file.write_bytes(change(file.read_bytes()))
        result = single.validate()
        assert (result.status, result.json["binaries"]) == (0, 1)
        assert single.hetval("publish", "run", "--to", "channel", "--dry-run").status == 0
        return bool(single.ran())

    def with_field(**fields):
        return lambda old: json.dumps(json.loads(old) | fields).encode()

    assert not rebuilt("checks/*/record.json", lambda old: old.replace(b'ies": 1', b'ies": "1"'))
    assert not rebuilt("tests/*/record.json", lambda old: old[:20])
    assert not rebuilt("../*/run/packages/*/*.conda", lambda old: old[:-1])
    assert rebuilt("builds/*/*.conda", lambda old: old[:100] + b"x" + old[101:])
    assert rebuilt("builds/*/record.json", with_field(artifacts=[]))


def test_a_damaged_dependency_in_the_cache_is_fetched_again(single, cache):
    for name in ("packages", "repodata"):
        (cache / name).unlink()  # not the shared ones
    subprocess.run(["cc", "-shared", "-fPIC", LEAF_C, "-o", "libdep.so"], check=True)
    make_package(single.upstream, "dep", files={"lib/libdep.so": single.folder / "libdep.so"})
    index_channel(single.upstream)
    link = ["-Wl,--no-as-needed,-rpath,$ORIGIN", "-L.", "-ldep", "-Wl,--as-needed"]
    subprocess.run(["cc", "-shared", "-fPIC", LEAF_C, "-o", "libleaf.so", *link], check=True)
    files = {"lib/libleaf.so": single.folder / "libleaf.so"}
    single.package("leaf", files=files, depends=["dep"])
    handler = functools.partial(SimpleHTTPRequestHandler, directory=single.upstream)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        single.upstream = f"http://127.0.0.1:{server.server_port}"
        assert single.validate("--built", "built").status == 0
        os.truncate(cached := next(cache.glob("packages/*/dep-1.0-0/lib/libdep.so")), 1000)
        shutil.rmtree(cache / "checks")
        assert single.validate("--built", "built").status == 0
        server.shutdown()
    assert cached.read_bytes() == (single.folder / "libdep.so").read_bytes()


@pytest.mark.parametrize("damage", ["cut off", "flipped"])
def test_a_damaged_built_package_never_passes(single, damage):
    file = single.package("leaf", files={"data": os.urandom(4000)})
    data = file.read_bytes()
    file.write_bytes(data[:-200] if damage == "cut off" else data[:999] + b"oops" + data[1003:])
    result = single.validate("--built", "built")
    assert result.status in (2, 3)
    assert f"{file.name} is cut off or corrupt" in result.err + result.out


def test_a_build_whose_source_was_edited_meanwhile_is_not_kept(single):
    edit = f"    - test ! -e HERE/edit || echo >> HERE/{LEAF_C}\n"
    single.edit(
        LEAF, "    - mkdir", edit.replace("HERE", shlex.quote(str(single.folder))) + "    - mkdir"
    )
    original = (single.folder / LEAF_C).read_text()
    single.write({"edit": ""})
    assert (single.validate().status, single.ran()) == (0, ["leaf nompi"])
    os.remove("edit")
    single.write({LEAF_C: original})
    assert (single.validate().status, single.ran()) == (0, ["leaf nompi"])


@pytest.mark.parametrize("step", ["build", "test"])
def test_a_step_that_hangs_meets_its_limit(single, tmp_path, step):
    single.edit(
        LEAF, f"echo {step} leaf", f"echo \"undefined reference to 'x'\"; sleep 300; echo {step}"
    )
    single.write({"recipes/leaf/hetval.yaml": f"limits: {{{step}-minutes: 0.04}}\n"})
    (finding,) = single.validate().findings()
    assert finding["rule"] == f"{step}-failed"
    assert "time limit of 0.04 minutes" in finding["message"]
    assert_nothing_left(tmp_path)


def test_a_channel_that_is_down_gives_incomplete(project):
    project.edit(LEAF, "requirements:\n", "requirements:\n  host: [zlib]\n")
    with socket.socket() as closed:  # bound, so nothing else takes the port, but not listening
        closed.bind(("127.0.0.1", 0))
        project.upstream = f"http://127.0.0.1:{closed.getsockname()[1]}"
        result = project.validate("--select", "mpi=nompi")
    assert (result.status, result.findings()) == (3, [])
    assert set(statuses(result.json).values()) <= {"incomplete", "blocked"}
    assert project.upstream in reasons(result.json)
    assert project.hetval("publish", "run", "--to", "channel").status == 3


def on_a_small_disk(folder, kilobytes, then="true"):
    """A command's start that gives it a small disk at `folder`, and runs `then` after it."""
    folder.mkdir(exist_ok=True)
    script = f'mount -t tmpfs -o size={kilobytes}k none "$0" && "$@"; s=$?; {then}; exit $s'
    return [*in_namespace("--map-root-user", "--mount"), "sh", "-c", script, folder]


def test_a_build_that_fills_the_disk_is_not_the_recipes_fault(single, cache):
    single.edit(
        LEAF, "    - mkdir", "    - head -c 9000000 /dev/zero > big 2> /dev/null\n    - mkdir"
    )
    through = on_a_small_disk(cache / "work", 4000)
    status, report = finish(single.start(*single.arguments(), through=through))
    assert (status, report["findings"]) == (3, [])
    assert "space" in reasons(report)
    assert single.validate().status == 0


def test_a_channel_on_a_full_disk_lists_nothing_by_half(project):
    for name in ("leaf", "stem"):
        project.package(name, files={name: os.urandom(60_000)})
    assert project.validate("--built", "built", "--select", "mpi=nompi").status == 0
    through = on_a_small_disk(project.folder / "small", 100, then="cp -r small channel")
    status, report = finish(project.start("publish", "run", "--to", "small", through=through))
    assert (status, "No space left" in reasons(report)) == (3, True)
    assert listed(project.folder / "channel") == {}
    assert project.hetval("publish", "run", "--to", "channel").status == 0
    assert listed(project.folder / "channel") == checked(project.folder / "run")


def test_a_cache_under_a_path_with_spaces(single, cache, monkeypatch):
    monkeypatch.setenv("HETVAL_CACHE", str(cache.rename(cache.with_name("my cäche"))))
    assert statuses(single.validate().json) == {"leaf-cpu-nompi": "passed"}


def test_an_ordinary_user(single, cache):
    """Permissions bind them, so they can't simply delete a build's read-only folder."""
    through = [] if os.getuid() else in_namespace("--map-user=1000", "--map-group=1000")
    single.edit(
        LEAF,
        "    - mkdir",
        "    - mkdir ../../kept; touch ../../kept/file; chmod 500 ../../kept\n    - mkdir",
    )
    assert finish(single.start(*single.arguments(), through=through))[0] == 0
    assert not [path for path in (cache / "work").iterdir() if path.is_dir()]

    (single.folder / "theirs").mkdir(0o500)
    status, message = finish(single.start("publish", "run", "--to", "theirs", through=through))
    assert (status, "Permission denied" in message) == (2, True)
    assert finish(single.start("publish", "run", "--to", "channel", through=through))[0] == 0
