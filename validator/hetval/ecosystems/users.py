"""From what `--users` names to packages and binaries, which are opened one at a time."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from hetval import ecosystems
from hetval.ecosystems.base import Ecosystem
from hetval.ecosystems.targets import expand, open_target
from hetval.files import paths_in
from hetval.groups import group
from hetval.model.abi import Snapshot
from hetval.model.impact import User
from hetval.model.target import Package, Target


class Source(NamedTuple):
    """What holds one user or several."""

    label: str
    open: Callable[[], AbstractContextManager[Target]]
    named: bool = False  # by itself, and not as one of a folder's or a channel's
    prefix: str = ""  # goes before the names of its loose files


class Build(NamedTuple):
    """What a pin is held against."""

    name: str
    version: str
    build: str = ""


class Channel(Protocol):
    """Published packages, with an index of what each depends on."""

    notes: list[str]  # for the reader, on what was chosen
    rebuilt: list[str]  # the newest builds that admit only the successor, and are not read

    def users_of(self, build: Build, successor: Build | None, all_builds: bool) -> list[Source]:
        """Those whose pins admit it, less those given before. They are downloaded."""

    def admits(self, subject: str, build: Build) -> bool | None:
        """Whether a user's pins admit it; None if it has none on that package."""

    def patch(self, subjects: Sequence[str], old: Build, new: Build) -> str:
        """The change to the index that keeps `new` from these users."""


def build_of(release: Snapshot) -> Build:
    """The package that a release is."""
    return Build(release.package, release.version, release.build)


def channel_named(text: str, channels: Sequence[str], platform: str | None) -> Channel | None:
    """The channel, if the text names one."""
    found = (ecosystem.channel(text, channels, platform) for ecosystem in ecosystems.every())
    return next(filter(None, found), None)


def sources_of(
    text: str, channels: Sequence[str], platform: str | None, stack: ExitStack, alone: bool
) -> list[Source]:
    """Any target of `check`. Unless it is `alone`, its loose files are named as it was typed."""
    found = expand(text, channels, stack)
    folder = text if os.path.isdir(text) else os.path.dirname(text)
    prefix = "" if alone else os.path.join(folder, "")
    sources = [
        Source(name, partial(_alone, name, channels, platform), name == text, prefix)
        for name in found.names
    ]
    is_one = len(found.installed) == 1 and not found.rest
    for label, opener in found.installed.items():
        sources.append(Source(label, partial(_installed, opener), is_one, prefix))
    if rest := found.rest:
        sources.append(Source(text, partial(_installed, lambda: rest), False, prefix))
    return sources


def users_in(target: Target, source: Source) -> Iterator[User]:
    """Each package is a user, and so is each file that no package has."""
    if target.package:
        below = target.packages if target.packager.splices else ()
        yield _packaged(target, target.package, target.files)._replace(
            named=source.named, below=below
        )
        return
    owned: set[Path] = set()
    for package in target.packages:
        owned.update(files := paths_in(package.root, package.files))
        yield _packaged(target, package, files)
    loose = [file for file in target.files if file not in owned]
    for names in group(loose, os.path.realpath).values() if loose else ():
        file = min(names, key=Path.is_symlink)
        subject = source.prefix + str(file).removeprefix(f"{target.root}/")
        yield User(subject, target.root, (file,), loose, named=len(loose) == 1 and source.named)


def _packaged(target: Target, package: Package, files: Sequence[Path]) -> User:
    subject = package.spec or "-".join(filter(None, (package.name, package.version, package.build)))
    return User(subject, package.root, files, files, package, splices=target.packager.splices)


@contextmanager
def _installed(opener: Callable[[], Target]) -> Iterator[Target]:
    yield opener()


@contextmanager
def _alone(text: str, channels: Sequence[str], platform: str | None) -> Iterator[Target]:
    """A user's dependencies are not needed, so a package file is only unpacked."""
    with (ecosystems.claiming(text) or Ecosystem()).unpack(text) as unpacked:
        if unpacked:
            yield unpacked
            return
    with open_target(text, channels, platform, partial=True) as target:
        yield target
