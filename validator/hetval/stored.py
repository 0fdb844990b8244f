"""Stored JSON as typed records. Anything else is a `ValueError` that says where it differs."""

import json
from pathlib import Path
from typing import TypeVar

from hetval.errors import InputError

Record = TypeVar("Record")


def typed(data: object, kind: type[Record]) -> Record:
    """Plain data as a record."""
    import msgspec  # late: checking loose files reads nothing stored

    return msgspec.convert(data, kind)


def load(path: Path, kind: type[Record], most_bytes: int = 128 << 20) -> Record:
    """A file as a record. `json` parses it, since msgspec refuses the names that aren't UTF-8."""
    if path.stat().st_size > most_bytes:
        raise InputError(f"{path} is larger than the limit of {most_bytes >> 20} MiB")
    try:
        return typed(json.loads(path.read_bytes()), kind)
    except RecursionError:
        raise ValueError("it nests too deeply") from None
