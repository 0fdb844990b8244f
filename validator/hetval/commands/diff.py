"""`hetval diff`."""

from os import fspath

from hetval.commands import Location, Paths, command, texts
from hetval.commands.snapshot import snapshot_of, with_libraries
from hetval.findings.compare import compare_releases
from hetval.memory import collecting_after
from hetval.model.report import Report


@command
def diff(
    old: Location,
    new: Location,
    *,
    channels: Paths = (),
    platform: str | None = None,
    headers: tuple[Location, Location] | None = None,
) -> Report:
    """Tell, in the report's `change`, whether programs built against `old` work with `new`."""
    old_headers, new_headers = headers or (None, None)
    channels = texts(channels)
    with collecting_after(200_000):
        before = with_libraries(snapshot_of(fspath(old), channels, platform, old_headers))
        return compare_releases(before, snapshot_of(fspath(new), channels, platform, new_headers))
