"""A Spack prefix and those of its dependencies, from .spack/spec.json."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hetval.ecosystems.spack.packager import PACKAGE_PY
from hetval.ecosystems.spack.roots import COMPILER_FAMILIES, gpu_archs
from hetval.errors import InputError
from hetval.files import files_under, paths_in
from hetval.groups import reachable
from hetval.knowledge.gpus import arch_named
from hetval.knowledge.mpi import family_of_package
from hetval.model.target import Claims, Package, Target

META = ".spack"
_COMPILERS = {"gcc": "gcc", "clang": "clang", **COMPILER_FAMILIES}

Node = Mapping[str, Any]


def prefix_target(prefix: Path) -> Target:
    """The package that Spack installed here, with all that its spec claims."""
    own, *_ = packages = _read_packages(prefix)
    files = paths_in(own.root, own.files)
    return Target(own.name, PACKAGE_PY, own.root, files, packages, own, own.claims)


def _read_packages(prefix: Path) -> tuple[Package, ...]:
    """The prefix's package first, then those that it links or runs, at any depth."""
    path = prefix / META / "spec.json"
    try:
        listed = json.loads(path.read_bytes())["spec"]["nodes"]
        nodes = {node["hash"]: node for node in listed}
        wanted = closure(nodes, listed[0]["hash"])
        roots = {**_installed_beside(prefix), wanted[0]: prefix}
        return tuple(_package(nodes[key], nodes, roots.get(key)) for key in wanted)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a spec of Spack 0.17 or later: {error!r}") from error


def _installed_beside(prefix: Path) -> dict[str, Path]:
    """The prefixes that the install tree's database lists, by hash."""
    for folder in prefix.parents:
        index = folder / ".spack-db" / "index.json"
        if index.is_file():
            installs = json.loads(index.read_bytes())["database"]["installs"]
            return {key: Path(item["path"]) for key, item in installs.items() if item.get("path")}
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


def _package(node: Node, nodes: Mapping[str, Node], installed: Path | None) -> Package:
    external = node.get("external") or {}
    root = Path(external.get("path") or installed or f"/unknown/{node['hash']}").resolve()
    files = () if external or not installed else files_under(root, skip=(META,))
    return Package(
        node["name"],
        str(node["version"]),
        node["hash"],
        root,
        tuple(files),
        depends=tuple(edge["name"] for edge in _edges(node)),
        external=bool(external),
        claims=_claims(node, nodes),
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
    return Claims(
        cuda=cuda,
        compiler=_COMPILERS.get(compilers.pop()) if len(compilers) == 1 else None,
        mpi=mpi,
        gpu_archs=tuple(map(arch_named, gpu_archs(archs))),
    )
