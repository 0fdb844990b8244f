"""Clang's offload bundles and AMD's code objects: the gfx targets that HIP code was built for.

The layouts are those of LLVM's "Clang Offload Bundler". Only a bundle's table is read, or
unpacked. The tests hold it against clang-offload-bundler.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from hetval import patterns
from hetval.binary import magic
from hetval.binary.mapped import mapped
from hetval.knowledge import amd
from hetval.model.binary import Binary, Contents, CorruptBinaryError, Symbols
from hetval.model.gpu import Arch, Fatbin, GpuImage

SECTION = ".hip_fatbin"

_ENTRY = struct.Struct("<QQQ")  # its code's offset and size, and the length of its id
# After the magic, version and method of a packed bundle: its whole size, its unpacked size, a hash.
_PACKED = {1: struct.Struct("<8xI8x"), 2: struct.Struct("<8xII8x"), 3: struct.Struct("<8xQQ8x")}
_ZLIB = 0
_MAX_TABLE = 64 << 10  # room for 900 targets
_PAGE = 4096  # bundles start at multiples of this
_NOT_PADDING = patterns.lazy(rb"[^\0]")
_ID = patterns.lazy(r"(?:hip|hipv4|hcc)-(?:amdgcn|spirv64)-amd-amdhsa--?(.+)")
_NOTED_TARGET = patterns.lazy(rb"amdgcn-amd-amdhsa--(gfx[\w-]+?(?::\w+[+-])*)[^\w:-]")


class _Loose(Contents):
    """A file of GPU code alone, which a program hands to the runtime. No linker sees its names."""

    def __init__(self, units: Iterable[Fatbin]):
        self.units = tuple(units)

    def imports(self) -> Symbols:
        return ()

    def exports(self) -> Symbols:
        return ()


def read_bundle(path: Path) -> Binary | None:
    """A file that is a bundle, as `hipcc --genco` writes; None if it has no code for AMD."""
    try:
        units = list(parse_bundles(mapped(path)))
    except ValueError as error:
        raise CorruptBinaryError(path, str(error)) from error
    return Binary(path, "gpu", "object", "amdgcn", _Loose(units)) if units else None


def read_code_object(path: Path, data: memoryview, member: str) -> Binary:
    """An ELF file for an AMD GPU. A processor that is new to us is named in its notes."""
    arch = amd.of_code_object(int.from_bytes(data[48:52], "little"), data[8])
    if not arch and (noted := _NOTED_TARGET.search(data)):
        arch = amd.named(noted[1].decode())
    return Binary(path, "gpu", "object", "amdgcn", _Loose(_unit([arch])), member)


def loadable(binary: Binary) -> tuple[Fatbin, ...]:
    """A bundle for each source file with kernels. Clang leaves the others without one."""
    if isinstance(binary.contents, _Loose):
        return binary.contents.units
    if binary.kind == "archive":
        hosts = (member for member in binary.members if member.format != "gpu")
        loose = pooled(member for member in binary.members if member.format == "gpu")
        return (*(unit for member in hosts for unit in loadable(member)), *loose)
    if section := binary.section(SECTION):
        try:
            return tuple(parse_bundles(section.data))
        except ValueError as error:
            raise CorruptBinaryError(binary.path, f"in {SECTION}, {error}") from error
    # With -fgpu-rdc, an object file has a section for each target until it is linked.
    start = magic.BUNDLE.decode()
    names = binary.section_names if binary.kind == "object" else ()
    return _unit(_target(name.removeprefix(start)) for name in names if name.startswith(start))


def pooled(files: Iterable[Binary]) -> tuple[Fatbin, ...]:
    """Files of GPU code as one choice of images: a library keeps some for each GPU."""
    return _unit(image.arch for file in files for unit in loadable(file) for image in unit.images)


def parse_bundles(data: memoryview) -> Iterator[Fatbin]:
    """The bundles that follow each other in a section. Damage raises `ValueError`."""
    position = 0
    while found := _NOT_PADDING.search(data, position):
        rest = data[found.start() :]
        try:
            if rest[:4] == magic.PACKED_BUNDLE:
                table, full_size, size = _unpacked(rest)
                ids, _ = _entries(table, full_size)
            else:
                ids, size = _entries(bytes(rest[:_MAX_TABLE]), len(rest))
        except struct.error:
            raise ValueError("a bundle's table is cut off, or longer than 64 KiB") from None
        yield from _unit(map(_target, ids))
        position = found.start() + size


def _entries(table: bytes, room: int) -> tuple[list[str], int]:
    """The ids of the entries that hold code, and where the bundle ends."""
    if not table.startswith(magic.BUNDLE):
        raise ValueError("a bundle has a wrong header")
    (count,) = struct.unpack_from("<Q", table, len(magic.BUNDLE))
    ids, position, end = [], len(magic.BUNDLE) + 8, 0
    for _ in range(count):
        offset, size, length = _ENTRY.unpack_from(table, position)
        position += _ENTRY.size + length
        end = max(end, offset + size)
        if position > len(table) or end > room:
            raise ValueError("a bundle is cut off")
        if size:
            ids.append(table[position - length : position].decode("latin-1"))
    return ids, max(end, position)


def _unpacked(data: memoryview) -> tuple[bytes, int, int]:
    """The start of a compressed bundle, its unpacked size and its stored size."""
    import zstandard

    version, method = struct.unpack_from("<HH", data, 4)
    if not (header := _PACKED.get(version)):
        raise ValueError(f"a compressed bundle has version {version}; 1 to 3 can be read")
    *stated, full_size = header.unpack_from(data)
    size = stated[0] if stated else _next_bundle(data)
    if not header.size < size <= len(data):
        raise ValueError("a compressed bundle is cut off")
    stream = data[header.size : min(size, 4 * _MAX_TABLE)]  # a zstd block is at most 128 KiB
    try:
        if method == _ZLIB:
            return zlib.decompressobj().decompress(stream, _MAX_TABLE), full_size, size
        reader = zstandard.ZstdDecompressor(max_window_size=1 << 31).stream_reader(stream)
        return reader.read(_MAX_TABLE), full_size, size
    except (zlib.error, zstandard.ZstdError):
        raise ValueError("a compressed bundle can't be unpacked") from None


def _next_bundle(data: memoryview) -> int:
    """Version 1 does not say where it ends."""
    pages = range(_PAGE, len(data), _PAGE)
    return next((at for at in pages if magic.is_bundle(bytes(data[at : at + 24]))), len(data))


def _target(entry_id: str) -> Arch | None:
    match = _ID.fullmatch(entry_id)
    return amd.named(match[1]) if match else None


def _unit(archs: Iterable[Arch | None]) -> tuple[Fatbin, ...]:
    images = tuple(GpuImage(arch) for arch in sorted(set(filter(None, archs))))
    return (Fatbin(images),) if images else ()
