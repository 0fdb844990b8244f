"""What conda-build and rattler-build have in common."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from rattler import RepoDataRecord

from hetval.ecosystems.backend import Step
from hetval.ecosystems.conda.recipes import config_files, read_text
from hetval.errors import InputError
from hetval.groups import group
from hetval.model.recipe import Output, Recipe, Rendering
from hetval.model.report import Finding
from hetval.rules.matrix.variant_config import check_zipped_keys

MOST_COMBINATIONS = 20_000  # of all variant keys, used or not
MOST_VARIANTS = 2_000
RENDER_MINUTES = 20
_PLATFORM_KEYS = ("target_platform", "build_platform")
# conda-forge's job appends these to its own file alone, so they tell no variants apart.
_SET_BY_A_JOB = (
    "CI",
    "CONDA_BUILD_SYSROOT",
    "CMAKE_CROSSCOMPILING_EMULATOR",
    "CROSSCOMPILING_EMULATOR",
)


@dataclass(frozen=True)
class Rendered:
    """A recipe's variants, and the faults in its variant files."""

    renderings: Sequence[Rendering]
    findings: Sequence[Finding] = ()
    varying: Sequence[Sequence[str]] = ()  # keys with several values; zipped ones are one entry


@dataclass(frozen=True)
class Supply:
    """Where a build or test gets its packages."""

    channels: Sequence[str]
    solutions: Sequence[Sequence[RepoDataRecord]]  # every environment that hetval solved for it
    local: Sequence[Path]  # packages built in this run
    pretend: Mapping[str, str]  # the CONDA_OVERRIDE_ variables, for a machine without a GPU
    launcher: Sequence[str] = ()  # the words before the builder's, to emulate another processor


class Builder(Protocol):
    """A tool that renders, builds and tests recipes."""

    version: str

    def render(self, recipe: Recipe, channels: Sequence[str]) -> Rendered:
        """The recipe's variants."""

    def build(self, rendering: Rendering, supply: Supply, step: Step) -> Path:
        """Build without testing. Returns the channel folder that holds the packages."""

    def test_specs(self, package: Path) -> list[list[str]] | None:
        """What each test environment needs besides the package; `None` if it has no tests."""

    def test(self, package: Path, supply: Supply, step: Step) -> None:
        """Run a built package's own tests."""


def null_keys(recipe: Recipe) -> list[Finding]:
    """The faults in `zip_keys` that neither builder names. conda-smithy writes none."""
    texts = {file: read_text(file) for file in config_files(recipe) if not recipe.feedstock}
    found: list[Finding] = []
    for file, text in texts.items():
        others = "\n".join(texts[other] for other in texts if other != file)
        found += check_zipped_keys(str(file), text, re.findall(r"(?m)^([\w.-]+)\s*:", others))
    return found


def group_outputs(recipe: Recipe, name: str, outputs: Sequence[Output]) -> list[Rendering]:
    """Join the outputs that agree on the keys they share into variants, each one build."""
    items = [(output, own_keys(output).items()) for output in outputs]
    renderings = [
        Rendering(recipe, name, _closed([out for out, own in items if own <= keys.items()]), keys)
        for keys in _joined_keys(recipe, outputs)
    ]
    return [rendering for rendering in renderings if rendering.packages]


def _closed(outputs: Sequence[Output]) -> tuple[Output, ...]:
    """Without those that pin another variant's build of one of these outputs.

    One that has no other build stays: rattler-build lists only the first of one file name.
    """
    names = {output.name for output in outputs}
    builds = names | {f"{output.name} {output.build_string}" for output in outputs}
    pinning = ([pin for pin in out.exact if pin.split()[0] in names] for out in outputs)
    kept = [out for out, pins in zip(outputs, pinning, strict=True) if builds.issuperset(pins)]
    replaced = {output.name for output in kept}
    kept = [output for output in outputs if output in kept or output.name not in replaced]
    return tuple(kept) if len(kept) == len(outputs) else _closed(kept)


def _joined_keys(recipe: Recipe, outputs: Sequence[Output]) -> Iterable[dict[str, str]]:
    by_name = group(outputs, lambda output: (output.name, output.packaged))
    joined: list[dict[str, str]] = []
    for same in sorted(by_name.values(), key=len, reverse=True):
        choices = list(map(own_keys, same))
        pairs = [(a, b) for a in joined for b in choices if _agree(a, b)]
        paired = {id(keys) for pair in pairs for keys in pair}
        joined = [a | b for a, b in pairs] + [k for k in joined + choices if id(k) not in paired]
        if len(joined) > MOST_VARIANTS:
            raise InputError(f"{recipe.file} has more than the limit of {MOST_VARIANTS} variants")
    return {frozenset(keys.items()): keys for keys in joined}.values()


def whole_file(recipe: Recipe, name: str, outputs: Sequence[Output], file: Path) -> Rendering:
    """A feedstock's variant. A key that its file gives several values has them all, joined."""
    outputs = [
        replace(output, keys={k: v for k, v in output.keys.items() if k not in _SET_BY_A_JOB})
        for output in outputs
    ]
    values: dict[str, set[str]] = defaultdict(set)
    for output in outputs:
        for key, value in own_keys(output).items():
            values[key].add(value)
    keys = {key: ",".join(sorted(found)) for key, found in values.items()}
    return Rendering(recipe, name, tuple(outputs), keys, file)


def own_keys(output: Output) -> dict[str, str]:
    """The keys that an output uses, less the platform's."""
    return {key: value for key, value in output.keys.items() if key not in _PLATFORM_KEYS}


def _agree(first: Mapping[str, str], second: Mapping[str, str]) -> bool:
    return all(first.get(key, value) == value for key, value in second.items())
