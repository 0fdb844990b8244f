"""What the linker and the compiler wrote down about the processor that a binary is for."""

import re
import struct
from contextlib import suppress

from hetval import patterns
from hetval.binary.dwarf.sections import Sections
from hetval.binary.elf.layout import Layout
from hetval.groups import distinct
from hetval.model.binary import Binary

_PT_NOTE, _NT_PROPERTY, _ISA_NEEDED = 4, 5, 0xC0008002
_MAX_NOTES, _MAX_STRINGS = 4096, 4 << 20
_RUNTIME = patterns.lazy(rb" -f(building-libgcc|gnu89-inline)")  # linked in from libgcc and glibc
_PRODUCERS = (rb"GNU [CF][^\0]{0,80}? -[^\0]{1,8000}", rb"clang version [^\0]{1,8000}")


def noted_level(layout: Layout) -> int:
    """GNU_PROPERTY_X86_ISA_1_NEEDED, which has a bit for each level; 0 without that note."""
    for segment in layout.segments:
        if segment.type != _PT_NOTE or segment.alignment != 8:
            continue
        notes = layout.bytes_at(segment.offset, min(segment.size, _MAX_NOTES))
        at = bytes(notes).find(struct.pack("<I4s", _NT_PROPERTY, b"GNU")) + 8
        while at >= 8 and at + 12 <= len(notes):
            kind, size, value = struct.unpack_from("<III", notes, at)
            if kind == _ISA_NEEDED:
                return int(value & 15).bit_length()
            at += 8 + size + -size % 8
    return 0


def recorded_options(binary: Binary) -> tuple[str, ...]:
    """The compilers' command lines: those of -frecord-gcc-switches, and each DW_AT_producer."""
    found: list[bytes] = []
    if section := binary.section(".GCC.command.line"):
        # Before GCC 11, each option is a string of its own.
        found += bytes(section.data[:_MAX_STRINGS]).replace(b"\0-", b" -").split(b"\0")
    with suppress(ValueError, struct.error):  # the code is still there to be read
        strings = Sections(binary)["str"][:_MAX_STRINGS]
        found += [line for pattern in _PRODUCERS for line in re.findall(pattern, strings)]
    own = (line for line in found if line and not _RUNTIME.search(line))
    return distinct(line.decode(errors="replace") for line in own)
