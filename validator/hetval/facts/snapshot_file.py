"""Snapshots on disk: one JSON object, in which each record is the list of its fields."""

import json
from dataclasses import asdict, astuple
from pathlib import Path
from typing import Any

from hetval import patterns, stored
from hetval.errors import InputError
from hetval.files import replacing
from hetval.knowledge.gpus import arch_named, names_of
from hetval.model.abi import Snapshot
from hetval.model.report import Unchecked
from hetval.model.types import RECORDS

FORMAT_KEY, FORMAT_VERSION = "hetval_snapshot", 1
_START = patterns.lazy(rb"(\xef\xbb\xbf)?\s*\{")


def save_snapshot(snapshot: Snapshot, path: Path) -> None:
    """Write a snapshot, whole or not at all."""
    fields = {key: getattr(snapshot, key) for key in Snapshot.__annotations__}
    data = {FORMAT_KEY: FORMAT_VERSION, **fields}
    with replacing(path) as partial:
        text = json.dumps(data, separators=(",", ":"), default=astuple, check_circular=False)
        partial.write_text(text)


def is_snapshot(path: Path) -> bool:
    """Whether a file starts as JSON does, which no binary or package does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _START.match(file.read(256)) is not None


def load_snapshot(path: Path) -> Snapshot:
    """Read a snapshot, and refuse one that is damaged or from a later hetval."""
    try:
        data = stored.load(path, dict[str, Any])
        if FORMAT_KEY not in data:
            raise InputError(f"{path} is not a snapshot: `hetval snapshot` writes them")
        if (version := data[FORMAT_KEY]) != FORMAT_VERSION:
            raise InputError(f"{path} is a snapshot of format {version!r}: upgrade hetval")
        fields = {key: data[key] for key in Snapshot.__annotations__ if key in data}
        gaps = [asdict(Unchecked(*row)) for row in fields["unchecked"]]
        snapshot = stored.typed(fields | {"unchecked": gaps}, Snapshot)
        _check_rows(snapshot)
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"{path} is a damaged snapshot: {error}") from error
    return snapshot


def _check_rows(snapshot: Snapshot) -> None:
    count = len(snapshot.types)
    roots = [row for library in snapshot.libraries for row in library.enums]
    roots += [row for library in snapshot.libraries for row in library.parameter_enums]
    roots += [row for library in snapshot.libraries for row in library.loose_types]
    for library in snapshot.libraries:
        roots += [
            row or 0 for item in library.exports for row in (item.debug_type, item.header_type)
        ]
    if snapshot.types[0].kind != "void" or not all(0 <= row < count for row in roots):
        raise ValueError("a symbol's type is missing")
    for index, row in enumerate(snapshot.types):
        linked = (row.target, *row.arguments, *(item.type for item in row.members + row.virtuals))
        limit = count if row.kind in RECORDS else max(index, 1)
        if not all(0 <= other < limit for other in linked):
            raise ValueError("its types form a cycle or are missing")
    for code in snapshot.gpu_code:
        names_of(map(arch_named, code.archs))
