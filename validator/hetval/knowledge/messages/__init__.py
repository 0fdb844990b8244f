"""The messages that `explain` knows. Every .toml file in this folder is read."""

import functools
import tomllib
from pathlib import Path

from hetval.model.log import Known


@functools.cache
def known_messages() -> tuple[Known, ...]:
    """The entries by file name, and then as listed. Of two that match a line, the first wins."""
    files = sorted(Path(__file__).parent.glob("*.toml"))
    tables = (tomllib.loads(file.read_text(encoding="utf-8")) for file in files)
    return tuple(Known(**entry) for table in tables for entry in table["message"])
