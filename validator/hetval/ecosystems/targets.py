"""From what the user typed to files on disk."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from hetval import ecosystems
from hetval.binary.packed import packed
from hetval.binary.read import read_binaries
from hetval.ecosystems.base import Parts
from hetval.errors import InputError, UnavailableError
from hetval.files import files_under, paths_in
from hetval.groups import distinct, group
from hetval.model.binary import CorruptBinaryError
from hetval.model.packager import LOOSE
from hetval.model.target import Target


@contextmanager
def open_target(
    text: str,
    channels: Sequence[str] = (),
    platform: str | None = None,
    *,
    partial: bool = False,
    among: Sequence[str] = (),
) -> Iterator[Target]:
    """A file, a folder, or whatever an ecosystem claims: a package file or a spec.

    A package or spec is installed with its dependencies into an environment that lasts as long
    as the block. `channels` and `platform` say where from; the default is conda-forge, for this
    machine. With `partial`, a package file whose dependencies are not to be had comes alone.
    It may depend on the package files `among` which it was named. A name that stands for several
    installed packages gives them as one environment.
    """
    folder = Path(text).resolve() if os.path.isdir(text) else None
    if known := folder and _installed_in(folder, text):
        yield known
    elif opening := _parts_of(text, channels):
        with opening as parts:
            yield _together(text, parts)
    elif folder:
        yield _plain(folder, text)
    elif ecosystem := ecosystems.claiming(text):
        with ExitStack() as stack:
            try:
                installing = ecosystem.install_among(text, among, channels, platform, partial)
                target = stack.enter_context(installing)
            except InputError as error:
                raise InputError("\n".join([str(error).rstrip(), *taken_for(text)])) from error
            yield target
    elif os.path.isfile(text):
        real = Path(text).resolve()
        with suppress(CorruptBinaryError):  # that is for the command to report
            if not read_binaries(real):
                what = packed(real) or "not an ELF or Mach-O binary, or a static archive"
                raise InputError(f"{text} is {what}")
        yield _loose(text, real.parent, (real,))
    else:
        problem = "is not a file or folder" if os.path.lexists(Path(text)) else "does not exist"
        raise InputError(f"{text!r} {problem}")


def folder_target(folder: Path, label: str) -> Target:
    """An ecosystem's environment or prefix, or else a plain folder, with all that is in it."""
    root = folder.resolve()
    return _installed_in(root, label) or _plain(root, label)


class Expanded(NamedTuple):
    """What one name stands for, where each package is judged by itself."""

    names: Sequence[str] = ()  # for `open_target`
    installed: Mapping[str, Callable[[], Target]] = {}
    rest: Target | None = None  # a folder's other files
    summary: tuple[str, ...] = ()


def expand(text: str, channels: Sequence[str], stack: ExitStack) -> Expanded:
    """The packages in a plain folder, or the installed ones that a name stands for; or itself."""
    root = Path(text).resolve()
    if os.path.isdir(text) and (known := _installed_in(root, text)):
        return Expanded(installed={text: lambda: known})
    if opening := _parts_of(text, channels):
        parts = stack.enter_context(opening)
        rest = _rest(text, parts)
        if rest and not parts.openers:
            return Expanded(installed={text: lambda: rest}, summary=(parts.summary,))
        return Expanded((), parts.openers, rest, (parts.summary,))
    if os.path.isdir(text):
        listings = (ecosystem.packages_in(Path(text)) for ecosystem in ecosystems.every())
        if found := [listing for listing in listings if listing[0]]:
            others = set.intersection(*(set(others) for _, others in found))
            files = paths_in(root, (str(file.relative_to(text)) for file in others))
            names = [str(package) for packages, _ in found for package in packages]
            return Expanded(names, rest=_loose(text, root, files))
        return Expanded(installed={text: lambda: _plain(root, text)})
    return Expanded([text], summary=taken_for(text))


def taken_for(text: str) -> tuple[str, ...]:
    """A sentence on a bare name, which might have meant any ecosystem's package."""
    owner = None if os.path.lexists(text) or "::" in text else ecosystems.claiming(text)
    if not owner or owner.packager.name != ecosystems.DEFAULT:
        return ()
    name = re.split(r"[\s=<>!\[]", text.strip())[0]
    others = (other for other in ecosystems.every() if other.scheme)
    hints = "".join(f"; {other.packager.title}'s is {other.scheme}{name}" for other in others)
    return (f"Took {text!r} for a {owner.packager.title} package{hints}.",)


def _installed_in(root: Path, label: str) -> Target | None:
    known = (ecosystem.installed_in(root, label) for ecosystem in ecosystems.every())
    target = next(filter(None, known), None)
    for ecosystem in ecosystems.every():
        target = target and ecosystem.with_own_packages(target)
    return target


def _parts_of(text: str, channels: Sequence[str]) -> AbstractContextManager[Parts] | None:
    return next(filter(None, (one.parts(text, channels) for one in ecosystems.every())), None)


def _rest(text: str, parts: Parts) -> Target | None:
    root = Path(text).resolve()
    files = paths_in(root, (str(file.relative_to(root)) for file in parts.others))
    return _loose(text, root, files) if files or not parts.openers else None


def _together(label: str, parts: Parts) -> Target:
    """One release, which has one build of each package."""
    for same in group(parts.openers, lambda name: name.partition("@")[0]).values():
        if same[1:]:
            raise InputError(f"{label} has several builds of one package: name {' or '.join(same)}")
    opened = [_opened(name, opener) for name, opener in parts.openers.items()]
    rest = _rest(label, parts)
    if not opened or not (opened[1:] or rest):
        return rest or opened[0]
    files = distinct(*(target.files for target in [*opened, *([rest] if rest else [])]))
    packages = distinct(*(target.packages for target in opened))
    return Target(label, opened[0].packager, Path(label).resolve(), files, packages)


def _opened(name: str, opener: Callable[[], Target]) -> Target:
    try:
        return opener()
    except UnavailableError as error:
        raise UnavailableError(f"{name}: {error}") from error


def _plain(root: Path, label: str) -> Target:
    return _loose(label, root, paths_in(root, files_under(root)))


def _loose(label: str, root: Path, files: tuple[Path, ...]) -> Target:
    around = filter(None, (ecosystem.environment_around(root) for ecosystem in ecosystems.every()))
    return Target(label, LOOSE, root, files, environment=next(around, None))
