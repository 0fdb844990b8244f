"""From what the user typed to files on disk."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from hetval.binary.read import read_binaries
from hetval.ecosystems.conda import prefix as conda_prefix
from hetval.ecosystems.spack import prefix as spack_prefix
from hetval.errors import InputError
from hetval.files import files_under
from hetval.model.binary import CorruptBinaryError
from hetval.model.target import Claims, Target

_PACKAGE_SUFFIXES = (".conda", ".tar.bz2")
_FILE_SUFFIXES = (".so", ".a", ".o", ".dylib", *_PACKAGE_SUFFIXES)


@contextmanager
def open_target(
    text: str, channels: Sequence[str] = (), platform: str | None = None, *, partial: bool = False
) -> Iterator[Target]:
    """A file, folder, conda environment, Spack prefix, conda package or conda spec.

    A package or spec is installed with its dependencies into an environment that lasts as long
    as the block. `channels` and `platform` say where from; the default is conda-forge, for this
    machine. With `partial`, a package file whose dependencies are not to be had comes alone.
    """
    path = Path(text)
    if text and os.path.isdir(path):
        yield folder_target(path, text)
    elif os.path.isfile(path) and not text.lower().endswith(_PACKAGE_SUFFIXES):
        real = path.resolve()
        with suppress(CorruptBinaryError):  # that is for the command to report
            if not read_binaries(real):
                raise InputError(f"{text} is not an ELF or Mach-O binary, or a static archive")
        yield Target(text, "none", real.parent, (real,))
    elif os.path.isfile(path) or _is_spec(text):
        from hetval.ecosystems.conda.targets import package_target  # rattler is slow to import

        with package_target(text, channels, platform, partial) as target:
            yield target
    else:
        problem = "is not a file or folder" if os.path.lexists(path) else "does not exist"
        raise InputError(f"{text!r} {problem}")


def folder_target(folder: Path, label: str) -> Target:
    """A conda environment, a Spack prefix or a plain folder, with all that is in it."""
    root = folder.resolve()
    if conda_prefix.is_environment(root):
        files = _paths(root, files_under(root, conda_prefix.NOT_INSTALLED))
        return Target(label, "conda", root, files, conda_prefix.read_packages(root))
    if spack_prefix.is_prefix(root):
        packages = spack_prefix.read_packages(root)
        own = packages[0]
        claims = Claims(gpu_archs=own.claims.gpu_archs)
        return Target(label, "spack", root, _paths(root, own.files), packages, own, claims)
    return Target(label, "none", root, _paths(root, files_under(root)))


def _paths(root: Path, names: Iterable[str]) -> tuple[Path, ...]:
    return tuple(root / name for name in sorted(names) if not name.endswith((".py", ".pyc")))


def _is_spec(text: str) -> bool:
    """A mistyped path must not be looked up in a channel."""
    name = text.rpartition("::")[2]
    is_path = "/" in name or name.startswith((".", "~")) or name.endswith(_FILE_SUFFIXES)
    return bool(text.strip()) and not (is_path or ".so." in name or os.path.lexists(text))
