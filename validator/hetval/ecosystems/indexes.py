"""Where wheels come from and which Python they are for, as one command was told."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from os import PathLike, fspath
from typing import NamedTuple, TypedDict, Unpack

from hetval.logins import take

_Place = str | PathLike[str]


class IndexOptions(TypedDict, total=False):
    """The keywords of a command that takes wheels. They are pip's options."""

    index_url: str | None
    extra_index_url: str | Iterable[str]
    find_links: _Place | Iterable[_Place]
    no_index: bool
    python_version: str | None


class Indexes(NamedTuple):
    """The same, as they are used. A URL keeps its login."""

    index_url: str | None = None
    extra_index_url: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False
    python_version: str | None = None


_GIVEN = ContextVar[Indexes | None]("indexes", default=None)


def given() -> Indexes:
    """Those of the command that is running."""
    return _GIVEN.get() or Indexes()


@contextmanager
def using(**options: Unpack[IndexOptions]) -> Iterator[None]:
    """Open the block's targets with these."""
    extra, links = options.pop("extra_index_url", ()), options.pop("find_links", ())
    indexes = Indexes(**options)._replace(extra_index_url=_each(extra), find_links=_each(links))  # type: ignore[arg-type]
    for url in (indexes.index_url or "", *indexes.extra_index_url, *indexes.find_links):
        take(url)
    token = _GIVEN.set(indexes)
    try:
        yield
    finally:
        _GIVEN.reset(token)


def _each(values: _Place | Iterable[_Place]) -> tuple[str, ...]:
    each = [values] if isinstance(values, str | PathLike) else values
    return tuple(fspath(one) for one in each)
