"""Concrete specs as the gate compares them. A large build cache is read only as far as needed."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from hetval.ecosystems.spack import bundle, packed, versions
from hetval.ecosystems.spack.folders import META, SPEC_FILE
from hetval.ecosystems.spack.prefix import Node, Nodes, read_spec, reading
from hetval.ecosystems.spack.solution import Solution
from hetval.ecosystems.spack.store import records_in
from hetval.errors import InputError


class Build:
    """One hash, in a store. `record` is its spec.json."""

    def __init__(self, name: str, key: str, record: Path):
        self.name, self.hash, self._record = name, key, record

    @cached_property
    def spec(self) -> Solution:
        """Its node and those below it."""
        spec = Solution(True, {"nodes": list(self._nodes().values())})
        with reading(self._record):
            spec.root["arch"]["target"], spec.root["namespace"], spec.root["parameters"].items()
        return spec

    @property
    def node(self) -> Node:
        """As in spec.json."""
        return self.spec.root

    @property
    def version(self) -> str:
        """As Spack writes it."""
        return str(self.node["version"])

    @cached_property
    def age(self) -> tuple[versions.Version, int]:
        """Sorts by version, and then by when it was published or installed."""
        return versions.parse(self.version), self._record.stat().st_mtime_ns

    @property
    def identity(self) -> str:
        """What changes when its files do, if anything is known to."""
        return ""

    @cached_property
    def recipe(self) -> str:
        """The package.py that it was built from; empty if it has none."""
        with TemporaryDirectory(prefix="hv") as scratch:
            repos = self.prefix(Path(scratch).resolve(), {}) / META / "repos"
            files = (
                f for name in folder_names(self.name) for f in repos.glob(f"**/{name}/package.py")
            )
            return next((file.read_text("utf-8", "replace") for file in files), "")

    def prefix(self, place: Path, places: Mapping[str, Path]) -> Path:
        """Where it is installed. If it isn't, it is unpacked in `place`, among these others."""
        return self._record.parents[1]

    def _nodes(self) -> Nodes:
        if not self._record.is_file():
            raise InputError(
                f"{self._record} is gone, though its store lists it: run `spack reindex`"
            )
        return read_spec(self._record)


class _Packed(Build):
    """In a build cache. `record` is its manifest."""

    @property
    def identity(self) -> str:
        return " ".join(blob.name for blob in bundle.blobs(self._cache, self._record))

    def prefix(self, place: Path, places: Mapping[str, Path]) -> Path:
        packed.unpack(self._cache, self._record, place, places)
        return place

    @property
    def _cache(self) -> Path:
        return self._record.parents[4]

    def _nodes(self) -> Nodes:
        return read_spec(packed.spec_in(self._cache, self._record))


def in_build_cache(cache: Path) -> list[Build]:
    """Its manifests count, and not its index, which may lag behind them."""
    return [_Packed(file.parent.name, key, file) for key, file in bundle.manifests(cache).items()]


def in_store(root: Path) -> list[Build]:
    """What its database lists as installed."""
    records = (one for one in records_in(root).values() if not one.is_deprecated)
    return [Build(one.node["name"], one.node["hash"], one.prefix / SPEC_FILE) for one in records]


def folder_names(package: str) -> tuple[str, ...]:
    """What a repository may call a package's folder. Since Spack 1.0, it is a Python name."""
    return package, package.replace("-", "_"), f"_{package.replace('-', '_')}"
