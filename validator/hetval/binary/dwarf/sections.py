"""Find a binary's debug sections, wherever they are kept, and make plain bytes of them."""

import os
import struct
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from hetval.binary.dwarf.abbreviations import Bytes, string, uleb
from hetval.binary.mapped import mapped
from hetval.binary.read import read_binary
from hetval.model.binary import Binary

MAX_EXPANDED = 400 << 20  # all the compressed sections of one file
SYSTEM_DEBUG = Path("/usr/lib/debug")
_BIG_ENDIAN, _NARROW = ("ppc64", "s390x"), ("i386", "arm")
# The relocations that store an absolute value in 4 bytes, and in 8.
_ABSOLUTE = {
    "x86_64": (10, 1),
    "aarch64": (258, 257),
    "ppc64le": (1, 38),
    "ppc64": (1, 38),
    "s390x": (4, 22),
    "riscv64": (1, 2),
}


class Sections(dict[str, Bytes]):
    """One file's debug sections by short name, such as `info`. An absent one is empty."""

    def __init__(self, binary: Binary):
        self.binary = binary
        self.order = ">" if binary.machine in _BIG_ENDIAN else "<"
        self._budget = MAX_EXPANDED

    def __missing__(self, name: str) -> Bytes:
        data: Bytes = b""
        if section := self.binary.section(f".debug_{name}"):
            data = section.data
            if section.compressed:
                header = self.order + ("II4x" if self.binary.machine in _NARROW else "I4xQ8x")
                method, size = struct.unpack_from(header, data)
                data = self._expand(data[struct.calcsize(header) :], size, zstd=method == 2)
        elif section := self.binary.section(f".zdebug_{name}"):
            data = self._expand(section.data[12:], int.from_bytes(section.data[4:12]), zstd=False)
        self[name] = self._relocate(name, data) if self.binary.kind == "object" else data
        return self[name]

    def _expand(self, data: Bytes, size: int, zstd: bool) -> bytes:
        import zstandard

        self._budget -= size
        if self._budget < 0:
            raise ValueError(f"it expands past the limit of {MAX_EXPANDED >> 20} MiB")
        try:
            if zstd:
                reader = zstandard.ZstdDecompressor().stream_reader(data, read_across_frames=True)
                expanded = reader.read(size + 1)
            else:
                expanded = zlib.decompressobj().decompress(data, size + 1)
        except (zlib.error, zstandard.ZstdError) as error:
            raise ValueError("a section does not decompress") from error
        if len(expanded) != size:
            raise ValueError("a compressed section has the wrong size")
        return expanded

    def _relocate(self, name: str, data: Bytes) -> Bytes:
        """In an object file, offsets into other sections are left for the linker to fill in."""
        relocations = self.binary.section(f".rela.debug_{name}")
        symbols = self.binary.section(".symtab")
        if not relocations or not symbols or self.binary.machine not in _ABSOLUTE:
            return data
        layouts = dict(zip(_ABSOLUTE[self.binary.machine], "IQ", strict=True))
        values = [value for (value,) in struct.iter_unpack(self.order + "8xQ8x", symbols.data)]
        patched = bytearray(data)
        for at, info, addend in struct.iter_unpack(self.order + "QQq", relocations.data):
            if layout := layouts.get(info & 0xFFFFFFFF):
                value = (values[info >> 32] + addend) % (1 << 8 * struct.calcsize(layout))
                struct.pack_into(self.order + layout, patched, at, value)
        return bytes(patched)


def debug_file(binary: Binary, roots: Sequence[Path] = ()) -> Binary | None:
    """The file that holds a binary's DWARF: itself, or one that its build ID or debug link names.

    `roots` are prefixes that may have a `lib/debug` folder.
    """
    if binary.format != "elf":
        return None
    if _has_dwarf(binary):
        return binary
    if binary.kind == "object":
        return None
    identity, link = _build_id(binary), binary.section(".gnu_debuglink")
    for path in _candidates(binary, identity, string(link.data, 0)[0] if link else "", roots):
        found = read_binary(path) if os.path.isfile(path) else None
        if not found or not _has_dwarf(found):
            continue
        if identity and _build_id(found) == identity:
            return found
        if link and not identity and _checksum(found) == bytes(link.data[-4:]):
            return found
    return None


def alternate_file(binary: Binary, roots: Sequence[Path] = ()) -> Binary:
    """The file into which dwz moved what several debug files shared."""
    if link := binary.section(".gnu_debugaltlink"):
        name, end = string(link.data, 0)
        identity = link.data[end:].hex()
    elif link := binary.section(".debug_sup"):
        name, end = string(link.data, 3)
        identity = link.data[uleb(link.data, end)[1] :].hex()
    else:
        raise ValueError("it refers to a supplementary file, but names none")
    moved = [root / name.lstrip("/") for root in (*roots, *binary.path.parents)]
    near = _candidates(binary, identity, os.path.basename(name), roots)
    for path in (binary.path.parent / name, *moved, *near):
        if os.path.isfile(path) and (found := read_binary(path)):
            own = found.section(".debug_sup")
            if _build_id(found) == identity or (own and own.data.hex().endswith(identity)):
                return found
    raise FileNotFoundError(f"part of its debug information is in {name}, which was not found")


def _candidates(binary: Binary, identity: str, name: str, roots: Sequence[Path]) -> Iterator[Path]:
    folder = binary.path.parent
    if name:
        yield from (folder / name, folder / ".debug" / name)
    stores = [(root, root / lib / "debug") for root in roots for lib in ("lib", "usr/lib")]
    by_identity = Path(".build-id", identity[:2], f"{identity[2:]}.debug")
    for root, store in (*stores, (folder, folder / "debug"), (Path("/"), SYSTEM_DEBUG)):
        if identity:
            yield store / by_identity
        if name and folder.is_relative_to(root):
            yield store / folder.relative_to(root) / name
    if identity:
        yield from (root / by_identity for root in roots)


def _has_dwarf(binary: Binary) -> bool:
    return ".debug_info" in binary.section_names or ".zdebug_info" in binary.section_names


def _build_id(binary: Binary) -> str:
    note = binary.section(".note.gnu.build-id")
    return note.data[16:].hex() if note else ""


def _checksum(binary: Binary) -> bytes:
    return struct.pack(Sections(binary).order + "I", zlib.crc32(mapped(binary.path)))
