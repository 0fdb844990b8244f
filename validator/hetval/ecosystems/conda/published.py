"""A channel's builds of a package, and which of them are the same variant."""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from pathlib import Path

import rattler
from rattler import RepoDataRecord

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda import package
from hetval.ecosystems.conda.axes import (
    COMPILER_KEYS,
    CUDA_KEYS,
    MPI_KEYS,
    axis_values,
    first_value,
)
from hetval.ecosystems.conda.info import info_of
from hetval.ecosystems.conda.packager import META_YAML, RECIPE_YAML
from hetval.ecosystems.conda.repin import RecipeText, advise
from hetval.ecosystems.conda.run_exports import KINDS, exports_of
from hetval.ecosystems.conda.solver import channel_url, local_file, match_spec
from hetval.errors import UnavailableError
from hetval.files import file_url_path
from hetval.groups import distinct
from hetval.model.packager import Packager
from hetval.model.release import Advice, Release
from hetval.model.report import Part
from hetval.model.variant import AXES, labels_of

# What changes from one build of a variant to the next: its hash, a commit and the build number.
_CHANGING = re.compile(r"[gh]?[0-9a-f]{7,}(?=_|$)|(?:^|_)\d+$")
_MOST_ALIKE = 12
OFFSET = 100  # a recipe ranks its variants by adding multiples of this to the build number
# Where a package keeps its recipe. conda-build has the first for a recipe of several outputs.
_RECIPES = {
    "recipe/parent/meta.yaml": "meta.yaml",
    "recipe/meta.yaml.template": "meta.yaml",
    "recipe/recipe.yaml": "recipe.yaml",
}


@dataclass(frozen=True, eq=False)
class Build:
    """One package file, published or just built."""

    record: RepoDataRecord

    @property
    def name(self) -> str:
        """The package's name."""
        return self.record.name.normalized

    @property
    def spec(self) -> str:
        """The spec that selects this build and no other."""
        return f"{self.name} =={self.record.version} {self.record.build}"

    @property
    def identity(self) -> str:
        """What stands for its bytes in a cache."""
        return (self.record.sha256 or self.record.md5 or self.record.url.encode()).hex()

    @property
    def release(self) -> tuple[rattler.Version, int]:
        """What the builds of one run of a recipe share: the version, and the number less offset."""
        return self.record.version, self.record.build_number % OFFSET

    @cached_property
    def label(self) -> frozenset[str]:
        """The words of its build string that name the variant, such as `cuda129` and `py312`."""
        return frozenset(_CHANGING.sub("", str(self.record.build)).split("_")) - {""}

    @cached_property
    def keys(self) -> dict[str, str]:
        """The variant keys that it was built with."""
        return {key: str(value) for key, value in _hash_input(self.record).items()}

    @cached_property
    def axes(self) -> tuple[str, str, str]:
        """Its CUDA, compiler and MPI."""
        names = (CUDA_KEYS, COMPILER_KEYS, MPI_KEYS)
        return axis_values(*(first_value(self.keys, keys) for keys in names))

    @property
    def named_axes(self) -> dict[str, str]:
        """The same by name."""
        return dict(zip(AXES[1:], self.axes, strict=True))

    @cached_property
    def named_keys(self) -> dict[str, str]:
        """Its keys, and its Python, which conda-build keeps only in the build string."""
        python = re.search(r"(?:^|_|\d)py(\d)(\d+)", str(self.record.build))
        return ({"python": f"{python[1]}.{python[2]}"} if python else {}) | self.keys

    @cached_property
    def python(self) -> str:
        """The one Python that it is for, such as `3.13t`; empty if it is for none or for many."""
        depends = {spec_name(spec): spec for spec in self.record.depends}
        if self.record.subdir == "noarch" or "_python_abi3_support" in depends:
            return ""
        return python_named(depends.get("python_abi") or self.named_keys.get("python", ""))

    @property
    def labels(self) -> tuple[str, ...]:
        """What a waiver may call it."""
        keys = self.named_keys | self.named_axes | {"package": self.name}
        return str(self.record.build), *self.label, *labels_of(keys)

    @property
    def packager(self) -> Packager:
        """A package on this machine is likely the user's own, so fixes follow its recipe."""
        return (
            RECIPE_YAML
            if local_file(self.record) and info_of(self.record, "recipe/recipe.yaml")
            else META_YAML
        )

    @cached_property
    def recipe(self) -> RecipeText:
        """The recipe that it ships, before rendering; an empty meta.yaml if there is none."""
        texts = info_of(self.record, *_RECIPES)
        shipped = (RecipeText(name, texts.get(path, "")) for path, name in _RECIPES.items())
        return next((recipe for recipe in shipped if recipe.text), RecipeText("meta.yaml", ""))


class Version:
    """The builds of one version of a package."""

    def __init__(self, builds: Iterable[Build]):
        self.builds = sorted(builds, key=lambda build: (build.record.build_number, build.record))
        self.number = str(self.builds[0].record.version)

    def latest_like(self, new: Build) -> Build | None:
        """Its last build of the same variant as `new`."""
        return next((old for old in reversed(self.builds) if self.continues(old, new)), None)

    def nearest_to(self, new: Build) -> Build | None:
        """Its last build with the same compiler, MPI and CUDA major, and the likest keys."""

        def family(build: Build) -> tuple[str, ...]:
            return (build.axes[0].partition(".")[0], *build.axes[1:])

        def likeness(old: Build) -> tuple[int, int]:
            return len(old.label & new.label), len(old.keys.items() & new.keys.items())

        # Keys cost a request for each build, so the build strings choose the few to look at.
        ranked = sorted(self.builds, key=lambda old: len(old.label & new.label))[::-1]
        related = islice((old for old in ranked if family(old) == family(new)), _MOST_ALIKE)
        return max(related, key=likeness, default=None)

    def continues(self, old: Build, new: Build, ignoring: Collection[str] = ()) -> bool:
        """Whether `new` is a later build of the variant `old`, `ignoring` some axes.

        A build string may gain words, as when a second variant appears. Pins may move.
        """
        known = any(build.label == new.label for build in self.builds)
        if old.label != new.label and (known or not old.label < new.label):
            return False
        telling = self.telling_keys(old).items()
        differing = {axis for axis, _ in old.named_axes.items() ^ new.named_axes.items()}
        return differing <= set(ignoring) and all(
            new.keys.get(key) == value for key, value in telling
        )

    def telling_keys(self, build: Build) -> dict[str, str]:
        """The keys that alone tell a build from others that were built with it."""
        twins = [
            other
            for other in self.builds
            if (other.label, other.record.build_number) == (build.label, build.record.build_number)
            and other.axes == build.axes
        ]
        return {k: v for k, v in build.keys.items() if any(t.keys.get(k, v) != v for t in twins)}

    def describe(self, build: Build) -> str:
        """A variant as `--select` would name it."""
        keys = " ".join(
            f"{k}={v}" for k, v in (build.named_axes | self.telling_keys(build)).items()
        )
        return f"{keys} ({'_'.join(sorted(build.label))})" if build.label else keys

    def part(self, build: Build, successors: Iterable[Build]) -> Part:
        """A variant as a waiver selects it: by its axes, and what tells it from the others."""
        alike = [other for other in (*self.builds, *successors) if other.axes == build.axes]
        keys = build.named_keys
        telling = {k: v for k, v in keys.items() if any(o.named_keys.get(k, v) != v for o in alike)}
        twins = [other for other in alike if other.named_keys.items() >= telling.items()]
        words = sorted(build.label) if any(other.label != build.label for other in twins) else []
        selector = " ".join([*labels_of(telling | build.named_axes), *words])
        return Part(variant=selector, labels=build.labels)


def python_named(pin: str) -> str:
    """`3.12` for `3.12.* *_cpython`, `3.13t` for `3.13.* *_cp313t`, and `3.9pypy` for PyPy's."""
    version = re.search(r"\d+\.\d+", pin)
    flavour = re.search(r"pypy|(?<=\d)t$", pin)
    return version[0] + (flavour[0] if flavour else "") if version else ""


def indexed_channel(channel: str) -> str | None:
    """The channel's URL, or `None` for a folder that doesn't exist yet or has no index yet."""
    url = Path(channel).resolve().as_uri() if Path(channel).is_dir() else channel_url(channel)
    folder = file_url_path(url)
    return url if folder is None or any(folder.glob("*/repodata.json*")) else None


def versions_of(records: Iterable[RepoDataRecord]) -> list[Version]:
    """These builds by version, oldest first."""
    groups = groupby(sorted(records, key=lambda record: record.version), lambda r: r.version)
    return [Version(map(Build, group)) for _, group in groups]


def release_of(
    build: Build, companions: Iterable[Build] = (), recipe: RecipeText | None = None
) -> Release:
    """The build with its pins, which a companion such as its `-devel` package may export.

    Advice is in the words of `recipe`, or else of the one that the package ships.
    """
    specs = {item: _own_specs(item, build.name) for item in (build, *companions)}
    pins = distinct(*specs.values())

    def admits(version: str, build_string: str) -> bool:
        string = rattler.BuildString(build_string)
        record = rattler.PackageRecord(build.name, version, string, 0, build.record.subdir)
        return all(match_spec(pin).matches(record) for pin in pins)

    def repinned(parts: int) -> Advice:
        exporter = next((item for item in specs if specs[item]), build)
        exports, file = exports_of(exporter.record), exporter.record.file_name
        return advise(build.name, recipe or exporter.recipe, exports, parts, file)

    version, string = str(build.record.version), str(build.record.build)
    return Release(build.name, version, string, pins, admits, repinned)


def _own_specs(exporter: Build, name: str) -> list[str]:
    exports = exports_of(exporter.record)
    return [spec for kind in KINDS for spec in exports.get(kind, ()) if spec_name(spec) == name]


def _hash_input(record: RepoDataRecord) -> dict[str, object]:
    if file := local_file(record):
        return package.read_json(file, "hash_input.json")
    try:
        return dict(json.loads(info_of(record, "hash_input.json").get("hash_input.json") or "{}"))
    except (ValueError, TypeError) as error:
        raise UnavailableError(f"{record.file_name} could not be read: {error}") from error
