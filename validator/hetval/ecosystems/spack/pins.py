"""What a spack.yaml and its recipes pin, read as text for `matrix-drift`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hetval.ecosystems.conda.recipes import locate, read_text
from hetval.ecosystems.spack.manifest import Manifest
from hetval.ecosystems.spack.roots import compiler_family
from hetval.knowledge.mpi import family_of_package
from hetval.model.report import Place
from hetval.rules.matrix.drift import COMPILERS, CUDA, MPIS, Pinned, pinned_architectures

_NODE = re.compile(r"([%^])(?:\[[^\]]*\]\s*)?(?:([\w,]+)=)?([\w-]+)(?:\s*@=?([\w.:,]+))?")


def pinned_in(file: Path) -> Iterator[Pinned]:
    """Each root's version, and the matrix."""
    manifest = Manifest(file)
    yield from _versions(manifest)
    yield from _matrix(manifest)


def _versions(manifest: Manifest) -> Iterator[Pinned]:
    """The version that each root names, or else the first release in its package.py."""
    release = r"""^\s*version\(\s*["'](\d[^"']*)"""
    folder = manifest.file.parent
    for name, version in {_root(spec) for spec in manifest.specs}:
        if version:
            yield f"version of {name}", version, locate(f"{name}@", [manifest.file])
            continue
        for file in folder.glob(f"**/spack_repo/**/packages/{name.replace('-', '_')}/package.py"):
            if found := re.search(release, read_text(file), re.MULTILINE):
                yield f"version of {name}", found[1], locate(release, [file])


def _root(spec: str) -> tuple[str, str]:
    found = re.match(r"\s*(?:\w+\.)?([\w-]*)(?:[^%^@]*@=?([\w.]+)(?![\w.:,]))?", spec)
    return (found[1], found[2] or "") if found else ("", "")


def _matrix(manifest: Manifest) -> Iterator[Pinned]:
    places: dict[str, Place] = {}

    def at(word: str) -> Place:
        if word not in places:
            places[word] = locate(f"^[^#]*{re.escape(word)}", [manifest.file])
        return places[word]

    def fact(topic: str, value: str, word: str) -> Pinned:
        return topic, None if word in manifest.conditional else value, at(word)

    for spec in manifest.specs:
        nodes = _NODE.findall(_with_toolchains(spec, manifest.toolchains))
        for sigil, virtuals, name, version in nodes:
            if name == "cuda" and version:
                yield fact(CUDA, version, "cuda@")
                for archs in re.findall(r"cuda_arch:?=+([\w,]+)", spec)[:1]:
                    known = "cuda_arch" not in manifest.conditional + manifest.excluded
                    yield from pinned_architectures(version, archs if known else None, at(archs))
            elif family_of_package(name):
                yield fact(MPIS, name, name)
                yield from [fact(f"versions of {name}", version, name)] * bool(version)
            elif sigil == "%" and virtuals != "fortran":
                family = compiler_family(name)
                yield fact(COMPILERS, family, name)
                yield from [fact(f"versions of {family}", version, name)] * bool(version)
        for axis, topic in (("cuda", CUDA), ("mpi", MPIS)):
            if not re.search(rf"\+{axis}\b", spec):
                if re.search(rf"(~|\s-){axis}\b", spec):
                    yield fact(topic, "none", f"~{axis}")
            elif not any(_pins_axis(axis, name, version) for _, _, name, version in nodes):
                yield topic, None, at(f"+{axis}")  # left to the concretizer


def _pins_axis(axis: str, name: str, version: str) -> bool:
    return bool(family_of_package(name) if axis == "mpi" else name == "cuda" and version)


def _with_toolchains(spec: str, toolchains: dict[str, Any]) -> str:
    def expand(found: re.Match[str]) -> str:
        toolchain = toolchains.get(found[1], found[0])
        if isinstance(toolchain, list):
            return " ".join(
                str(entry.get("spec")) for entry in toolchain if isinstance(entry, dict)
            )
        return str(toolchain)

    return re.sub(r"%([\w-]+)(?![\w=,-])", expand, spec)
