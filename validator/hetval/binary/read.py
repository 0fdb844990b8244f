"""Tell a file's format from its first bytes, and hand it to that format's reader."""

import functools
import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from hetval import patterns
from hetval.binary import magic
from hetval.binary.elf.read import read_elf
from hetval.binary.gpu.bundle import read_bundle
from hetval.model.binary import Binary, CorruptBinaryError

LIBRARY_NAME = patterns.lazy(r"/(?!\.)[^/]+\.(so(\.\d+)*|dylib)$")


def read_binaries(path: Path) -> tuple[Binary, ...]:
    """The binaries in a file: none, one, or the slices of a fat one. Corruption is an error."""
    is_file = stat.S_ISREG(path.stat().st_mode)  # opening a pipe would wait for ever
    return _read_real(os.path.realpath(path)) if is_file else ()


def read_binary(path: Path) -> Binary | None:
    """The binary in a file, or the first slice of a fat one."""
    return next(iter(read_binaries(path)), None)


class Reader:
    """Reads each file once, however many names it has and however many binaries load it."""

    def __init__(self) -> None:
        self.unreadable: dict[Path, CorruptBinaryError | OSError] = {}
        self.real_folder = functools.cache(_real_folder)
        self._by_name: dict[str, tuple[Binary, ...]] = {}
        self._by_real_name: dict[str, tuple[Binary, ...]] = {}
        self._absent: set[str] = set()

    def __call__(self, path: Path | str) -> tuple[Binary, ...]:
        """As `read_binaries` on an absolute path, but an absent or unreadable file gives none."""
        name = str(path)
        if name not in self._by_name:
            self._by_name[name] = self._read(name)
        found = self._by_name[name]
        return () if self.unreadable and found and found[0].path in self.unreadable else found

    def exists(self, path: str) -> bool:
        """Whether there is a file, binary or not."""
        return bool(self(path)) or path not in self._absent

    def reject(self, binary: Binary, error: CorruptBinaryError) -> None:
        """Give no more a binary whose tables have turned out to be damaged."""
        self.unreadable[binary.path] = error

    def _read(self, name: str) -> tuple[Binary, ...]:
        try:
            mode = os.lstat(name).st_mode
            is_link = stat.S_ISLNK(mode)
            is_file = stat.S_ISREG(os.stat(name).st_mode if is_link else mode)
        except OSError:
            is_file = False
        if not is_file:
            self._absent.add(name)
            return ()
        real = self._real(name, is_link)
        if real not in self._by_real_name:
            self._by_real_name[real] = ()
            try:
                self._by_real_name[real] = _read_real(real)
            except (CorruptBinaryError, OSError) as error:
                self.unreadable[Path(real)] = error
        return self._by_real_name[real]

    def _real(self, name: str, is_link: bool) -> str:
        """The real path of a file that exists, with each folder resolved only once."""
        folder, _, base = name.rpartition("/")
        folder = self.real_folder(folder)
        if not is_link:
            return f"{folder}/{base}"
        end = os.path.join(f"{folder}/", os.readlink(name))
        return self._real(end, os.path.islink(end))


def _real_folder(folder: str) -> str:
    """`absent/../lib` stays as it is: the kernel would not find it either."""
    return os.path.realpath(folder).rstrip("/") if os.path.isdir(folder) else folder


def _read_real(name: str) -> tuple[Binary, ...]:
    descriptor = os.open(name, os.O_RDONLY)
    try:
        head = os.read(descriptor, len(magic.BUNDLE))
    finally:
        os.close(descriptor)
    start = head[:8]
    if start.startswith(magic.ELF):
        return (read_elf(Path(name)),)
    if start[:4] in magic.MACHO:
        from hetval.binary.macho.read import read_macho

        return (read_macho(Path(name)),)
    if start.startswith((magic.FAT, magic.FAT_64)):
        return tuple(_read_slices(Path(name)))
    if start in (magic.ARCHIVE, magic.THIN_ARCHIVE):
        from hetval.binary.archive import holds_objects, read_archive

        return tuple(filter(holds_objects, [read_archive(Path(name))]))
    if magic.is_bundle(head):
        return tuple(filter(None, [read_bundle(Path(name))]))
    # A library's name on text is a linker script. On anything else, it is a library's remains.
    if not LIBRARY_NAME.search(name):
        return ()
    cut_off = any(whole.startswith(start) for whole in magic.ALL)
    is_module = re.search(r"\.(abi3|cpython-3[\w-]+)\.so$", name)
    if cut_off or is_module or b"\0" in start or b"\x7f" in start:
        reason = "it has a library's name, but not a library's header" if start else "it is empty"
        raise CorruptBinaryError(Path(name), reason)
    return ()


def _read_slices(path: Path) -> Iterator[Binary]:
    from hetval.binary.archive import read_archive
    from hetval.binary.macho.read import read_macho, slices

    for offset, size, is_archive in slices(path):
        yield (read_archive if is_archive else read_macho)(path, offset, size)
