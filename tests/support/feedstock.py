"""A feedstock of one small package, and the packages that its jobs would have built."""

from pathlib import Path

import pytest

from tests.support.packages import index_channel, make_package
from tests.support.recipes import write

RECIPES = {
    "recipe.yaml": """
        package: {name: tiny, version: "1.0"}
        build:
          string: ${{ mpi }}_0
        """,
    "meta.yaml": """
        package: {name: tiny, version: "1.0"}
        build:
          string: {{ mpi }}_0
        """,
}
PLATFORMS = ("linux-64", "linux-aarch64", "osx-arm64", "win-64")


def config_name(platform, mpi):
    return f"{platform.replace('-', '_')}_mpi{mpi}"


class Feedstock:
    """It is the working folder. Each platform has a job without MPI, and linux-64 one with."""

    def __init__(self, folder, hetval, file="recipe.yaml"):
        self.folder, self.hetval, self.recipe = folder, hetval, folder / "recipe" / file
        write(folder, {f"recipe/{file}": RECIPES[file], ".gitignore": "/build_artifacts\n"})
        for platform in PLATFORMS:
            self.config(platform)
        self.config("linux-64", "mpich")
        self.upstream = index_channel(folder.parent / "upstream")

    def config(self, platform, mpi="nompi", more=""):
        text = f"mpi:\n- {mpi}\ntarget_platform:\n- {platform}\n{more}"
        write(self.folder, {f".ci_support/{config_name(platform, mpi)}.yaml": text})

    def append(self, text):
        self.recipe.write_text(self.recipe.read_text() + text)

    def build(self, platform="linux-64", mpi="nompi", files=None, **fields):
        files = files or {"share/tiny.txt": platform + mpi}
        folder = self.folder / "build_artifacts"
        return make_package(folder, "tiny", "1.0", f"{mpi}_0", files, subdir=platform, **fields)

    def matrix(self, *words):
        return self.hetval("matrix", ".", "-c", self.upstream, *words)

    def validate(self, *words, out="run"):
        built = ("--built", "build_artifacts", "--out", Path("..", out))
        return self.hetval("validate", ".", "-c", self.upstream, *built, *words)

    def job(self, platform="linux-64", mpi="nompi", *words):
        name = config_name(platform, mpi)
        return self.validate("--select", f"config={name}", *words, out=name)


@pytest.fixture
def feedstock(request, tmp_path, cache, hetval, monkeypatch):
    (folder := tmp_path / "tiny-feedstock").mkdir()
    monkeypatch.chdir(folder)
    return Feedstock(folder, hetval, getattr(request, "param", "recipe.yaml"))


def gaps(result):
    """What was not checked, as {subject: what}."""
    return {item["subject"]: item["what"] for item in result.json["unchecked"]}
