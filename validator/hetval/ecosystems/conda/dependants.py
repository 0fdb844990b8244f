"""The packages of a channel that depend on another."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from rattler import RepoDataRecord

from hetval.cache import cache_dir
from hetval.ecosystems.conda import published
from hetval.ecosystems.conda.network import Network, file_in
from hetval.ecosystems.conda.repodata_patch import admitted, patch_text, pins_on, subject_of
from hetval.ecosystems.conda.solver import Solver, local_file
from hetval.ecosystems.conda.targets import unpacked_target
from hetval.ecosystems.users import Build, Source
from hetval.errors import UnavailableError
from hetval.files import digest
from hetval.groups import group
from hetval.model.target import Target
from hetval.progress import say

_AT_ONCE = 8  # downloads; an interruption loses at most these


class Dependants:
    """See `Channel`."""

    def __init__(self, channel: str, platform: str):
        self._channel, self._solver = channel, Solver([channel], platform)
        self._given: dict[str, RepoDataRecord] = {}
        self._known: dict[str, list[RepoDataRecord]] = {}  # all that depend on each name
        self._failed: dict[str, UnavailableError] = {}
        self.notes: list[str] = []
        self.rebuilt: list[str] = []

    def users_of(self, build: Build, successor: Build | None, all_builds: bool) -> list[Source]:
        if build.name not in self._known:
            self._known[build.name] = self._solver.dependants(build.name)
        # A package may be there in two formats, of which `.conda` is the smaller.
        ordered = sorted(self._known[build.name], key=lambda r: r.file_name.endswith(".conda"))
        builds = list({subject_of(r): r for r in ordered if r.name != build.name}.values())
        fitting = [record for record in builds if admitted(record, build)]
        rebuilt = [r for r in builds if successor and admitted(r, successor)]
        newest = set(map(subject_of, _newest([*fitting, *rebuilt])))
        rebuilt = [r for r in rebuilt if subject_of(r) in newest and not admitted(r, build)]
        self.rebuilt += map(subject_of, sorted(rebuilt))
        chosen = [r for r in fitting if all_builds or subject_of(r) in newest]
        if not self.notes:
            self.notes.append(self._account(build, len(builds), len(fitting), len(chosen)))
        fresh = {subject_of(r): r for r in sorted(chosen) if subject_of(r) not in self._given}
        self._given |= fresh
        self._download(list(fresh.values()), build.name)
        return [Source(subject, partial(self._opened, record)) for subject, record in fresh.items()]

    def admits(self, subject: str, build: Build) -> bool | None:
        record = self._given.get(subject)
        return admitted(record, build) if record and pins_on(record, build.name) else None

    def patch(self, subjects: Sequence[str], old: Build, new: Build) -> str:
        broken = [self._given[subject] for subject in subjects]
        return patch_text(broken, self._known[old.name], old, new)

    def _account(self, build: Build, depending: int, fitting: int, chosen: int) -> str:
        line = (
            f"In {self._channel}, {depending:,} builds depend on {build.name}, and {fitting:,} "
            f"admit {build.version}."
        )
        older = f" Left out {fitting - chosen:,} with newer builds; --all-builds takes them too."
        return line + older * (fitting > chosen)

    def _download(self, records: Sequence[RepoDataRecord], name: str) -> None:
        """What has arrived is kept, so a later run goes on from there."""
        remote = [record for record in records if not local_file(record)]
        absent = [record for record in remote if not _file_of(record).exists()]
        if remote:
            size = sum(record.size or 0 for record in absent) / (1 << 20)
            say(
                f"Will download {len(absent):,} of {len(remote):,} users of {name}, {size:,.1f} "
                f"MiB; {len(remote) - len(absent):,} are in the cache"
            )
        network = Network()
        for start in range(0, len(absent), _AT_ONCE):
            batch = absent[start : start + _AT_ONCE]
            with suppress(UnavailableError):
                _fetch(network, batch)
            for record in (record for record in batch if not _file_of(record).exists()):
                try:
                    _fetch(network, [record])
                except UnavailableError as error:
                    self._failed[record.url] = error
            if len(batch) > 1 and all(record.url in self._failed for record in batch):
                raise self._failed[batch[0].url]  # the channel is down

    @contextmanager
    def _opened(self, record: RepoDataRecord) -> Iterator[Target]:
        if record.url in self._failed:
            raise self._failed[record.url]
        with unpacked_target(local_file(record) or _file_of(record)) as target:
            assert target.package
            # The channel's index has the patches.
            yield replace(target, package=replace(target.package, depends=tuple(record.depends)))


def _newest(records: Sequence[RepoDataRecord]) -> Iterator[RepoDataRecord]:
    """Each variant's last builds. One release has several where only the hash tells them apart."""
    builds = map(published.Build, records)
    for same in group(builds, lambda b: (b.name, b.record.subdir, b.label)).values():
        last = max(build.release for build in same)
        yield from (build.record for build in same if build.release == last)


def _file_of(record: RepoDataRecord) -> Path:
    checksum = record.sha256 or record.md5
    return file_in(
        cache_dir("users") / (checksum.hex() if checksum else digest(record.url)), record
    )


def _fetch(network: Network, records: Sequence[RepoDataRecord]) -> None:
    with tempfile.TemporaryDirectory(dir=cache_dir("work")) as folder:
        files = {Path(folder, str(number)): record for number, record in enumerate(records)}
        network.download(files)
        for file, record in files.items():
            _file_of(record).parent.mkdir(exist_ok=True)
            os.replace(file, _file_of(record))
