"""The real recipes, from validate to an install by real conda."""

import shutil
import subprocess
import sys

import pytest

from hetval.cache import cache_dir
from hetval.ecosystems.conda.conda_build import SPECS
from hetval.ecosystems.conda.solver import tool_environment
from tests.support import ROOT
from tests.support.recipes import leaf_and_stem
from tests.support.toolchains import Toolchain

RECIPES = ROOT / "recipes"


def selection(package, cuda, mpi):
    values = {"package": package, "cuda": cuda, "compiler": "gcc", "mpi": mpi}
    return [f"--select={key}={value}" for key, value in values.items()]


@pytest.fixture
def no_earlier_builds(tmp_path, monkeypatch):
    """A cache that has the downloads and nothing else."""
    cache = tmp_path / "cache"
    cache.mkdir()
    for name in ("packages", "repodata", "run-exports", "tools"):
        (cache / name).symlink_to(cache_dir(name))
    monkeypatch.setenv("HETVAL_CACHE", str(cache))


def conda_install(channel, prefix, spec, driver):
    conda = tool_environment("conda-build", SPECS) / "bin/conda"
    command = [conda, "create", "-qy", "-p", prefix, "--override-channels"]
    env = {
        "CONDA_OVERRIDE_CUDA": driver,
        "CONDA_PKGS_DIRS": str(prefix.with_name("pkgs")),
        "CONDA_REGISTER_ENVS": "false",
    }
    installed = Toolchain(prefix)
    installed.run([*command, "-c", channel, "-c", "conda-forge", spec], env=env)
    return installed


def test_build_publish_and_install_hetrun(hetval, tmp_path, no_earlier_builds):
    run, channel = tmp_path / "run", tmp_path / "channel"
    result = hetval("validate", RECIPES, "--out", run, *selection("hetrun", "12.9", "openmpi"))

    assert (result.status, result.findings()) == (0, []), result.out
    (variant,) = result.json["variants"]
    assert (variant["status"], variant["cached"], result.json["binaries"]) == ("passed", False, 2)
    assert hetval("publish", run, "--to", channel).json["partial"]
    installed = conda_install(channel, tmp_path / "env", "hetrun", driver="12.9")
    assert "on 2 ranks" in installed.run("mpiexec -n 2 hetrun-info --self-test").stdout


ALLOW_UNDEFINED = 'export LDFLAGS="${LDFLAGS} -Wl,--allow-shlib-undefined"\n'
FAULTS = {
    "-lcudart": ("12.9", "  target_link_libraries(hetrun PRIVATE CUDA::cudart)\n", ""),
    "-lstdc++": (
        "none",
        "target_link_libraries(hetrun PRIVATE Threads::Threads)\n",
        "target_link_libraries(hetrun PRIVATE Threads::Threads -nostdlib++)\n",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("flag", FAULTS)
def test_a_missing_flag_is_named_and_not_published(hetval, tmp_path, flag):
    cuda, line, instead = FAULTS[flag]
    shutil.copytree(RECIPES / "hetrun", tmp_path / "recipes/hetrun")
    shutil.copy(RECIPES / "conda_build_config.yaml", tmp_path / "recipes")
    for name, old, new in [
        ("src/CMakeLists.txt", line, instead),
        ("build.sh", "options=(", ALLOW_UNDEFINED + "options=("),
    ]:
        file = tmp_path / "recipes/hetrun" / name
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new, 1))
    run = tmp_path / "run"

    result = hetval(
        "validate", tmp_path / "recipes", "--out", run, *selection("hetrun", cuda, "none")
    )

    (variant,) = result.json["variants"]
    assert variant["artifacts"], "the linker was meant to let it through"
    (finding,) = result.findings()
    assert (result.status, flag in finding["fix"]) == (1, True), result.out
    assert hetval("publish", run, "--to", tmp_path / "channel").status == 1
    assert not (tmp_path / "channel").exists()


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(tmp_path, source):
    def run(*command):
        return subprocess.check_output(command, cwd=tmp_path, text=True)

    run(sys.executable, "-m", "venv", "venv")
    if source == "wheel":
        run("venv/bin/pip", "wheel", "--no-deps", RECIPES.parent)
        run("venv/bin/pip", "install", *tmp_path.glob("hetval-*.whl"))
    else:
        run("venv/bin/pip", "install", f"git+{RECIPES.parent.as_uri()}")
    leaf_and_stem(tmp_path / "mine", mpis=["nompi"])
    page = run("venv/bin/hetval", "validate", "mine", "--format", "html")
    assert "stem" in page
    assert len(list(tmp_path.glob("hetval-run/packages/*/*.conda"))) == 2
