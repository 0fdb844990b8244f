"""What the conda and the Spack files of one folder pin, read as text for `matrix-drift`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hetval import yamlfile
from hetval.ecosystems.conda.recipes import CONFIG_FILES, RECIPE_FILES, locate, read_text
from hetval.ecosystems.spack.manifest import FILE_NAME, Manifest
from hetval.ecosystems.spack.roots import compiler_family
from hetval.knowledge.gpus import number, parse_archs
from hetval.knowledge.mpi import family_of_package
from hetval.model.recipe import Place
from hetval.model.report import Report
from hetval.rules.matrix.drift import Pin, check_drift

CUDA, COMPILERS, MPIS = "CUDA versions", "compilers", "MPIs"
_CONDA_NAMES = {"gxx": "gcc", "dpcpp": "intel", "clangxx": "clang", "nompi": "none"}
_NODE = re.compile(r"([%^])(?:\[[^\]]*\]\s*)?(?:([\w,]+)=)?([\w-]+)(?:\s*@=?([\w.:,]+))?")

# A topic, one of its values (None if that is conditional), and the line that gives it.
Fact = tuple[str, str | None, Place]


def manifest_of(recipes: Path) -> Path:
    """Where the spack.yaml of these recipes would be."""
    return recipes if recipes.name == FILE_NAME else recipes / FILE_NAME


def drift_report(recipes: Path) -> Report:
    """`matrix-drift` for a folder of recipes. Empty unless it has both kinds."""
    folder = manifest_of(recipes).parent
    config = next((folder / name for name in CONFIG_FILES if (folder / name).is_file()), None)
    if not (folder / FILE_NAME).is_file():
        return Report()
    conda = [*_conda_versions(folder), *(_conda_matrix(config) if config else ())]
    if not conda:
        return Report()
    manifest = Manifest(folder / FILE_NAME)
    spack = [*_spack_versions(manifest), *_spack_matrix(manifest)]
    return Report.of(check_drift(_pins(conda), _pins(spack)))


def _pins(facts: Iterable[Fact]) -> dict[str, Pin]:
    values: dict[str, set[str | None]] = defaultdict(set)
    places: dict[str, Place] = {}
    for topic, value, place in facts:
        values[topic].add(value)
        places.setdefault(topic, place)
    return {
        topic: Pin(frozenset(() if None in found else map(str, found)), places[topic])
        for topic, found in values.items()
    }


def _conda_versions(folder: Path) -> Iterator[Fact]:
    literal = r"""^\s*(?:\{%-?\s*set\s+version\s*=|version:)\s*["']?(\d[\w.]*)"""
    for file in sorted(file for name in RECIPE_FILES for file in folder.glob(f"*/{name}")):
        if found := re.search(literal, read_text(file), re.MULTILINE):
            yield f"version of {file.parent.name}", found[1], locate(literal, [file])


def _conda_matrix(file: Path) -> Iterator[Fact]:
    config = yamlfile.load(file, strings=True)
    if not isinstance(config, yamlfile.Map):
        return
    lines = read_text(file).splitlines()

    def column(key: str) -> list[Any]:
        """A key's values; a single None if a selector may change them."""
        if key not in config:
            return []
        start = config.lines[key]
        end = min((line for line in config.lines.values() if line > start), default=len(lines) + 1)
        items = config[key] if isinstance(config[key], list) else [config[key]]
        selected = any(
            re.search(r"\S.*#\s*\[.*\]\s*$", line) for line in lines[start - 1 : end - 1]
        )
        if selected or not all(isinstance(item, str) for item in items):
            return [None]
        return [_CONDA_NAMES.get(item, item.removesuffix(".*")) for item in items]

    def paired(first: str, second: str) -> list[tuple[Any, Any]]:
        left, right = column(first), column(second)
        groups = config.get("zip_keys") or ()
        if len(left) == len(right) and any(first in keys and second in keys for keys in groups):
            return list(zip(left, right, strict=True))
        return [(one, other) for one in left for other in right]

    def at(key: str) -> Place:
        return Place(str(file), config.lines[key])

    cuda = "cuda_compiler_version"
    yield from ((CUDA, version and version.lower(), at(cuda)) for version in column(cuda))
    for key in (key for key in config if re.fullmatch(r"cuda\w*arch\w*", key, re.IGNORECASE)):
        for version, archs in paired(cuda, key):
            yield from _architectures(version, archs, at(key))
    for key in ("c_compiler", "cxx_compiler"):
        yield from ((COMPILERS, name, at(key)) for name in column(key))
        for name, version in paired(key, f"{key}_version"):
            yield f"versions of {name}", version, at(f"{key}_version")
    for mpi in column("mpi"):
        yield MPIS, mpi, at("mpi")
        yield from ((f"versions of {mpi}", version, at(mpi)) for version in column(mpi))


def _architectures(cuda: str | None, archs: str | None, place: Place) -> Iterator[Fact]:
    """Spack's `cuda_arch` can't tell machine code from PTX, so only the numbers are compared."""
    numbers = [None] if archs is None else [str(number(arch)) for arch in parse_archs(archs)]
    yield from ((f"GPU architectures for CUDA {cuda}", value, place) for value in numbers)


def _spack_versions(manifest: Manifest) -> Iterator[Fact]:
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


def _spack_matrix(manifest: Manifest) -> Iterator[Fact]:
    places: dict[str, Place] = {}

    def at(word: str) -> Place:
        if word not in places:
            places[word] = locate(f"^[^#]*{re.escape(word)}", [manifest.file])
        return places[word]

    def fact(topic: str, value: str, word: str) -> Fact:
        return topic, None if word in manifest.conditional else value, at(word)

    for spec in manifest.specs:
        nodes = _NODE.findall(_with_toolchains(spec, manifest.toolchains))
        for sigil, virtuals, name, version in nodes:
            if name == "cuda" and version:
                yield fact(CUDA, version, "cuda@")
                for archs in re.findall(r"cuda_arch:?=+([\w,]+)", spec)[:1]:
                    known = "cuda_arch" not in manifest.conditional + manifest.excluded
                    yield from _architectures(version, archs if known else None, at(archs))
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
