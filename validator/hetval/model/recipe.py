"""A conda recipe as its builder rendered it, before anything is solved."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Recipe:
    """A recipe file and the files that define its variants."""

    file: Path  # meta.yaml or recipe.yaml
    configs: tuple[Path, ...]  # from outside the recipe's folder, or a feedstock's .ci_support
    feedstock: bool = False  # each of `configs` is then one variant
    platform: str = ""  # that it is rendered for
    build_platform: str = ""  # where its compilers run

    @property
    def folder(self) -> Path:
        """The recipe's own folder."""
        return self.file.parent


@dataclass(frozen=True)
class Output:
    """One package of a recipe, for one value of each key that it uses."""

    name: str
    version: str
    build_string: str  # the hash in it may differ from the built file's
    build_number: int
    keys: Mapping[str, str]
    config: Mapping[str, Any]  # the whole variant, as the builder takes it back
    build: tuple[str, ...]
    host: tuple[str, ...]
    run: tuple[str, ...]
    run_constraints: tuple[str, ...]
    run_exports: Mapping[str, tuple[str, ...]]
    ignored_exports: tuple[str, ...]  # by the exported name
    ignored_exporters: tuple[str, ...]
    noarch: bool
    script: str  # what the recipe file itself holds of the build script
    script_env: Mapping[str, str]
    sources: tuple[Mapping[str, Any], ...]
    test: tuple[str, ...] = ()  # what its tests require
    downstreams: tuple[Any, ...] = ()  # other packages whose tests the recipe asks for
    packaged: bool = True  # a multi-output recipe's top level is built, but gives no package
    exact: tuple[str, ...] = ()  # the outputs that it pins exactly, as `NAME` or `NAME BUILD`
    installs: bool = False  # it has a script or `files:`, unlike a metapackage
    document: Mapping[str, Any] = field(default_factory=dict)  # the rest, the same in any checkout
    staging: bool = False  # a build that recipe.yaml's outputs inherit


@dataclass(frozen=True)
class Rendering:
    """One variant of one recipe: a single call of the builder."""

    recipe: Recipe
    name: str
    outputs: tuple[Output, ...]
    keys: Mapping[str, str]
    config_file: Path | None = None  # a feedstock's own file for this variant

    @property
    def packages(self) -> tuple[Output, ...]:
        """The outputs that become files."""
        return tuple(output for output in self.outputs if output.packaged)
