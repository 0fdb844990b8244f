"""Compare the ABIs of Spack builds. Nothing of them is run."""

import functools
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from hetval.cache import cache_dir
from hetval.ecosystems.spack.builds import Build
from hetval.ecosystems.spack.prefix import Prefixes
from hetval.errors import InputError
from hetval.facts.headers.probe import find_compiler
from hetval.facts.snapshot import snapshot_target
from hetval.facts.snapshot_file import load_snapshot, save_snapshot
from hetval.files import digest, own_code
from hetval.findings.compare import compare_releases
from hetval.model.abi import Snapshot
from hetval.model.release import Advice, Release, Succession
from hetval.model.report import NOWHERE, Place, Report
from hetval.rules.release.ranges import series


class Comparer:
    """`builds` has all that are compared, and the dependencies whose headers they may include."""

    def __init__(self, builds: Iterable[Build]):
        self._builds = {build.hash: build for build in builds}
        self.snapshot = functools.lru_cache(4)(self._load)
        self._reports: dict[tuple[Build, Build], Report] = {}

    def compare(self, old: Build, new: Build) -> Report:
        """As `hetval diff`."""
        if (old, new) not in self._reports:
            self._reports[old, new] = compare_releases(self.snapshot(old), self.snapshot(new))
        return self._reports[old, new]

    def succession(self, old: Build, new: Build, recipe: Place = NOWHERE) -> Succession:
        """The comparison, as the release rules take it."""
        return Succession(_release(old), _release(new), self.compare(old, new), recipe)

    def _load(self, build: Build) -> Snapshot:
        """Remembered by the archive's bytes. One with gaps is read again in the next run."""
        if not build.identity:
            return self._read(build)
        key = digest("spack", build.identity, own_code(), *map(find_compiler, ("c", "c++")))
        saved = cache_dir("abi") / f"{key}.json"
        with FileLock(saved.with_suffix(".lock")):
            with suppress(FileNotFoundError, InputError):
                return load_snapshot(saved)
            if not (snapshot := self._read(build)).unchecked:
                save_snapshot(snapshot, saved)
            return snapshot

    def _read(self, build: Build) -> Snapshot:
        keys = [node["hash"] for node in build.spec.closure() if node["hash"] in self._builds]
        # Short, since a binary has room only for a prefix as long as the one it was built in.
        with TemporaryDirectory(prefix="hv") as scratch:
            places = {key: Path(scratch, str(n)).resolve() for n, key in enumerate(keys)}
            builds = {key: self._builds[key] for key in keys} | {build.hash: build}
            prefixes = {key: one.prefix(places[key], places) for key, one in builds.items()}
            target = Prefixes(prefixes).target(prefixes[build.hash])
            # A target of one file is compared even if it is a program. A package's are not.
            files = (*target.files, target.root) if len(target.files) == 1 else target.files
            return snapshot_target(replace(target, files=files))


def _release(build: Build) -> Release:
    """A package exports no pin: unless a dependant's recipe gives a range, any version will do."""

    def repinned(parts: int) -> Advice:
        line = f'depends_on("{build.name}@{series(build.version, parts)}")'
        return Advice("package.py", line, ())

    return Release(build.name, build.version, build.hash, (), lambda *_: True, repinned)
