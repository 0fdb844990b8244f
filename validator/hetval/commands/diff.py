"""`hetval diff`."""

import os
from contextlib import nullcontext
from functools import partial
from os import fspath
from typing import Unpack

from hetval import ecosystems
from hetval.ahead import ahead
from hetval.commands import Location, Paths, command, texts
from hetval.commands.snapshot import snapshot_of, with_libraries
from hetval.ecosystems import indexes
from hetval.ecosystems.indexes import IndexOptions
from hetval.ecosystems.targets import taken_for
from hetval.findings.compare import compare_releases
from hetval.findings.labels import labelled
from hetval.memory import collecting_later
from hetval.model.report import Report


@command
def diff(
    old: Location,
    new: Location,
    *,
    channels: Paths = (),
    platform: str | None = None,
    headers: tuple[Location, Location] | None = None,
    **wheels: Unpack[IndexOptions],
) -> Report:
    """Tell, in the report's `change`, whether programs built against `old` work with `new`."""
    old_headers, new_headers = headers or (None, None)
    channels = texts(channels)
    both = [fspath(old), fspath(new)]
    with indexes.using(**wheels), collecting_later(2_000_000):
        take = partial(snapshot_of, channels=channels, platform=platform, among=both, hashed=False)
        take_new = partial(take, fspath(new), headers=new_headers and fspath(new_headers))
        with ahead(take_new) if _is_local(fspath(new)) else nullcontext(take_new) as taken:
            before = with_libraries(take(fspath(old), headers=old_headers))
            after = taken()
        report = compare_releases(before, after)
    if before.spec or after.spec:
        names = (side.spec or side.label for side in (before, after))
        report += Report.saying(f"Compared {' with '.join(names)}.")
    report = labelled(report, after.spec, first=True) if after.spec else report
    return report + Report.saying(*taken_for(fspath(old)), *taken_for(fspath(new)))


def _is_local(text: str) -> bool:
    """Whether it is read with no channel or index, whose logins stay in this process."""
    return os.path.exists(text) and not ecosystems.claiming(text)
