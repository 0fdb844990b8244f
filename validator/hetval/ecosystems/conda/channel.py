"""Add packages to a channel folder, so that it is installable at every moment."""

import bz2
import itertools
import json
import re
import shutil
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import zstandard

from hetval.ecosystems.conda.index import add_entry, index_entry, listed_entry, repodata
from hetval.ecosystems.conda.package import record_for
from hetval.errors import InputError
from hetval.files import CHANNEL_MARKER, publishing_to, replacing, sha256_file, write_json
from hetval.model.report import Finding, Report
from hetval.model.variant import Artifact
from hetval.rules.matrix.filename_collision import FILENAME_COLLISION

# Other tools' copies of the index. Clients prefer them, so a stale one would hide new packages.
_DERIVED = (
    "repodata.jlap",
    "current_repodata.json",
    "current_repodata.json.zst",
    "current_repodata.json.bz2",
    "repodata_shards.msgpack.zst",
)
# These are kept up: for two weeks, rattler takes one that has gone for an empty index.
_COMPRESSED: dict[str, Callable[[bytes], bytes]] = {
    "repodata.json.zst": zstandard.compress,
    "repodata.json.bz2": bz2.compress,
}


class _Entry(msgspec.Struct, gc=False):
    """A listed package. Any object will do."""


class _Index(msgspec.Struct, rename={"conda": "packages.conda"}):
    """The parts of repodata.json that publishing relies on."""

    info: dict[str, Any] = {}
    packages: dict[str, _Entry] = {}
    conda: dict[str, _Entry] = {}
    v3: dict[str, dict[str, _Entry]] = {}
    removed: list[Any] = []


class _Package(NamedTuple):
    artifact: Artifact
    entry: dict[str, Any]  # for the index
    file: Path  # in the channel
    name: str  # its subdir and file name


def publish(artifacts: Sequence[Artifact], destination: Path, *, dry_run: bool) -> Report:
    """Copy the files, then replace each index. One name that holds other bytes stops them all.

    Packages are listed in the order given, so give each after those that it needs.
    """
    if dry_run:
        return _publish(artifacts, destination, dry_run)
    with publishing_to(destination):
        (destination / CHANNEL_MARKER).touch()
        return _publish(artifacts, destination, dry_run)


def _publish(artifacts: Sequence[Artifact], destination: Path, dry_run: bool) -> Report:
    packages = [_place(artifact, destination) for artifact in artifacts]
    folders = dict.fromkeys([destination / "noarch", *(one.file.parent for one in packages)])
    indexes = {folder: _read_index(folder) for folder in folders}
    conflicts = (_conflict(one, indexes[one.file.parent]) for one in packages)
    if found := list(filter(None, conflicts)):
        return Report.of(found)
    new: list[str] = []
    present: list[str] = []
    for _, _, file, name in packages:
        is_there = listed_entry(indexes[file.parent], file.name) and file.exists()
        (present if is_there else new).append(name)
    if not dry_run:
        _write(packages, indexes)
    return Report(details={"published": new, "already_there": present})


def _place(artifact: Artifact, destination: Path) -> _Package:
    entry = index_entry(record_for(Path(artifact.path)))
    if entry["sha256"] != artifact.sha256:
        raise InputError(f"{artifact.path} changed while it was being published")
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]*", subdir := entry.get("subdir", "")):
        raise InputError(f"{artifact.path} is for no platform: its subdir is {subdir!r}")
    name = f"{subdir}/{Path(artifact.path).name}"
    return _Package(artifact, entry, destination / name, name)


def _write(packages: Sequence[_Package], indexes: dict[Path, dict[str, Any]]) -> None:
    for artifact, _, file, _ in packages:
        if not file.exists():
            with replacing(file) as partial:
                shutil.copyfile(artifact.path, partial)
                if sha256_file(partial) != artifact.sha256:
                    raise InputError(f"{artifact.path} changed while it was being published")
    for folder, index in indexes.items():
        if folder.name == "noarch" and not (index["packages"] or index["packages.conda"]):
            write_json(folder / "repodata.json", index)  # what makes the folder a channel
    # Two indexes can't change at once, so a package's needs in another one are listed first.
    for folder, group in itertools.groupby(packages, lambda one: one.file.parent):
        index = indexes[folder]
        new = [one for one in group if not listed_entry(index, one.file.name)]
        for _, entry, file, _ in new:
            add_entry(index, file.name, entry | {"indexed_timestamp": time.time_ns() // 10**6})
        if new:
            _replace_index(folder, index)


def _replace_index(folder: Path, index: dict[str, Any]) -> None:
    """repodata.json comes last, so that a publish that was cut off does it all again."""
    for name in _DERIVED:
        (folder / name).unlink(missing_ok=True)
    for name, compress in _COMPRESSED.items():
        if (folder / name).exists():
            with replacing(folder / name) as partial:
                partial.write_bytes(compress(json.dumps(index).encode()))
    write_json(folder / "repodata.json", index)


def _read_index(folder: Path) -> dict[str, Any]:
    """The existing index. It is added to, never rebuilt: a stray file must not get listed."""
    file = folder / "repodata.json"
    try:
        stored: dict[str, Any] = _parse(file.read_bytes().strip() or b"{}")
        known = msgspec.convert(stored, _Index)
    except FileNotFoundError:
        return repodata(folder.name, {})
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise InputError(f"{file} is not a channel index: {error}") from error
    if elsewhere := known.info.get("base_url"):  # CEP 15
        raise InputError(
            f"{file} says that its packages are at {elsewhere}, so no client would find one "
            "copied beside it: publish with --upload-with"
        )
    return repodata(folder.name, {}) | stored


def _parse(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, UnicodeError):  # json is slower, but takes a BOM or NaN
        return json.loads(text)


def _conflict(package: _Package, index: dict[str, Any]) -> Finding | None:
    """Why the channel can't take this file under its name, if it can't."""
    artifact, entry, file, name = package
    listed = listed_entry(index, file.name)
    if not listed and file.name in index.get("removed", ()):
        return _withdrawn(name, artifact)
    stored = sha256_file(file) if file.exists() else None
    others = {f"sha256 {one}" for one in (listed.get("sha256"), stored) if one}
    others -= {f"sha256 {artifact.sha256}"}
    if not others and (listed.get("md5") or entry["md5"]) != entry["md5"]:
        others = {f"md5 {listed['md5']}"}
    if not others:
        return None
    return FILENAME_COLLISION.finding(
        artifact.package,
        "The channel already has this file name with other bytes",
        evidence=[
            name,
            *(f"there: {other}" for other in sorted(others)),
            f"here: sha256 {artifact.sha256}",
        ],
        fix="Raise `build: number:` or the version. A published file is never replaced."
        + ("" if listed else " The index doesn't list this one: remove it if it is left over."),
    )


def _withdrawn(name: str, artifact: Artifact) -> Finding:
    return FILENAME_COLLISION.finding(
        artifact.package,
        "The channel has withdrawn a file of this name",
        evidence=[name],
        fix="Raise `build: number:` or the version, or take the name off the index's `removed`.",
    )
