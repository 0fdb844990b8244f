"""From what the user typed to files on disk."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hetval import ecosystems
from hetval.binary.packed import packed
from hetval.binary.read import read_binaries
from hetval.errors import InputError
from hetval.files import files_under, paths_in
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
    It may depend on the package files `among` which it was named.
    """
    if os.path.isdir(text):
        yield folder_target(Path(text), text)
    elif ecosystem := ecosystems.claiming(text):
        with ecosystem.install_among(text, among, channels, platform, partial) as target:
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
    known = filter(None, (ecosystem.installed_in(root, label) for ecosystem in ecosystems.every()))
    return next(known, None) or _loose(label, root, paths_in(root, files_under(root)))


def packages_in(text: str) -> tuple[list[str], Target | None]:
    """The package files in a plain folder, and if there are any, the rest of it."""
    root = Path(text).resolve()
    is_plain = root.is_dir() and not any(e.installed_in(root, text) for e in ecosystems.every())
    for ecosystem in ecosystems.every() if is_plain else ():
        packages, others = ecosystem.packages_in(Path(text))
        if packages:
            files = paths_in(root, (str(file.relative_to(text)) for file in others))
            return list(map(str, packages)), _loose(text, root, files)
    return [], None


def _loose(label: str, root: Path, files: tuple[Path, ...]) -> Target:
    around = filter(None, (ecosystem.environment_around(root) for ecosystem in ecosystems.every()))
    return Target(label, LOOSE, root, files, environment=next(around, None))
