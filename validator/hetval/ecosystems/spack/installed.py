"""The specs of a store or of a build cache, each of which can become a `Target`. No Spack runs."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from hetval.ecosystems.spack import bundle, packed
from hetval.ecosystems.spack.prefix import Node, Nodes, Prefixes, closure, read_spec, spec_name
from hetval.ecosystems.spack.store import SPEC_FILE, prefixes_in, store_at
from hetval.errors import InputError, UnavailableError
from hetval.model.target import Target


@dataclass(frozen=True, eq=False)
class Installed:
    """One concrete spec that is not an external."""

    nodes: Nodes  # it and its dependencies, as in spec.json
    open: Callable[[], Target]  # raises `UnavailableError` if its files can't be had

    @property
    def node(self) -> Node:
        """Its own, with `name`, `version`, `hash`, `parameters` and `dependencies`."""
        return next(iter(self.nodes.values()))

    @property
    def label(self) -> str:
        """Such as `zlib@1.3.1/abcdefg`."""
        return spec_name(self.node)

    def target(self) -> Target:
        """Its files, among those of its dependencies."""
        return replace(self.open(), label=self.label)


def is_build_cache(folder: Path) -> bool:
    """Whether it has the layout of Spack 1.0 and later."""
    return (folder / bundle.LAYOUT).is_file() or (folder / "v3/manifests/spec").is_dir()


@contextmanager
def specs_in(folder: Path) -> Iterator[list[Installed]]:
    """The specs of a store or a build cache, by name. Their targets last as long as the block."""
    if is_build_cache(folder):
        with tempfile.TemporaryDirectory(prefix="hv") as scratch:
            yield _BuildCache(folder, Path(scratch).resolve()).specs()
    elif store := store_at(folder):
        yield in_prefixes(prefixes_in(store).values(), Prefixes())
    else:
        raise InputError(f"{folder} is neither a Spack store nor a build cache of layout 3")


def in_prefixes(folders: Iterable[Path], prefixes: Prefixes) -> list[Installed]:
    """The specs that are installed in these."""
    found = []
    for folder in folders:
        if not (folder / SPEC_FILE).is_file():
            raise InputError(f"{folder} is recorded as installed, but is gone: run `spack reindex`")
        found.append(Installed(read_spec(folder / SPEC_FILE), partial(prefixes.target, folder)))
    return _by_name(found)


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
        listed = (packed.spec_in(self._folder, file) for file in self._manifests.values())
        return _by_name(Installed(nodes, partial(self._open, nodes)) for nodes in listed)

    def _open(self, nodes: Mapping[str, Node]) -> Target:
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
