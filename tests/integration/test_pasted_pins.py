"""The advice of `hetval pin`, pasted into a recipe that conda-build or rattler-build builds."""

import subprocess
import textwrap

import pytest

from hetval.ecosystems.conda import conda_build, package
from hetval.ecosystems.conda.solver import tool_environment
from tests.support.packages import entry, index_channel, make_package
from tests.support.recipes import write

META_YAML = """
package: {name: mesh, version: "1.1.0"}
build:
  string: {{ mpi }}_0
SECTION
"""
META_SECTION = """run_exports:
  strong:
    - {{ pin_subpackage("mesh", max_pin="x") }} {{ mpi }}_*
    - {{ mpi }} >=4  # [mpi != "nompi"]
  weak_constrains:
    - old-mesh <0
"""
RECIPE_YAML = """
package: {name: mesh, version: "1.1.0"}
build:
  string: ${{ mpi }}_0
requirements:
SECTION
"""
RECIPE_SECTION = """run_exports:
  strong:
    - mesh >=1.1.0,<2 ${{ mpi }}_*
    - if: mpi != "nompi"
      then: ${{ mpi }} >=4
  weak_constraints:
    - old-mesh <0
"""
KINDS = {
    "meta.yaml": (META_YAML, META_SECTION, "meta.yaml.template"),
    "recipe.yaml": (RECIPE_YAML, RECIPE_SECTION, "recipe.yaml"),
}


@pytest.fixture
def builders():
    return {
        "meta.yaml": [
            tool_environment("conda-build", conda_build.SPECS) / "bin/conda-build",
            *("--no-test", "--no-anaconda-upload", "--override-channels", "--croot", "out", "."),
        ],
        "recipe.yaml": [
            tool_environment("rattler-build", ["rattler-build"]) / "bin/rattler-build",
            *("build", "--test", "skip", "--output-dir", "out", "-m", "conda_build_config.yaml"),
        ],
    }


@pytest.mark.parametrize("shipped", [True, False], ids=["own-words", "from-exports"])
@pytest.mark.parametrize("kind", KINDS)
def test_the_advice_builds_with_all_that_was_exported(
    hetval, builders, own_cache, mesh_files, tmp_path, kind, shipped
):
    outline, section, kept_as = KINDS[kind]
    text = outline.replace("SECTION", textwrap.indent(section, "  ") * shipped)
    for version, edition in (("1.0.0", "first"), ("1.1.0", "broken")):
        exports = {"strong": [f"mesh >={version},<2 nompi_*"], "weak_constrains": ["old-mesh <0"]}
        make_package(
            *(tmp_path / "channel", "mesh", version, "nompi_0", mesh_files(edition)),
            info={"run_exports.json": exports},
            more=[entry(f"info/recipe/{kept_as}", text)],
            suffix=".tar.bz2",
        )
    channel = index_channel(tmp_path / "channel")
    printed = hetval("pin", "mesh", "-c", channel, format="text").out.partition(f"In {kind}, ")[2]
    pasted = "\n".join(line for line in printed.splitlines() if line.startswith("  "))

    # The recipe's own words serve a variant that `pin` never saw.
    mpi = "mpich" if shipped else "nompi"
    files = {kind: outline.replace("SECTION", pasted), "conda_build_config.yaml": f"mpi:\n- {mpi}"}
    folder = write(tmp_path / "recipe", files)
    command = [*builders[kind], "-c", channel]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert built.returncode == 0, built.stdout + built.stderr
    (file,) = folder.glob("out/linux-*/mesh-*")
    assert package.run_exports(file) == {
        "strong": (f"mesh >=1.1.0,<1.2.0a0 {mpi}_*", *["mpich >=4"] * shipped),
        "weak_constrains": ("old-mesh <0",),
    }
