"""Snapshots on disk: one JSON object, in which each record is the list of its fields."""

import dataclasses
import functools
import json
import re
from collections.abc import Callable
from pathlib import Path
from types import UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from hetval.errors import InputError
from hetval.files import replacing
from hetval.model.abi import Snapshot
from hetval.model.types import RECORDS

FORMAT_KEY, FORMAT_VERSION = "hetval_snapshot", 1
MAX_BYTES = 128 << 20
_START = re.compile(rb"(\xef\xbb\xbf)?\s*\{")


def save_snapshot(snapshot: Snapshot, path: Path) -> None:
    """Write a snapshot, whole or not at all."""
    data = {FORMAT_KEY: FORMAT_VERSION, **vars(snapshot)}
    with replacing(path) as partial:
        partial.write_text(json.dumps(data, separators=(",", ":"), default=dataclasses.astuple))


def is_snapshot(path: Path) -> bool:
    """Whether a file starts as JSON does, which no binary or package does."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _START.match(file.read(256)) is not None


def load_snapshot(path: Path) -> Snapshot:
    """Read a snapshot, and refuse one that is damaged or from a later hetval."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than a snapshot may be ({MAX_BYTES >> 20} MiB)")
    try:
        data = json.loads(path.read_bytes())
        if FORMAT_KEY not in data:
            raise InputError(f"{path} is not a snapshot: `hetval snapshot` writes them")
        if (version := data[FORMAT_KEY]) != FORMAT_VERSION:
            raise InputError(f"{path} is a snapshot of format {version!r}: upgrade hetval")
        snapshot: Snapshot = _decoder(Snapshot)([data[key] for key in get_type_hints(Snapshot)])
        _check_rows(snapshot)
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise InputError(f"{path} is a damaged snapshot: {error}") from error
    return snapshot


@functools.cache
def _decoder(hint: Any) -> Callable[[Any], Any]:
    """What turns JSON into a value of the annotated type, or fails."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is tuple and arguments[-1] is ...:
        item = _decoder(arguments[0])
        return lambda value: tuple(map(item, value))
    if origin is Literal or origin is UnionType or hint in (str, int, bool):
        return functools.partial(_scalar, arguments or (hint,), origin is Literal)
    parts = [_decoder(part) for part in arguments or get_type_hints(hint).values()]
    build = (lambda *values: values) if origin is tuple else hint
    return lambda values: build(*(part(v) for part, v in zip(parts, values, strict=True)))


def _scalar(allowed: tuple[Any, ...], literal: bool, value: Any) -> Any:
    if (value if literal else type(value)) not in allowed:
        raise ValueError(f"{value!r:.40} is out of place")
    return value


def _check_rows(snapshot: Snapshot) -> None:
    count = len(snapshot.types)
    roots = [row for library in snapshot.libraries for row in library.enums]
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
        if not all(re.fullmatch(r"(sm|compute)_\d{1,5}[af]?", arch) for arch in code.archs):
            raise ValueError("it names an unknown GPU architecture")
