"""What `matrix` and `validate` were asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class Request:
    """The recipes, and which of their variants."""

    recipes: Path
    backend: str = "conda"  # an ecosystem's name
    select: tuple[tuple[str, str], ...] = ()  # one key's values are alternatives
    changed_since: str | None = None
    cover: Literal["pairs"] | None = None
    shard: tuple[int, int] | None = None  # (I, N), counted from 1
    channels: tuple[str, ...] = ()
    built: Path | None = None
    conda_externals: bool = False
    platforms: tuple[str, ...] = ()  # in lower case; none is this machine's
    skip_tests: bool = False
    build_tests: bool = False  # also run the tests that are part of each variant's build
