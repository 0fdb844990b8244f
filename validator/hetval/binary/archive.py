"""Static archives: GNU, BSD and thin."""

import os
import struct
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hetval.binary import magic
from hetval.binary.elf.read import read_elf
from hetval.binary.mapped import mapped, stamp_of
from hetval.model.binary import Binary, Contents, CorruptBinaryError, Symbol
from hetval.model.names import Names

_HEADER = struct.Struct("16s32x10s2s")  # name, size, end mark
# GNU's index is a count, offsets, then names.
_INDEX_WORD = {b"/": struct.Struct(">I"), b"/SYM64/": struct.Struct(">Q")}
_BSD_INDEX = b"__.SYMDEF"
_LONG_NAMES = b"//"
_MAX_NAME = 4096


class _Entry(NamedTuple):
    name: bytes
    offset: int  # of its bytes, from the archive's start
    size: int


def holds_objects(archive: Binary) -> bool:
    """`ar` can pack anything: Debian's packages and Go's have its format too."""
    contents = archive.contents
    return not isinstance(contents, _ArchiveContents) or contents.is_for_linking()


def read_archive(path: Path, offset: int = 0, size: int | None = None) -> Binary:
    """The archive in a file, or in one slice of a fat file. Members are read on first use."""
    contents = _ArchiveContents(path, offset, size)
    return Binary(path, "archive", "archive", contents.machine(), contents)


class _ArchiveContents(Contents):
    def __init__(self, path: Path, offset: int, size: int | None):
        self._path, self._offset = path, offset
        self._index: _Entry | None = None
        self._entries: list[_Entry] = []
        data = mapped(path, offset, size)
        self._thin = data[: len(magic.THIN_ARCHIVE)] == magic.THIN_ARCHIVE
        try:
            for entry in _entries(data, self._thin):
                if entry.name not in _INDEX_WORD and not entry.name.startswith(_BSD_INDEX):
                    self._entries.append(entry)
                    continue
                # An archive that was cut between two members looks whole but for its index.
                if self._index is None and max(_indexed(data, entry), default=0) >= len(data):
                    raise ValueError("its index names members beyond its end")
                self._index = self._index or entry
        except (ValueError, struct.error) as error:
            raise CorruptBinaryError(path, str(error)) from error

    def is_for_linking(self) -> bool:
        if self._first:
            return self._first.kind not in ("library", "executable")
        return bool(self._index or not self._entries)

    def machine(self) -> str:
        return self._first.machine if self._first else ""

    def members(self) -> tuple[Binary, ...]:
        return self._members

    def exports(self) -> tuple[Symbol, ...]:
        return tuple(symbol for member in self._members for symbol in member.exports)

    def imports(self) -> tuple[Symbol, ...]:
        defined = set(self.exported())
        wanted = (symbol for member in self._members for symbol in member.imports)
        return tuple(dict.fromkeys(symbol for symbol in wanted if symbol.name not in defined))

    def exported(self) -> Names:
        index = self._index
        is_macho = self._first and self._first.format == "macho"
        if index is None or index.name not in _INDEX_WORD or is_macho:
            return super().exported()
        data = mapped(self._path, self._offset + index.offset, index.size)
        word = _INDEX_WORD[index.name]
        names = data[word.size * (1 + word.unpack_from(data)[0]) :]
        return Names.of(filter(None, os.fsdecode(bytes(names)).split("\0")))

    @cached_property
    def _first(self) -> Binary | None:
        return next(self._read_members(), None)

    @cached_property
    def _members(self) -> tuple[Binary, ...]:
        return tuple(self._read_members())

    def _read_members(self) -> Iterator[Binary]:
        """The ELF and Mach-O members. Others, such as LLVM bitcode, are known by the index."""
        data, stamp = mapped(self._path), None if self._thin else stamp_of(self._path)
        for entry in self._entries:
            name = os.fsdecode(entry.name)
            path, offset = self._path, self._offset + entry.offset
            if self._thin:
                path, offset = self._path.parent / name, 0
                if not os.path.isfile(path):
                    reason = f"it is a thin archive, and its member {name} is not beside it"
                    raise CorruptBinaryError(self._path, reason)
            size = None if self._thin else entry.size
            start = bytes((mapped(path) if self._thin else data)[offset:][: min(entry.size, 4)])
            if start == magic.ELF:
                yield read_elf(path, offset, size, name, stamp)
            elif start in magic.MACHO:
                from hetval.binary.macho.read import read_macho

                yield read_macho(path, offset, size, name)


def _entries(data: memoryview, thin: bool) -> Iterator[_Entry]:
    position, long_names = len(magic.ARCHIVE), b""
    while position < len(data):
        if position + _HEADER.size > len(data):
            raise ValueError("a member's header is cut off")
        name, digits, mark = _HEADER.unpack_from(data, position)
        if mark != b"`\n" or not digits.strip().isdigit():
            raise ValueError("a member's header is damaged")
        name, start, size = name.rstrip(), position + _HEADER.size, int(digits)
        is_table = name in _INDEX_WORD or name == _LONG_NAMES
        end = start if thin and not is_table else start + size
        if end > len(data):
            raise ValueError("a member runs past the end of the file")
        position = end + end % 2
        if name == _LONG_NAMES:
            long_names = bytes(data[start:end]).replace(b"\0", b"\n")
        elif name.startswith(b"#1/"):  # BSD: the name comes first in the member's bytes
            length = int(name[3:])
            if not 0 <= length <= min(size, _MAX_NAME):
                raise ValueError("a member's name is longer than the member")
            name = bytes(data[start : start + length]).rstrip(b"\0")
            yield _Entry(name, start + length, size - length)
        elif name.startswith(b"/") and name[1:].isdigit():  # GNU: a place in the table of names
            at = int(name[1:])
            name = long_names[at : at + _MAX_NAME].partition(b"\n")[0]
            yield _Entry(name.removesuffix(b"/"), start, size)
        else:
            yield _Entry(name if is_table else name.removesuffix(b"/"), start, size)


def _indexed(data: memoryview, index: _Entry) -> tuple[int, ...]:
    """Where the index says that members start."""
    table = data[index.offset : index.offset + index.size]
    if word := _INDEX_WORD.get(index.name):
        count = word.unpack_from(table)[0]
        return struct.unpack_from(f">{count}{word.format[1]}", table, word.size)
    # BSD's is a length in bytes, then pairs of name and offset, in its machine's byte order.
    word = struct.Struct("<Q" if index.name.startswith(b"__.SYMDEF_64") else "<I")
    count = word.unpack_from(table)[0] // word.size
    if (count + 1) * word.size > len(table):
        return ()  # big-endian
    return struct.unpack_from(f"<{count}{word.format[1]}", table, word.size)[1::2]
