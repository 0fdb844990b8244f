"""What has become of an external. Its files are read, and none of them is run."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hetval.knowledge.versions import STATED_IN, VERSION_IN_PC
from hetval.model.target import External

_LIBRARY_FOLDERS = ("lib", "lib64", "lib/*-linux-gnu", "targets/*/lib", "*/*/lib", "*/*/lib64")
_MOST_BYTES = 16 << 20
_LETTERED = re.compile(r"[\d.]+([a-z]{1,2})(?![a-z\d])")  # as OpenSSL's 1.1.1w


def external_of(node: Mapping[str, Any], spec: str) -> External:
    """An external node of a concrete spec, held against this machine."""
    name, version, root = node["name"], str(node["version"]), _root(node)
    modules = tuple(map(str, node["external"].get("module") or ()))
    gone = next((path for path in (root, *_compilers(node)) if path and not path.exists()), None)
    if gone:
        return External(name, version, spec, root, modules, True, "", str(gone), True)
    stated = list(_stated(node, root)) if root else []
    # One prefix, such as /usr, may hold several releases.
    agreeing = [item for item in stated if _agrees(name, version, item[0])]
    found, witness = next(iter(agreeing or stated), ("", ""))
    drifted = bool(stated) and not agreeing
    return External(name, version, spec, root, modules, False, found, witness, drifted)


def state_of(node: Mapping[str, Any]) -> list[object]:
    """Changes whenever the external's version, a library of it or a compiler of it does."""
    root, files = _root(node), _compilers(node)
    for pattern in _LIBRARY_FOLDERS[: 4 if root == Path("/usr") else None]:
        files += sorted(root.glob(f"{pattern}/*")) if root else ()
    stamps = [(file, (s := file.stat()).st_size, s.st_ctime_ns) for file in files if file.exists()]
    return [external_of(node, ""), stamps]


def _root(node: Mapping[str, Any]) -> Path | None:
    return Path(path) if (path := node["external"].get("path")) else None


def _compilers(node: Mapping[str, Any]) -> list[Path]:
    named = (node["external"].get("extra_attributes") or {}).get("compilers") or {}
    return [Path(path) for path in named.values() if path and os.path.isabs(path)]


def _stated(node: Mapping[str, Any], root: Path) -> Iterator[tuple[str, str]]:
    """Each version that its files state, with the file."""
    source = STATED_IN.get(node["name"], VERSION_IN_PC)
    patterns = (pattern.format(name=node["name"]) for pattern in source.files)
    files = [file for pattern in patterns for file in sorted(root.glob(pattern))]
    for file in files if source.files else _compilers(node)[:1]:
        if version := source.read(str(file) if source.in_path else _start_of(file)):
            yield version, str(file)


def _start_of(file: Path) -> str:
    if not (file.is_file() and os.access(file, os.R_OK)):
        return ""
    with file.open("rb") as opened:
        return opened.read(_MOST_BYTES).decode("latin-1")


def _agrees(name: str, recorded: str, found: str) -> bool:
    """As far as both go: a site may record 4.1 for 4.1.6, and CUDA's header omits the update."""
    ours, theirs = (_numbers(version) for version in (recorded, found))
    if name == "glibc":  # Spack takes a later one for compatible
        return theirs >= ours
    letters = {match[1] for one in (recorded, found) if (match := _LETTERED.match(one))}
    return len(letters) < 2 and all(a == b for a, b in zip(ours, theirs, strict=False))


def _numbers(version: str) -> list[int]:
    """`4.1.6` of `4.1.6-debian`. A name such as `main` has none, and so agrees with any."""
    start = re.match(r"\d{1,9}(\.\d{1,9})*", version)
    return list(map(int, start[0].split("."))) if start else []
