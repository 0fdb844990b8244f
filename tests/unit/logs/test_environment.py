"""`explain` looks in the environment. Each log is what the real loader said there."""

import json
import sys

import pytest

from tests.support.logs import Build, words

SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
SOURCES = {
    "old.c": "int ncclGetVersion(void) { return 1; }\n",
    "new.c": "int ncclGetVersion(void) { return 2; } int ncclCommRegister(void) { return 0; }\n",
    "user.c": "int ncclCommRegister(void); int main(void) { return ncclCommRegister(); }\n",
}
LIBRARY = "gcc -shared -fPIC -Wl,-soname,libnccl.so.2"


def conda_record(env, name, version, file, depends=()):
    record = {"name": name, "version": version, "build": "0", "build_number": 0}
    record |= {"subdir": "linux-64", "files": [file], "depends": list(depends)}
    (env / "conda-meta").mkdir(exist_ok=True)
    (env / f"conda-meta/{name}-{version}-0.json").write_text(json.dumps(record))


def wheel_record(env, name, version, file, depends=()):
    (env / "pyvenv.cfg").write_text(f"version = {sys.version.split()[0]}\n")
    (info := env / SITE / f"{name.replace('-', '_')}-{version}.dist-info").mkdir()
    needs = "".join(f"Requires-Dist: {spec}\n" for spec in depends)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{needs}")
    (info / "RECORD").write_text(f"{file.removeprefix(SITE + '/')},,\n")


def broken(tmp_path, kind, flags=""):
    """An environment whose program was linked against a newer NCCL than it holds, and the log."""
    env, folder = tmp_path / "env", "lib" if kind == "conda" else f"{SITE}/tidal"
    (env / folder).mkdir(parents=True)
    build = Build(tmp_path, "gnu", SOURCES)
    library, program = f"{folder}/libnccl.so.2", f"{folder}/tidal"
    build.run(f"{LIBRARY} new.c -o env/{library}")
    build.run(f"gcc user.c env/{library} -Wl,-rpath,'$ORIGIN' {flags} -o env/{program}")
    record, name = (conda_record, "nccl") if kind == "conda" else (wheel_record, "nvidia-nccl-cu12")
    record(env, name, "2.18.1", library)
    record(env, "tidal", "1.0", program, [f"{name} >=2.19"])
    return env, build, build.log(f"{LIBRARY} old.c -o env/{library} && {env}/{program}")


@pytest.mark.parametrize(
    ("kind", "command"),
    [("conda", "conda install 'nccl>=2.19'"), ("wheel", "pip install 'nvidia-nccl-cu12>=2.19'")],
)
def test_the_library_its_package_the_requirement_and_the_command(hetval, tmp_path, kind, command):
    env, _, log = broken(tmp_path, kind)
    (elsewhere := tmp_path / "moved.log").write_text(log.read_text().replace(str(env), "/gone"))
    for arguments in ([log], [elsewhere, "--env", env]):
        outcome = hetval("explain", *arguments)
        (finding,) = [f for f in outcome.findings() if f["severity"] == "error"]
        assert (outcome.status, finding["stage"], finding["line"]) == (1, "load", 1)
        for word in ("libnccl.so.2 from", "2.18.1 is loaded", "tidal 1.0 requires", command):
            assert word in words(finding)
    assert "2.18.1" not in hetval("explain", elsewhere).out


def test_a_copy_on_the_library_path(hetval, tmp_path, monkeypatch):
    env, build, log = broken(tmp_path, "conda", "-Wl,--enable-new-dtags")
    build.run(
        f"mkdir site && mv env/lib/libnccl.so.2 site && {LIBRARY} new.c -o env/lib/libnccl.so.2"
    )
    assert "doesn't show the log's failure now" in " ".join(hetval("explain", log).json["summary"])
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path / "site"))
    (finding,) = hetval("explain", log, "--env", env).findings("undefined-symbol")
    assert f"Take {tmp_path}/site off LD_LIBRARY_PATH" in finding["fix"]


def test_the_environment_is_held_against_a_machine(hetval, tmp_path):
    env, _, _ = broken(tmp_path, "conda")
    (log := tmp_path / "job.log").write_text("Segmentation fault\n")
    assert hetval("explain", log, "--env", env, "--on", "glibc=2.17").findings("version-floor")
    outcome = hetval("explain", log, "--on", "glibc=2.17")
    assert (outcome.status, "--env" in outcome.json["unchecked"][-1]["why"]) == (3, True)


def test_an_environment_that_is_not_there(hetval, tmp_path):
    (log := tmp_path / "job.log").write_text("done\n")
    outcome = hetval("explain", log, "--env", tmp_path / "absent")
    assert (outcome.status, "--env" in outcome.err) == (2, True)
