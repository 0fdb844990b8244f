"""`hetval snapshot`, and the snapshots that `diff` compares."""

from collections.abc import Sequence
from os import fspath
from pathlib import Path
from typing import Unpack

from hetval import ecosystems
from hetval.commands import Location, Paths, command, texts
from hetval.ecosystems import indexes
from hetval.ecosystems.base import Ecosystem
from hetval.ecosystems.indexes import IndexOptions
from hetval.ecosystems.targets import open_target, taken_for
from hetval.errors import InputError, UnavailableError, UnsolvableError
from hetval.facts.snapshot import snapshot_target
from hetval.facts.snapshot_file import is_snapshot, load_snapshot, save_snapshot
from hetval.model.abi import Snapshot
from hetval.model.report import Report, Unchecked


@command
def snapshot(
    target: Location,
    out: Location,
    *,
    channels: Paths = (),
    platform: str | None = None,
    headers: Location | None = None,
    **wheels: Unpack[IndexOptions],
) -> Report:
    """Save a release's ABI, for a later `diff`."""
    out = Path(out)
    if out.exists() and not _is_saved(fspath(out)) and out.stat().st_size:
        raise InputError(f"{out} exists and is not a snapshot, so it was left as it is")
    with indexes.using(**wheels):
        taken = with_libraries(snapshot_of(fspath(target), texts(channels), platform, headers))
    save_snapshot(taken, out)
    why = "only symbols were saved: there is no debug information and no header for them"
    untyped = [
        Unchecked(library.path, "types", why)
        for library in taken.libraries
        if not library.is_module
        and not any(export.debug_type or export.header_type for export in library.exports)
    ]
    symbols = sum(len(library.exports) for library in taken.libraries)
    return Report(
        unchecked=(*taken.unchecked, *untyped),
        binaries=taken.binaries,
        summary=(
            *taken_for(fspath(target)),
            f"Saved the ABI of {taken.spec or taken.label} ({symbols:,} symbols) to {out}.",
        ),
    )


def snapshot_of(
    text: str,
    channels: Sequence[str] = (),
    platform: str | None = None,
    headers: Location | None = None,
    among: Sequence[str] = (),
    hashed: bool = True,
) -> Snapshot:
    """The ABI of what the user named: any target that `check` takes, or a saved snapshot."""
    if _is_saved(text):
        saved = load_snapshot(Path(text))
        if headers and not any(library.headers for library in saved.libraries):
            raise InputError(f"{text} was saved without headers; use `hetval snapshot --headers`")
        return saved
    given = Path(headers) if headers else None
    # A package's dependencies, and so a channel, are needed only if its headers include theirs.
    with (ecosystems.claiming(text) or Ecosystem()).unpack(text, platform, among) as unpacked:
        alone = snapshot_target(unpacked, given, hashed) if unpacked else None
    if alone and (not alone.unchecked or Path(text).is_dir()):
        return alone
    try:
        with open_target(text, channels, platform) as target:
            return snapshot_target(target, given, hashed)
    except (UnavailableError, UnsolvableError, InputError):
        if alone is None:
            raise
        return alone


def _is_saved(text: str) -> bool:
    """A lock file is JSON too."""
    return is_snapshot(Path(text)) and not ecosystems.claiming(text)


def with_libraries(snapshot: Snapshot) -> Snapshot:
    """Refuse a release that every other would seem compatible with."""
    if not snapshot.libraries and not snapshot.gpu_code:
        raise InputError(f"{snapshot.label} holds no shared library and no GPU code")
    return snapshot
