import json
import os
import shutil
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from hetval.cli.main import main

settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_PLUGINS = (
    "quick",
    "packages",
    "mesh",
    "project",
    "shop",
    "feedstock",
    "server",
    "spack_site",
    "wheels",
)
pytest_plugins = [f"tests.support.{name}" for name in _PLUGINS]


def pytest_addoption(parser):
    parser.addoption("--slow", action="store_true", help="also run the tests marked slow")


def pytest_configure(config):
    from tests.support.toolchains import toolchain  # after pytest has loaded its plugins

    if cache := os.environ.get("HETVAL_CACHE"):  # tests change the working folder
        os.environ["HETVAL_CACHE"] = os.path.abspath(cache)
    # Some tests call `cc` and binutils by name, which a machine need not have.
    if config.getoption("--quick"):
        if missing := [name for name in ("cc", "gcc", "g++") if not shutil.which(name)]:
            raise pytest.UsageError(f"--quick needs {', '.join(missing)} on PATH")
    elif not shutil.which("cc"):
        os.environ["PATH"] += f"{os.pathsep}{toolchain('gnu').prefix}/bin"


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--slow"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="slow: run with --slow"))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def findings(self, rule=None):
        return [item for item in self.json["findings"] if rule in (None, item["rule"])]


@pytest.fixture
def hetval(capfd):
    """Run the command line in this process. The format is JSON unless another is given."""

    def run(*words, format="json"):
        capfd.readouterr()
        try:
            status = main([*map(str, words), "--format", format])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capfd.readouterr())

    return run
