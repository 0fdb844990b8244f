"""What a folder's conda recipes pin, read as text for `matrix-drift`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hetval import yamlfile
from hetval.ecosystems.conda.recipes import CONFIG_FILES, RECIPE_FILES, locate, read_text
from hetval.model.report import Place
from hetval.rules.matrix.drift import COMPILERS, CUDA, MPIS, Pinned, pinned_architectures

_NAMES = {"gxx": "gcc", "dpcpp": "intel", "clangxx": "clang", "nompi": "none"}


def pinned_in(folder: Path) -> Iterator[Pinned]:
    """Each recipe's version, and the shared matrix."""
    yield from _versions(folder)
    for name in [name for name in CONFIG_FILES if (folder / name).is_file()][:1]:
        yield from _matrix(folder / name)


def _versions(folder: Path) -> Iterator[Pinned]:
    literal = r"""^\s*(?:\{%-?\s*set\s+version\s*=|version:)\s*["']?(\d[\w.]*)"""
    for file in sorted(file for name in RECIPE_FILES for file in folder.glob(f"*/{name}")):
        if found := re.search(literal, read_text(file), re.MULTILINE):
            yield f"version of {file.parent.name}", found[1], locate(literal, [file])


def _matrix(file: Path) -> Iterator[Pinned]:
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
        return [_NAMES.get(item, item.removesuffix(".*")) for item in items]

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
            yield from pinned_architectures(version, archs, at(key))
    for key in ("c_compiler", "cxx_compiler"):
        yield from ((COMPILERS, name, at(key)) for name in column(key))
        for name, version in paired(key, f"{key}_version"):
            yield f"versions of {name}", version, at(f"{key}_version")
    for mpi in column("mpi"):
        yield MPIS, mpi, at("mpi")
        yield from ((f"versions of {mpi}", version, at(mpi)) for version in column(mpi))
