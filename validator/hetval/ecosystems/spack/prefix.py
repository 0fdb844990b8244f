"""A Spack prefix and those of its dependencies, from .spack/spec.json."""

import json
import os
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hetval.ecosystems.spack.drift import external_of
from hetval.ecosystems.spack.folders import META, SPEC_FILE
from hetval.ecosystems.spack.packager import PACKAGE_PY
from hetval.ecosystems.spack.roots import COMPILER_FAMILIES, gpu_archs
from hetval.ecosystems.spack.store import Record, records_in, stores_used_by
from hetval.errors import InputError
from hetval.files import files_under, paths_in
from hetval.groups import distinct, reachable
from hetval.knowledge import amd
from hetval.knowledge.gpus import arch_named
from hetval.knowledge.mpi import family_of_package
from hetval.model.target import Claims, External, Package, Target

_COMPILERS = {"gcc": "gcc", "clang": "clang", **COMPILER_FAMILIES}
_LANGUAGES = {"c", "cxx", "fortran"}

Node = Mapping[str, Any]
Nodes = Mapping[str, Node]  # by hash, the root first


def prefix_target(prefix: Path) -> Target:
    """The package that Spack installed here, with all that its spec claims."""
    return Prefixes().target(prefix)


class Prefixes:
    """Where specs are installed. The specs of a store share one, which reads each of them once."""

    def __init__(self, known: Mapping[str, Path] = {}):
        self.known = dict(known)  # by hash
        self._stores: dict[Path, dict[str, Record]] = {}
        self._copied: dict[str, list[str]] = {}
        self._packages: dict[tuple[str, Path | None], Package] = {}
        self._externals: dict[str, External] = {}

    def add_store(self, store: Path) -> dict[str, Record]:
        """Learn of its specs. As in Spack, the store that came first wins."""
        if store not in self._stores:
            self._stores[store] = records = records_in(store)
            self.known = {key: record.prefix for key, record in records.items()} | self.known
        return self._stores[store]

    def add_copy(self, key: str, view: Path, files: list[str]) -> None:
        """Learn that a view has a relocated copy of a spec."""
        self.known[key], self._copied[key] = view, files

    def target(self, prefix: Path, spec_file: Path | None = None) -> Target:
        """The prefix's package, among those that it links or runs, at any depth."""
        spec_file = spec_file or prefix / SPEC_FILE
        nodes = read_spec(spec_file)
        with reading(spec_file):
            wanted = closure(nodes, next(iter(nodes)))
            self.known[wanted[0]] = prefix
            self._find([key for key in wanted if not nodes[key].get("external")], prefix)
            own, *_ = packages = tuple(self._package(key, nodes) for key in wanted)
            externals = tuple(map(self._external, externals_of(nodes)))
        files = paths_in(own.root, own.files)
        return Target(
            own.name, PACKAGE_PY, own.root, files, packages, own, own.claims, externals=externals
        )

    def _find(self, keys: list[str], prefix: Path) -> None:
        stores = stores_used_by(prefix)
        while any(key not in self.known for key in keys):
            if not (store := next(stores, None)):
                self.known = _named_beside(prefix) | self.known
                return
            self.add_store(store)

    def _package(self, key: str, nodes: Nodes) -> Package:
        place = key, self.known.get(key)
        if place not in self._packages:
            self._packages[place] = _package(nodes[key], nodes, place[1], self._copied.get(key))
        return self._packages[place]

    def _external(self, node: Node) -> External:
        if node["hash"] not in self._externals:
            self._externals[node["hash"]] = external_of(node, spec_name(node))
        return self._externals[node["hash"]]


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Records of another shape than Spack's are bad input."""
    try:
        yield
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        zlib.error,
    ) as error:
        raise InputError(f"{source} is not as Spack 0.17 or later writes it: {error!r}") from error


def read_spec(file: Path) -> Nodes:
    """The nodes of a spec.json, which a build cache compresses."""
    with reading(file):
        data = file.read_bytes()
        text = zlib.decompress(data, wbits=31) if data.startswith(b"\x1f\x8b") else data
        listed = json.loads(text)["spec"]["nodes"]
        nodes = {node["hash"]: node for node in listed}
        for key in closure(nodes, listed[0]["hash"]):
            spec_name(nodes[key])
        return nodes


def spec_name(node: Node) -> str:
    """As Spack's commands take it, such as `zlib@1.3.1/abcdefg`."""
    return f"{node['name']}@{node['version']}/{node['hash'][:7]}"


def externals_of(nodes: Nodes) -> list[Node]:
    """The externals that the root needs at run time, and those that compiled it."""
    root = next(iter(nodes.values()))
    compilers = (
        edge["hash"]
        for edge in root.get("dependencies", ())
        if _LANGUAGES & set(edge.get("parameters", {}).get("virtuals", ()))
    )
    keys = distinct(closure(nodes, root["hash"]), compilers)
    return [nodes[key] for key in keys if key in nodes and nodes[key].get("external")]


def _named_beside(prefix: Path) -> dict[str, Path]:
    """Without a database, a folder's name tells its hash."""
    found = (re.search(r"-([a-z2-7]{32})$", other.name) for other in prefix.parent.iterdir())
    return {match[1]: prefix.with_name(match.string) for match in found if match}


def closure(nodes: Mapping[str, Node], root: str) -> list[str]:
    """The hashes of a node and of all that it needs at run time."""
    return reachable([root], lambda key: (edge["hash"] for edge in _edges(nodes[key])))


def _edges(node: Node) -> list[Node]:
    """The dependencies that are there at run time. Before Spack 0.21, `type` held the kinds."""
    return [
        edge
        for edge in node.get("dependencies", ())
        if {"link", "run"} & set(edge.get("type") or edge["parameters"]["deptypes"])
    ]


def _package(
    node: Node, nodes: Mapping[str, Node], installed: Path | None, copied: list[str] | None
) -> Package:
    external = node.get("external") or {}
    root = Path(external.get("path") or installed or f"/unknown/{node['hash']}").resolve()
    is_here = os.path.isdir(root) and not external
    files = (files_under(root, skip=(META,)) if is_here else ()) if copied is None else copied
    return Package(
        node["name"],
        str(node["version"]),
        node["hash"],
        root,
        tuple(files),
        depends=tuple(edge["name"] for edge in _edges(node)),
        external=bool(external),
        claims=_claims(node, nodes),
        spec=spec_name(node),
        is_absent=not (is_here or external),
    )


def _claims(node: Node, nodes: Mapping[str, Node]) -> Claims:
    variants = node.get("parameters", {})
    linked = {edge["name"]: nodes[edge["hash"]] for edge in _edges(node)}
    cuda = "none" if variants.get("cuda") is False else None
    if variants.get("cuda") is True and "cuda" in linked:
        cuda = str(linked["cuda"]["version"])
    mpi = "none" if variants.get("mpi") is False else None
    if variants.get("mpi") is True:
        mpi = next(filter(family_of_package, linked), None)
    compilers = {
        edge["name"]
        for edge in node.get("dependencies", ())
        if {"c", "cxx"} & set(edge.get("parameters", {}).get("virtuals", ()))
    } or {node.get("compiler", {}).get("name")}
    archs = variants.get("cuda_arch", ()) if variants.get("cuda") else ()
    gfx = variants.get("amdgpu_target", ()) if variants.get("rocm", True) else ()
    targets = filter(None, map(amd.named, [gfx] if isinstance(gfx, str) else gfx))
    return Claims(
        cuda=cuda,
        compiler=_COMPILERS.get(compilers.pop()) if len(compilers) == 1 else None,
        mpi=mpi,
        gpu_archs=(*map(arch_named, gpu_archs(archs)), *targets),
    )
