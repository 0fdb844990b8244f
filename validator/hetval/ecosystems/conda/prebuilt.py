"""Packages that were built elsewhere: finding them in a folder, and matching them to variants."""

import functools
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from hetval.ecosystems.backend import Step
from hetval.ecosystems.conda.artifacts import artifact_for
from hetval.ecosystems.conda.builder import own_keys
from hetval.ecosystems.conda.folders import packages_under
from hetval.ecosystems.conda.package import read_json
from hetval.errors import InputError, UnavailableError
from hetval.model.recipe import Output, Rendering
from hetval.model.report import Unchecked
from hetval.model.variant import Artifact


def unhashed(build: str) -> str:
    """A build string without its hash, which only the build itself settles."""
    return re.sub("h[0-9a-f]{7}", "", build)


class Prebuilt:
    """A folder of packages, at any depth."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._files = folder, packages_under(folder)[0]
        if not self._files:
            raise InputError(f"{folder} holds no .conda or .tar.bz2 package")
        self._artifact = functools.cache(artifact_for)
        self._info = functools.cache(read_json)
        for file in self._files:
            self._info(file, "index.json")  # a damaged one is bad input, whatever is selected

    def of(self, rendering: Rendering) -> list[Artifact]:
        """The variant's packages: those whose name, version, build string and keys fit."""
        files = {self._only(output, rendering): None for output in rendering.packages}
        return list(map(self._artifact, files))

    def copies(self, rendering: Rendering, step: Step) -> list[Artifact]:
        """The variant's packages, copied as if they had just been built."""
        found = self.of(rendering)
        step.log.write_text("".join(f"Built elsewhere: {Path(a.path).name}\n" for a in found))
        return [replace(one, path=shutil.copy(one.path, str(step.work))) for one in found]

    def strays(self, renderings: Iterable[Rendering]) -> Iterator[Unchecked]:
        """The packages that are none of these variants', and that an upload would take too."""
        outputs = [(output, r.recipe.platform) for r in renderings for output in r.packages]
        for file in self._files:
            if not any(self._fits(file, *output) for output in outputs):
                why = "it is no package of a variant that was looked at"
                yield Unchecked(os.path.relpath(file), "everything", why)

    def _only(self, output: Output, rendering: Rendering) -> Path:
        fits = [file for file in self._files if self._fits(file, output, rendering.recipe.platform)]
        choices = [file for file in fits if self._build(file) == output.build_string] or fits
        # Of a .conda and a .tar.bz2, the first is what clients take.
        choices = [file for file in choices if file.suffix == ".conda"] or choices
        # Each job that shares an output builds its own copy, under the same name.
        shared = output.noarch or own_keys(output) != rendering.keys
        if len({self._build(f) if shared else self._artifact(f).sha256 for f in choices}) == 1:
            return choices[0]
        near = choices or [f for f in self._files if f.name.rsplit("-", 2)[0] == output.name]
        names = ", ".join(str(file.relative_to(self._folder)) for file in near[:4])
        raise UnavailableError(
            f"{self._folder} has {'several packages' if choices else 'no package'} of "
            f"{output.name} for this variant, which gives {output.version} {output.build_string}"
            + (f"; it has {names}" if choices else f"; older or other: {names}" if near else "")
        )

    def _build(self, file: Path) -> str:
        return str(self._info(file, "index.json").get("build"))

    def _fits(self, file: Path, output: Output, platform: str) -> bool:
        index = self._info(file, "index.json")
        return (
            (index.get("name"), str(index.get("version"))) == (output.name, output.version)
            and index.get("subdir") in (platform, "noarch")
            and unhashed(self._build(file)) == unhashed(output.build_string)
            and all(
                str(self._info(file, "hash_input.json").get(key, value)) == value
                for key, value in own_keys(output).items()
            )
        )
