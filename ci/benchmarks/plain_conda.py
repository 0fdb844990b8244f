"""conda and conda-build as a packager runs them without hetval."""

from pathlib import Path

from ci.benchmarks.measure import RECIPES, Cost, measure
from hetval.cache import cache_dir
from hetval.ecosystems.conda.conda_build import SPECS
from hetval.ecosystems.conda.solver import tool_environment


def conda(command: str, *arguments: str | Path, scratch: Path) -> Cost:
    """Run `conda render` or `conda build` on hetrun's recipe, with a package cache that is kept."""
    tools = tool_environment("conda-build", SPECS) / "bin"
    pins = ("--exclusive-config-file", RECIPES / "conda_build_config.yaml")
    env = {
        "CONDA_PKGS_DIRS": str(cache_dir("benchmarks", "pkgs")),
        "CONDA_BLD_PATH": str(scratch),
        "CONDA_OVERRIDE_CUDA": "13.0",
        "CONDA_REGISTER_ENVS": "false",
        "PATH": f"{tools}:/usr/bin:/bin",
    }
    channels = ("--override-channels", "--channel", "conda-forge")
    return measure(
        [tools / "conda", command, RECIPES / "hetrun", *pins, *channels, *arguments], env
    )


def warm(command: str, *arguments: str | Path, scratch: Path) -> None:
    """Run a command once, untimed, unless an earlier benchmark has downloaded what it needs."""
    done = cache_dir("benchmarks") / f"warm-{command}"
    if not done.exists():
        conda(command, *arguments, scratch=scratch)
        done.touch()
