"""CUDA fatbins: the architectures that a binary holds machine code and PTX for.

NVIDIA documents only the outer header, in fatbinary_section.h and older toolkits' fatbinary.h.
The tests hold every field used here against cuobjdump.
"""

import functools
import mmap
import re
import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from hetval import patterns
from hetval.groups import distinct
from hetval.knowledge import gpus, nvidia
from hetval.model.binary import Binary, CorruptBinaryError
from hetval.model.gpu import Arch, Fatbin, GpuImage

_SECTIONS = {".nv_fatbin": False, "__nv_relfatbin": True}  # whether its code is relocatable

_MAGIC = 0xBA55ED50
_HEADER = struct.Struct("<I2xHQ")  # magic, header size, size of the entries
# kind, header size, payload size, compressed size, version's minor and major, architecture,
# flags, uncompressed size
_ENTRY = struct.Struct("<H2xIQI4xHHI8xQ8xQ")
_NOT_PADDING = patterns.lazy(rb"[^\0]")

_PTX, _CUBIN, _LTO = 1, 2, 8
_LZ4, _ZSTD, _ONE_GPU, _ONE_FAMILY = 0x2000, 0x8000, 0x10_0000, 0x20_0000
_ZSTD_SINCE = (12, 4)  # nvcc's manual, --compress-mode

# The wrapper of a device link, with the address of its fatbin: magic, then version 2.
_LINK_WRAPPER = patterns.lazy(rb"\xb1CbF\x02\0\0\0(.{8})", re.DOTALL)

# A larger image is taken to hold a kernel: in a plain file, and in a relocatable one.
_SMALL, _LARGE = 16 << 10, 256 << 10
_FEW, _TABLES = 4, 1 << 20
_HUGE = 64 << 20  # not unpacked at all
_KERNEL = patterns.lazy(rb"\0\.nv\.constant0\.|\.entry\s")  # the former holds its parameters
_FUNCTION = patterns.lazy(rb"(?:\0\.text\.|\.visible\s+\.func\s+(?:\([^()]*\)\s*)?)(\w+)")
_VARIABLE = patterns.lazy(rb"\.visible\s+\.(?:global|const)(?:\s+(?:\.\S+|\d+))+\s+(\w+)")
_ELF_SECTIONS, _SECTION, _SYMBOL = map(struct.Struct, ("<40xQ12xH", "<4xI16xQQI20x", "<IBxH16x"))
_SYMTAB, _GLOBAL_DATA = 2, (0x11, 0x1D)  # STT_OBJECT, and CUDA's own type
_RELEASE_EVERY = 8 << 20
_arch = functools.cache(nvidia.arch)  # a library may hold tens of thousands of images


class _Payload(NamedTuple):
    full_size: int
    flags: int
    data: memoryview


class Unit(NamedTuple):
    """A fatbin as it is stored."""

    images: tuple[GpuImage, ...]
    relocatable: bool  # compiled with -rdc
    offset: int  # in its section
    lto: tuple[Arch, ...]  # code that only the device link compiles
    sample: _Payload | None  # its smallest image. Each has the same functions.

    def text(self, most: int) -> bytes | None:
        """That image unpacked; None if it is larger than `most`, or only the driver can read it."""
        return _unpacked(self.sample, most) if self.sample else None


def gpu_code(units: Iterable[Fatbin]) -> tuple[str, ...]:
    """The name of every architecture that some kernel can be run as."""
    return gpus.names_of(image.arch for unit in units for image in unit.images)


def loadable(binary: Binary) -> tuple[Fatbin, ...]:
    """Each source file that kernels come from, with the images that the driver can choose from.

    A relocatable file is judged by its own images, not by those of its device link. That link
    leaves out a file that lacks an architecture, and the driver repeats it for any other GPU.
    """
    plain: list[Unit] = []
    apart: list[Unit] = []
    linked: list[Unit] = []
    for part in binary.members or (binary,):
        units = fatbins(part)
        own = [unit for unit in units if not unit.relocatable]
        links = _device_links(part, own)
        plain += [unit for unit in own if unit.offset not in links]
        linked += [unit for unit in own if unit.offset in links]
        apart += _without_device_runtime(part, [unit for unit in units if unit.relocatable])
    found = _with_kernels(plain + ([] if apart else linked))
    made = {image for unit in linked for image in unit.images if not image.arch.portable}
    return (
        *(Fatbin(unit.images) for unit in found if unit.images),
        *(Fatbin(_with_made(unit, made)) for unit in _needed(apart, linked, bool(found))),
    )


def _with_kernels(units: list[Unit]) -> list[Unit]:
    """A few files that were built unlike the rest get a closer look: they may hold only tables."""
    small = [unit for unit in units if _has_kernel(unit, _SMALL)]
    builds = Counter(unit.images for unit in small)
    odd = {images for images, count in builds.most_common()[1:][-_FEW:] if count <= _FEW}
    return [unit for unit in small if unit.images not in odd or _has_kernel(unit, _TABLES)]


def _device_links(binary: Binary, units: list[Unit]) -> set[int]:
    """The offsets of the fatbins that `nvcc -dlink` made. Their wrappers say so."""
    wrappers, section = binary.section(".nvFatBinSegment"), binary.section(".nv_fatbin")
    if not wrappers or not section:
        return set()
    links = list(_LINK_WRAPPER.finditer(wrappers.data))
    if len(links) >= len(units):
        return {unit.offset for unit in units}
    table, found = binary.section(".rela.dyn"), set()
    for link in links if binary.kind != "object" else ():
        # Some linkers write the pointer only in its relocation.
        place = re.escape(struct.pack("<Q", wrappers.address + link.start(1)))
        filled = table and re.search(place + rb".{8}(.{8})", table.data, re.DOTALL)
        pointer = int.from_bytes(link[1], "little") or int.from_bytes((filled or link)[1], "little")
        found.add(pointer - section.address)
    return found


def _without_device_runtime(binary: Binary, units: list[Unit]) -> list[Unit]:
    """nvcc adds libcudadevrt, which has code for every GPU. The files' ids are in their order."""
    section = binary.section("__nv_module_id") if units[1:] else None
    ids = re.findall(rb"def (\w+)", section.data) if section else []
    if len(ids) != len(units):
        return units
    return [
        unit for unit, name in zip(units, ids, strict=True) if b"cuda_device_runtime" not in name
    ]


def _needed(apart: list[Unit], linked: list[Unit], other_kernels: bool) -> list[Unit]:
    """The relocatable files with kernels, and those that hold the kernels back."""
    is_kernel = [_has_kernel(unit, _LARGE) for unit in apart]
    kernels = [unit for unit, kept in zip(apart, is_kernel, strict=True) if kept]
    helpers = [unit for unit, kept in zip(apart, is_kernel, strict=True) if not kept]
    if not kernels:
        return [] if other_kernels else [unit for unit in helpers if _functions(unit)]
    served = {image.arch for unit in kernels for image in unit.images}
    short = [unit for unit in helpers if served - {image.arch for image in unit.images}]
    callers = [unit.text(_HUGE) or b"" for unit in linked + kernels] if short else []
    return kernels + [
        unit
        for unit in short
        if any(name in text for name in _functions(unit) for text in callers)
        or any(name.search(text) for name in _variables(unit) for text in callers[len(linked) :])
    ]


def _has_kernel(unit: Unit, most: int) -> bool:
    text = unit.text(most)
    return bool(unit.images or unit.lto) if text is None else bool(_KERNEL.search(text))


def _functions(unit: Unit) -> list[bytes]:
    return _FUNCTION.findall(unit.text(_LARGE) or b"")


def _variables(unit: Unit) -> list[re.Pattern[bytes]]:
    """The global ones that it defines, in PTX or in the symbol table of a cubin, an ELF file."""
    text = unit.text(_LARGE) or b""
    names = _VARIABLE.findall(text)
    with suppress(struct.error, IndexError):
        start, count = _ELF_SECTIONS.unpack_from(text) if text.startswith(b"\x7fELF") else (0, 0)
        sections = [_SECTION.unpack_from(text, start + at * _SECTION.size) for at in range(count)]
        for kind, offset, size, link in sections:
            rows = _SYMBOL.iter_unpack(text[offset : offset + size]) if kind == _SYMTAB else ()
            places = (name for name, info, section in rows if info in _GLOBAL_DATA and section)
            names += [text[sections[link][1] + at :].partition(b"\0")[0] for at in places]
    return [re.compile(rb"[\0 ]%b\b" % re.escape(name)) for name in names if name]


def _with_made(unit: Unit, made: set[GpuImage]) -> tuple[GpuImage, ...]:
    """Its own images, and what its device link has made of them or still can."""
    codes = [*(image.arch for image in unit.images), *unit.lto]
    made = made or set(map(GpuImage, gpus.gpus_running(unit.lto)))
    own = (image for image in sorted(made) if any(gpus.runs_on(c, image.arch) for c in codes))
    return distinct(unit.images, own)


def fatbins(binary: Binary) -> tuple[Unit, ...]:
    """Every fatbin in a binary, or in an archive's members."""
    if binary.kind == "archive":
        return tuple(unit for member in binary.members for unit in fatbins(member))
    found: list[Unit] = []
    for name, relocatable in _SECTIONS.items():
        if section := binary.section(name):
            try:
                found += parse_fatbins(section.data, relocatable)
            except ValueError as error:
                raise CorruptBinaryError(binary.path, f"in {name}, {error}") from error
    return tuple(found)


def parse_fatbins(data: memoryview, relocatable: bool = False) -> Iterator[Unit]:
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
        yield _unit(data[start:position], relocatable, padded.start())
        # Headers are spread over up to a gigabyte: don't keep the pages around them resident.
        if position - released > _RELEASE_EVERY and isinstance(data.obj, mmap.mmap):
            data.obj.madvise(mmap.MADV_DONTNEED)
            released = position


def _unit(data: memoryview, relocatable: bool, offset: int) -> Unit:
    images: list[GpuImage] = []
    lto: list[Arch] = []
    sample, position = None, 0
    while position < len(data):
        if position + _ENTRY.size > len(data):
            raise ValueError("an image's header is cut off")
        fields = _ENTRY.unpack_from(data, position)
        kind, header_size, size, packed_size, minor, major, gpu, flags, full_size = fields
        start, position = position + header_size, position + header_size + size
        if header_size < _ENTRY.size or position > len(data):
            raise ValueError("an image runs past the end of its fatbin")
        suffix = "a" if flags & _ONE_GPU else "f" if flags & _ONE_FAMILY else ""
        if kind == _LTO:
            lto.append(_arch(gpu, suffix, ptx=True))
        if kind not in (_PTX, _CUBIN):
            continue
        cuda = _ZSTD_SINCE if flags & _ZSTD else (0, 0)
        if kind == _PTX:
            cuda = max(cuda, nvidia.cuda_for_ptx((major, minor)))
        images.append(GpuImage(_arch(gpu, suffix, ptx=kind == _PTX), cuda))
        if not sample or max(size, full_size) < sample.full_size:
            sample = _Payload(
                max(size, full_size), flags, data[start:position][: packed_size or size]
            )
    return Unit(tuple(images), relocatable, offset, tuple(lto), sample)


def _unpacked(payload: _Payload, most: int) -> bytes | None:
    size, flags, data = payload
    if size > most:
        return None
    if not flags & (_LZ4 | _ZSTD):
        return bytes(data)
    import lz4.block
    import zstandard

    try:
        if flags & _LZ4:
            return bytes(lz4.block.decompress(data, uncompressed_size=size))
        return zstandard.ZstdDecompressor().stream_reader(data).read(size)
    except (lz4.block.LZ4BlockError, zstandard.ZstdError):
        return None  # NVIDIA's own libraries hold images that only the driver can decode
