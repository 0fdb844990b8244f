"""CUDA fatbins: the architectures that a binary holds machine code and PTX for.

NVIDIA documents only the outer header, in fatbinary_section.h and older toolkits' fatbinary.h.
The tests hold every field used here against cuobjdump.
"""

import functools
import mmap
import re
import struct
from collections.abc import Iterable, Iterator

from hetval.knowledge import nvidia
from hetval.knowledge.gpus import names_of
from hetval.model.binary import Binary, CorruptBinaryError
from hetval.model.gpu import Fatbin, GpuImage

_SECTIONS = {".nv_fatbin": False, "__nv_relfatbin": True}  # whether its code is relocatable

_MAGIC = 0xBA55ED50
_HEADER = struct.Struct("<I2xHQ")  # magic, header size, size of the entries
# kind, header size, payload size, compressed size, version's minor and major, architecture,
# flags, uncompressed size
_ENTRY = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_NOT_PADDING = re.compile(rb"[^\0]")

_PTX, _CUBIN, _LTO = 1, 2, 8
_LZ4, _ZSTD, _ONE_GPU, _ONE_FAMILY = 0x2000, 0x8000, 0x10_0000, 0x20_0000
_ZSTD_SINCE = (12, 4)  # nvcc's manual, --compress-mode

_SURELY_CODE = 16 << 10  # a larger image is not unpacked to look for a function
_FUNCTION = re.compile(rb"\0\.text\.|\.entry\s|\.func\s")
_RELEASE_EVERY = 8 << 20
_arch = functools.cache(nvidia.arch)  # a library may hold tens of thousands of images


def gpu_code(units: Iterable[Fatbin]) -> tuple[str, ...]:
    """The name of every architecture that some kernel can be run as."""
    return names_of(image.arch for unit in units for image in unit.images)


def loadable(binary: Binary) -> tuple[Fatbin, ...]:
    """The fatbins that hold functions, each with the images that the driver can choose from.

    Code linked for the device keeps its PTX apart. The driver links that again for a GPU that
    has no machine code.
    """
    found = [unit for unit in fatbins(binary) if unit.has_code]
    if binary.kind in ("archive", "object"):
        return tuple(found)
    apart = {image for unit in found if unit.relocatable for image in _ptx_of(unit)}
    return tuple(
        unit if _ptx_of(unit) else unit._replace(images=(*unit.images, *sorted(apart)))
        for unit in found
        if not unit.relocatable
    )


def fatbins(binary: Binary) -> tuple[Fatbin, ...]:
    """Every fatbin in a binary, or in an archive's members."""
    if binary.kind == "archive":
        return tuple(unit for member in binary.members for unit in fatbins(member))
    found: list[Fatbin] = []
    for name, relocatable in _SECTIONS.items():
        if section := binary.section(name):
            try:
                found += parse_fatbins(section.data, relocatable)
            except ValueError as error:
                raise CorruptBinaryError(binary.path, f"in {name}, {error}") from error
    return tuple(found)


def parse_fatbins(data: memoryview, relocatable: bool = False) -> Iterator[Fatbin]:
    """The fatbins that follow each other in a section. Damage raises `ValueError`."""
    position = released = 0
    while padded := _NOT_PADDING.search(data, position):
        position = padded.start()
        if position + _HEADER.size > len(data):
            raise ValueError("a fatbin's header is cut off")
        magic, header_size, size = _HEADER.unpack_from(data, position)
        start, position = position + header_size, position + header_size + size
        if magic != _MAGIC or header_size < _HEADER.size or position > len(data):
            raise ValueError("a fatbin has a wrong header or is cut off")
        yield _fatbin(data[start:position], relocatable)
        # Headers are spread over up to a gigabyte: don't keep the pages around them resident.
        if position - released > _RELEASE_EVERY and isinstance(data.obj, mmap.mmap):
            data.obj.madvise(mmap.MADV_DONTNEED)
            released = position


def _fatbin(data: memoryview, relocatable: bool) -> Fatbin:
    images: list[GpuImage] = []
    has_code, position = False, 0
    while position < len(data):
        if position + _ENTRY.size > len(data):
            raise ValueError("an image's header is cut off")
        fields = _ENTRY.unpack_from(data, position)
        kind, header_size, size, packed_size, minor, major, gpu, flags, full_size = fields
        start, position = position + header_size, position + header_size + size
        if header_size < _ENTRY.size or position > len(data):
            raise ValueError("an image runs past the end of its fatbin")
        # LTO code becomes machine code when it is linked, so it counts only before that.
        if kind not in (_PTX, _CUBIN) and not (kind == _LTO and relocatable):
            continue
        suffix = "a" if flags & _ONE_GPU else "f" if flags & _ONE_FAMILY else ""
        cuda = _ZSTD_SINCE if flags & _ZSTD else (0, 0)
        if kind == _PTX:
            cuda = max(cuda, nvidia.cuda_for_ptx((major, minor)))
        images.append(GpuImage(_arch(gpu, suffix, ptx=kind == _PTX), cuda))
        payload = data[start:position][: packed_size or size]
        has_code = has_code or kind == _LTO or _holds_function(payload, flags, full_size)
    return Fatbin(tuple(images), has_code, relocatable)


def _holds_function(payload: memoryview, flags: int, full_size: int) -> bool:
    if max(len(payload), full_size) > _SURELY_CODE:
        return True
    if not flags & (_LZ4 | _ZSTD):
        return bool(_FUNCTION.search(payload))
    import lz4.block
    import zstandard

    try:
        if flags & _LZ4:
            text = lz4.block.decompress(payload, uncompressed_size=_SURELY_CODE)
        else:
            text = zstandard.ZstdDecompressor().stream_reader(payload).read(_SURELY_CODE)
    except (lz4.block.LZ4BlockError, zstandard.ZstdError):
        return True  # NVIDIA's own libraries hold images that only the driver can decode
    return bool(_FUNCTION.search(text))


def _ptx_of(unit: Fatbin) -> list[GpuImage]:
    return [image for image in unit.images if image.arch.portable]
