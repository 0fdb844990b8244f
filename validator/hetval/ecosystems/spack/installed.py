"""The specs of a store or of a build cache, each of which can become a `Target`. No Spack runs."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from hetval.ecosystems.spack import bundle, packed
from hetval.ecosystems.spack.folders import SPEC_FILE, is_build_cache
from hetval.ecosystems.spack.prefix import Node, Nodes, Prefixes, closure, read_spec, spec_name
from hetval.ecosystems.spack.store import store_at
from hetval.errors import InputError, UnavailableError
from hetval.model.target import Target


@dataclass(frozen=True, eq=False)
class Installed:
    """One concrete spec that is not an external."""

    node: Node  # with `name`, `version`, `hash`, `parameters` and `dependencies`
    file: Path  # its spec.json
    open: Callable[[], Target]  # raises `UnavailableError` if its files can't be had

    @cached_property
    def nodes(self) -> Nodes:
        """It and its dependencies, at any depth."""
        return read_spec(self.file)

    @property
    def label(self) -> str:
        """Such as `zlib@1.3.1/abcdefg`."""
        return spec_name(self.node)

    def target(self) -> Target:
        """Its files, among those of its dependencies."""
        try:
            return replace(self.open(), label=self.label)
        except PermissionError as error:  # a site keeps licensed packages from most of its users
            raise UnavailableError(str(error)) from error


@contextmanager
def specs_in(folder: Path) -> Iterator[list[Installed]]:
    """The specs of a store or a build cache, by name. Their targets last as long as the block."""
    if is_build_cache(folder):
        with tempfile.TemporaryDirectory(prefix="hv") as scratch:
            yield _BuildCache(folder, Path(scratch).resolve()).specs()
    elif store := store_at(folder):
        yield _by_name(in_store(store, Prefixes()))
    else:
        raise InputError(f"{folder} is neither a Spack store nor a build cache of layout 3")


def in_store(store: Path, prefixes: Prefixes) -> list[Installed]:
    """Those that its database lists."""

    def opened(prefix: Path) -> Target:
        if not prefix.resolve().is_relative_to(store.resolve()):
            raise UnavailableError(f"{store} was moved or copied: this was installed in {prefix}")
        if not (prefix / SPEC_FILE).is_file():
            raise UnavailableError(f"{prefix} is gone; `spack reindex` forgets it")
        return prefixes.target(prefix)

    return [
        Installed(record.node, record.prefix / SPEC_FILE, partial(opened, record.prefix))
        for record in prefixes.add_store(store).values()
        if not record.is_deprecated
    ]


def in_prefix(prefix: Path, prefixes: Prefixes) -> Installed:
    """The one that is installed there."""
    node = next(iter(read_spec(prefix / SPEC_FILE).values()))
    return Installed(node, prefix / SPEC_FILE, partial(prefixes.target, prefix))


class _BuildCache:
    """Unpacks each spec once, when it or a dependant is opened."""

    def __init__(self, folder: Path, scratch: Path):
        self._folder = folder
        self._manifests = bundle.manifests(folder)
        # A binary has room only for a prefix that is no longer than the one it was built in.
        self._places = {key: scratch / str(n) for n, key in enumerate(self._manifests)}
        self._prefixes = Prefixes(self._places)
        self._unpacked: set[str] = set()

    def specs(self) -> list[Installed]:
        files = (packed.spec_in(self._folder, manifest) for manifest in self._manifests.values())
        read = ((file, read_spec(file)) for file in files)
        return _by_name(
            Installed(next(iter(nodes.values())), file, partial(self._open, nodes))
            for file, nodes in read
        )

    def _open(self, nodes: Nodes) -> Target:
        keys = [key for key in closure(nodes, next(iter(nodes))) if not nodes[key].get("external")]
        if absent := [spec_name(nodes[key]) for key in keys if key not in self._manifests]:
            raise UnavailableError(f"{self._folder} lacks its dependency {', '.join(absent)}")
        for key in keys:
            if key not in self._unpacked:
                packed.unpack(self._folder, self._manifests[key], self._places[key], self._places)
                self._unpacked.add(key)
        return self._prefixes.target(self._places[keys[0]])


def _by_name(specs: Iterable[Installed]) -> list[Installed]:
    return sorted(specs, key=lambda spec: spec.label)
