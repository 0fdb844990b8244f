"""What `matrix` and `validate` were asked for."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from hetval.errors import InputError

if TYPE_CHECKING:
    from hetval.ecosystems.base import Backend


@dataclass(frozen=True)
class Request:
    """The recipes, and which of their variants."""

    recipes: Path
    backend: Literal["conda", "spack"] = "conda"
    select: tuple[tuple[str, str], ...] = ()  # one key's values are alternatives
    changed_since: str | None = None
    cover_pairs: bool = False
    shard: tuple[int, int] | None = None  # (I, N), counted from 1
    channels: tuple[str, ...] = ()
    built: Path | None = None
    conda_externals: bool = False

    def open_backend(self) -> "Backend":
        """Read the recipes."""
        if self.backend == "spack":
            if self.built:
                raise InputError("--built takes conda packages; it can't go with --backend spack")
            if self.channels:
                raise InputError("--channel is conda's; it can't go with --backend spack")
            from hetval.ecosystems.spack.backend import SpackBackend

            return SpackBackend(self.recipes, conda_externals=self.conda_externals)
        if self.conda_externals:
            raise InputError("--conda-externals needs --backend spack")
        from hetval.ecosystems.conda.backend import CondaBackend

        return CondaBackend(self.recipes, self.channels, self.built)
