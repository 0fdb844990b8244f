"""Install a conda package or spec, with nothing but what it declares, for a short while."""

import functools
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from rattler import RepoDataRecord

from hetval.cache import cache_dir
from hetval.ecosystems.conda import package
from hetval.ecosystems.conda.condarc import channel_urls, default_channels
from hetval.ecosystems.conda.prefix import conda_target
from hetval.ecosystems.conda.published import Build
from hetval.ecosystems.conda.solver import (
    PLATFORM,
    Solver,
    install,
    match_spec,
)
from hetval.errors import InputError, UnavailableError, UnsolvableError
from hetval.files import files_under, paths_in
from hetval.model.packager import LOOSE
from hetval.model.target import Package, Target
from hetval.progress import say


@contextmanager
def package_target(
    text: str,
    channels: Sequence[str],
    platform: str | None,
    alone_if_need_be: bool,
    beside: Sequence[Path] = (),
) -> Iterator[Target]:
    """The package that a file or spec stands for, in an environment of its own.

    The package files `beside` it outrank the channels.
    """
    unsolved = ""
    if os.path.isfile(text):
        record = package.record_for(Path(text))
        name = record.name.normalized
        if record.subdir.startswith("win") and beside[1:]:
            yield Target(text, LOOSE, Path(text), (), unread="Windows binaries are not read")
            return
        platform = platform or (PLATFORM if record.subdir == "noarch" else record.subdir)
        _check_platform(platform)
        try:
            records = _solve_file(Path(text), record, channels, platform, beside)
        except UnavailableError as error:
            if not alone_if_need_be:
                raise
            records, unsolved = [record], str(error)
    else:
        _check_platform(platform)
        name = _name_in(text)
        records = _solve_spec(text, channels, platform or PLATFORM)
    with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=cache_dir("work")) as folder:
        if len(records) > 1:
            say(f"Installing {name} and {len(records) - 1} dependencies")
        # As if for this machine: for macOS, rattler would call codesign. Nothing here is run.
        install(records, Path(folder))
        own = next(Build(record) for record in records if record.name.normalized == name)
        target = conda_target(Path(folder), name, own.packager)
        yield replace(target, label=text, unsolved=unsolved)


@contextmanager
def unpacked_target(path: Path) -> Iterator[Target]:
    """A package's own files, without its dependencies."""
    index = package.read_json(path, "index.json")
    with tempfile.TemporaryDirectory(prefix="hetval-") as folder:
        package.unpack(path, root := Path(folder).resolve())
        name, version, build = (str(index.get(key)) for key in ("name", "version", "build"))
        depends, platform = tuple(map(str, index.get("depends") or ())), index.get("subdir") or ""
        files = tuple(files_under(root, ["info"]))
        own = Package(name, version, build, root, files, depends, platform=str(platform))
        yield Target(str(path), LOOSE, root, paths_in(root, files), (), own)


@functools.cache
def _record(file: Path, *state: int) -> RepoDataRecord:
    return package.record_for(file)


def _check_platform(platform: str | None) -> None:
    if platform and not re.fullmatch(r"linux-(64|aarch64|ppc64le|s390x)|osx-(64|arm64)", platform):
        raise InputError(f"{platform!r} is not a Linux or macOS platform, such as linux-64")


def _name_in(text: str) -> str:
    name = match_spec(text).name
    exact = name.as_package_name() if name else None
    if exact is None:
        raise InputError(f"{text!r} is neither a file nor the spec of one conda package")
    return exact.normalized


def _solve_spec(text: str, channels: Sequence[str], platform: str) -> list[RepoDataRecord]:
    named, _, rest = text.rpartition("::")
    own = channel_urls([named]) if named else []
    spec = f"{own[0]}::{rest}" if len(own) == 1 else rest
    try:
        return Solver([*own, *(channels or default_channels())], platform).solve([spec])
    except UnsolvableError as error:
        message = f"{text!r} is not a file, and can't be installed as a conda spec on {platform}"
        raise InputError(f"{message}: {error}") from error


def _solve_file(
    path: Path,
    record: RepoDataRecord,
    channels: Sequence[str],
    platform: str,
    beside: Sequence[Path],
) -> list[RepoDataRecord]:
    if all(spec.startswith("__") for spec in record.depends):
        return [record]  # no channel is needed, so this works offline
    if not channels:
        # A package in a local channel, such as conda-bld, may depend on others beside it.
        home = path.absolute().parent.parent
        local = [str(home)] if (home / "noarch" / "repodata.json").is_file() else []
        channels = [*local, *default_channels()]
    solver, name = Solver(channels, platform), record.name.normalized
    listed = (_record(file, file.stat().st_mtime_ns, file.stat().st_size) for file in beside)
    # A solver takes no two records of one file name, and prefers .conda to .tar.bz2.
    others = {(r.subdir, r.file_name): r for r in listed if r.name != record.name}
    with suppress(UnsolvableError):  # they hide the channels' other versions
        if others:
            return solver.solve([name], extra=[record, *others.values()])
    try:
        return solver.solve([name], extra=[record])
    except UnsolvableError as error:
        message = f"the dependencies of {path.name} can't be installed (is a --channel missing?)"
        raise UnavailableError(f"{message}: {error}") from error
