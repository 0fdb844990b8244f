"""`hetval impact`."""

import os
from collections.abc import Sequence
from contextlib import ExitStack
from os import fspath
from pathlib import Path
from typing import Unpack

from hetval.analysis.impact.changes import Changes
from hetval.commands import Location, Paths, command, texts
from hetval.commands.snapshot import snapshot_of
from hetval.ecosystems import indexes
from hetval.ecosystems.indexes import IndexOptions
from hetval.ecosystems.targets import taken_for
from hetval.ecosystems.users import build_of, channel_named
from hetval.errors import InputError
from hetval.facts.same_code import SameCode
from hetval.files import replacing
from hetval.findings.impact import library_gaps, overview, report_of, title_of
from hetval.groups import distinct
from hetval.memory import collecting_after
from hetval.model.impact import Verdict
from hetval.model.report import Report
from hetval.runs.survey import Survey


@command
def impact(
    old: Location,
    new: Location,
    users: Paths = (),
    *,
    channels: Paths = (),
    platform: str | None = None,
    headers: tuple[Location, Location] | None = None,
    all_builds: bool = False,
    repodata_patch: Location | None = None,
    **wheels: Unpack[IndexOptions],
) -> Report:
    """Tell, in the report's `details["users"]`, which users of `old` break with `new`."""
    names, channels, sides = distinct(texts(users)), texts(channels), (fspath(old), fspath(new))
    if not names or not all(name.strip() for name in names):
        raise InputError("--users needs a folder, a package, an environment, a store or a channel")
    if repodata_patch and sum(bool(channel_named(n, channels, platform)) for n in names) != 1:
        raise InputError("--repodata-patch needs one conda channel among --users")
    with indexes.using(**wheels), collecting_after(200_000), ExitStack() as stack:
        before, after = (
            snapshot_of(side, channels, platform, own, sides)
            for side, own in zip(sides, headers or (None, None), strict=True)
        )
        if not before.libraries:
            raise InputError(f"{before.label} holds no shared library")
        if repodata_patch and (not before.package or before.package != after.package):
            raise InputError("--repodata-patch needs OLD and NEW to be builds of one conda package")
        places = [Path(side).resolve() if os.path.exists(side) else None for side in sides]
        changes = Changes(before, after, SameCode(places))
        survey = Survey(changes, stack, all_builds, places)
        survey.add(names, channels, platform)
        verdicts = survey.verdicts()
    notes = [note for channel in survey.channels for note in channel.notes]
    report = report_of(verdicts, title_of(after)) + Report.of(distinct(library_gaps(changes)))
    report += Report(binaries=survey.binaries, summary=(*distinct(*map(taken_for, sides)), *notes))
    report += overview(verdicts)
    if repodata_patch:
        report += _write_patch(Path(repodata_patch), survey, changes, verdicts)
    return report


def _write_patch(file: Path, survey: Survey, changes: Changes, users: Sequence[Verdict]) -> Report:
    broken = [user.subject for user in users if user.impact == "breaks" and user.admits_new]
    text = survey.channels[0].patch(broken, build_of(changes.old), build_of(changes.new))
    with replacing(file) as partial:
        partial.write_text(text, encoding="utf-8")
    if not broken:
        return Report.saying(f"No broken user admits the new release, so {file} is empty.")
    return Report.saying(f"Wrote the repodata patch for {len(broken):,} of them to {file}.")
