"""Compare the ABIs of conda packages, and remember the answers by the packages' bytes."""

import contextlib
import functools
import re
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock
from rattler import RepoDataRecord

from hetval import stored
from hetval.cache import cache_dir
from hetval.ecosystems.conda import package
from hetval.ecosystems.conda.linkage import linkage_of
from hetval.ecosystems.conda.prefix import conda_target
from hetval.ecosystems.conda.published import Build, release_of
from hetval.ecosystems.conda.recipes import locate, read_text
from hetval.ecosystems.conda.repin import RecipeText
from hetval.ecosystems.conda.solver import Solver, install, local_file
from hetval.errors import InputError, UnavailableError, UnsolvableError
from hetval.facts.headers.catalog import is_header
from hetval.facts.headers.probe import find_compiler
from hetval.facts.snapshot import snapshot_target
from hetval.facts.snapshot_file import load_snapshot, save_snapshot
from hetval.files import digest, own_code, sha256_file, write_json
from hetval.findings.compare import compare_releases
from hetval.model.abi import Snapshot
from hetval.model.release import Linkage, Succession
from hetval.model.report import Report, Unchecked
from hetval.model.target import Target
from hetval.progress import activity
from hetval.report.json import from_data, to_data

_VERSIONED = re.compile(r"\.so\.\d|\.\d+\.dylib$")


class Side(NamedTuple):
    """One package of a comparison."""

    build: Build
    companions: tuple[Build, ...] = ()  # other outputs of its recipe, which may hold its headers
    offered: tuple[RepoDataRecord, ...] = ()  # what it may depend on that no channel lists
    holders: tuple[Build, ...] = ()  # dependencies that took over files from its last build

    @property
    def builds(self) -> tuple[Build, ...]:
        """The packages that are read."""
        return self.build, *self.companions, *self.holders

    @property
    def key(self) -> str:
        """All that decides its snapshot."""
        return digest(_tools(), [item.identity for item in self.builds], len(self.holders))


class Comparer:
    """Installs packages only to read them: no script or program of theirs is run."""

    def __init__(self, solver: Solver):
        self._solver = solver

    def compare(self, old: Side, new: Side) -> Report:
        """As `hetval diff`."""
        saved = cache_dir("abi") / f"{old.key}-{new.key}.json"
        with contextlib.suppress(FileNotFoundError, ValueError, InputError):
            return from_data(stored.load(saved, dict[str, Any]))
        # One side's headers compile while the other's are read.
        with activity(f"comparing the ABI of {new.build.name}"), ThreadPoolExecutor(2) as pool:
            report = compare_releases(*pool.map(self.snapshot, (old, new)))
        if _snapshot_file(old).exists() and _snapshot_file(new).exists():
            with FileLock(saved.with_suffix(".lock")):
                write_json(saved, to_data(report))
        return report

    def succession(self, old: Side, new: Side, recipe: Path | None = None) -> Succession:
        """The comparison with both releases' pins. `recipe` is the new one's, if it is at hand."""
        text = RecipeText(recipe.name, read_text(recipe)) if recipe else None
        return Succession(
            release_of(old.build, old.companions),
            release_of(new.build, new.companions, text),
            self.compare(old, new),
            locate(r"\brun_exports", [recipe] if recipe else []),
        )

    def linkage(self, side: Side) -> dict[str, Linkage]:
        """What each of its binaries links."""
        saved = _linkage_file(side)
        with contextlib.suppress(FileNotFoundError, InputError):
            return stored.load(saved, dict[str, Linkage])
        with installed(self._installable([side.build.record]), side.build.name) as target:
            return _save_linkage(side, target)

    def _installable(self, records: list[RepoDataRecord]) -> list[RepoDataRecord]:
        """A noarch Python package has no place for its modules without a Python."""
        if not any(record.noarch.python for record in records):
            return records
        pythons = self._solver.search("python <4")
        if not pythons:
            raise UnavailableError("no channel has a python to unpack it beside")
        return [*records, pythons[-1]]

    def snapshot(self, side: Side) -> Snapshot:
        """Its ABI."""
        saved = _snapshot_file(side)
        with FileLock(saved.with_suffix(".lock")):
            with contextlib.suppress(FileNotFoundError, InputError):
                return load_snapshot(saved)
            builds = {item.name: item for item in side.builds}
            own = [item.record for item in builds.values()]
            snapshot, whole = _read(side, self._installable(own))
            if not whole:
                extra = [*own, *(r for r in side.offered if r.name.normalized not in builds)]
                try:
                    records = self._solver.solve([b.spec for b in builds.values()], extra=extra)
                    snapshot, _ = _read(side, records)
                except UnsolvableError:
                    return snapshot  # it says what it lacks; the next run tries again
            save_snapshot(snapshot, saved)
            return snapshot


@contextlib.contextmanager
def installed(records: Sequence[RepoDataRecord], name: str) -> Iterator[Target]:
    """The package `name`, in an environment of just these records."""
    for record in records:
        if file := local_file(record):
            package.vet(file)
            if record.sha256 and record.sha256.hex() != sha256_file(file):
                raise InputError(f"{file} is not the file that its channel lists")
    with tempfile.TemporaryDirectory(dir=cache_dir("work")) as prefix:
        install(records, Path(prefix))
        yield conda_target(Path(prefix), name)


def _read(side: Side, records: Sequence[RepoDataRecord]) -> tuple[Snapshot, bool]:
    """The snapshot, and whether these records hold all that its headers and links refer to."""
    with installed(records, side.build.name) as target:
        _save_linkage(side, target)  # while it is unpacked
        # A link under a SONAME may hand a library over to another package, as GSL does with its
        # CBLAS. A `-devel` package's plain `libx.so` doesn't make the library its own.
        own = {*target.files, *_files_of(side.holders, target)}
        foreign = {path for path in own if path.is_symlink() and path.resolve() not in own}
        handed_over = {path for path in foreign if _VERSIONED.search(path.name)}
        heirs = {path.resolve() for path in handed_over if path.exists()}
        heirs = {path for path in heirs if path.is_relative_to(target.root)}
        files = sorted(own - foreign | handed_over | heirs)
        theirs = _files_of(side.companions, target)
        files += [path for path in theirs if is_header(path, target.root)]
        # A target of one file is compared even if it is a program; a package's programs are not.
        files += [target.root] if len(files) == 1 else []
        snapshot = snapshot_target(replace(target, files=tuple(files)))
        why = "it is a link to a file that no installed package has"
        broken = [path.name for path in sorted(handed_over) if not path.exists()]
    gaps = (*snapshot.unchecked, *(Unchecked(name, "its ABI", why) for name in broken))
    return replace(snapshot, unchecked=gaps), not gaps


def _files_of(builds: Sequence[Build], target: Target) -> list[Path]:
    names = {item.name for item in builds}
    return [p.root / file for p in target.packages if p.name in names for file in p.files]


def _save_linkage(side: Side, target: Target) -> dict[str, Linkage]:
    saved, found = _linkage_file(side), linkage_of(target)
    with FileLock(saved.with_suffix(".lock")):
        write_json(saved, found)
    return found


def _linkage_file(side: Side) -> Path:
    return cache_dir("abi") / f"{digest(_tools(), side.build.identity)}.linkage.json"


def _snapshot_file(side: Side) -> Path:
    return cache_dir("abi") / f"{side.key}.json"


@functools.cache
def _tools() -> str:
    """hetval's own code, and the compilers that read headers."""
    return digest(own_code(), find_compiler("c"), find_compiler("c++"))
