"""Hold a variant's package files against its recipe, before they are installed."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from hetval.ecosystems.conda import freshness
from hetval.ecosystems.conda.package import read_info, read_json
from hetval.ecosystems.conda.prebuilt import unhashed
from hetval.model.recipe import Output, Rendering
from hetval.model.report import Finding, Unchecked
from hetval.model.variant import Artifact
from hetval.rules.build.empty_package import check_empty
from hetval.rules.build.stale_artifact import stale


def empty_packages(artifacts: Sequence[Artifact], rendering: Rendering) -> Iterator[Finding]:
    """Those that should hold files, and don't."""
    for artifact in artifacts:
        file = Path(artifact.path)
        listed = read_json(file, "paths.json").get("paths")
        if not (listed or read_info(file, "files").get("files", b"").strip()):  # the older list
            yield from check_empty(_output(artifact, rendering), str(rendering.recipe.file))


def stale_packages(
    artifacts: Sequence[Artifact], rendering: Rendering, outside: Sequence[Path]
) -> Iterator[Finding | Unchecked]:
    """Those that were built from an older recipe, or from older inputs `outside` its folder."""
    recipe, siblings = rendering.recipe.file, [output.name for output in rendering.packages]
    for artifact in artifacts:
        file, output = Path(artifact.path), _output(artifact, rendering)
        if shipped := freshness.shipped_recipe(file, rendering):
            found = list(freshness.changed_files(shipped, recipe))
        else:
            found = list(freshness.changed_requirements(file, output, siblings))
            why = "the package has no copy of it, so only its requirements were compared"
            yield Unchecked(artifact.package, f"its age against {os.path.basename(recipe)}", why)
        if found := [*found, *freshness.newer_sources(file, outside)]:
            yield stale(artifact.package, file.name, found, str(recipe))


def _output(artifact: Artifact, rendering: Rendering) -> Output:
    """Of one output's builds for several Pythons, that with its build string."""
    same = [output for output in rendering.packages if output.name == artifact.package]
    return max(same, key=lambda o: unhashed(o.build_string) == unhashed(artifact.build))
