"""Whether a function does in the new release exactly what it did in the old. x86-64 ELF only.

This stands in for its types. Code that names data can't, since the data may have a new layout.
"""

import struct
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from hetval.binary import calls
from hetval.binary.mapped import c_string
from hetval.binary.read import read_binary
from hetval.errors import InputError
from hetval.model.abi import Export, Library
from hetval.model.binary import Binary, Symbol

if TYPE_CHECKING:
    from iced_x86 import Instruction

_MOST_INSTRUCTIONS = 2000
_LONGEST_INSTRUCTION = 15
_SYMBOL_SIZE, _SLOT_KINDS = 24, (6, 7)  # R_X86_64_GLOB_DAT and R_X86_64_JUMP_SLOT
_CODE = (".text", ".plt", ".plt.sec", ".plt.got")
_ENDING = {"abort", "exit", "_exit", "__stack_chk_fail", "__assert_fail"}


class _UnprovenError(Exception):
    """The code leads to something that is not compared."""


class SameCode:
    """`places` are the paths of the old and the new release, where they were named by one."""

    def __init__(self, places: Sequence[Path | None]):
        self._places = places
        self._read: dict[tuple[int, str], _Code | None] = {}

    def __call__(self, libraries: tuple[Library, Library], old: Export, new: Export) -> bool:
        with suppress(_UnprovenError, InputError, OSError, struct.error):
            before, after = self._code(0, libraries[0]), self._code(1, libraries[1])
            if before and after and old.kind == "function":
                return all(a == b for a, b in zip_longest(before.steps(old), after.steps(new)))
        return False

    def _code(self, side: int, library: Library) -> "_Code | None":
        key, place = (side, library.path), self._places[side]
        if key not in self._read:
            binary = place and read_binary(place / library.path if place.is_dir() else place)
            self._read[key] = _Code(binary) if binary and calls.can_read(binary) else None
        return self._read[key]


class _Code:
    """One library's instructions, in words that don't depend on where they lie."""

    def __init__(self, binary: Binary):
        self._binary = binary
        self._sections = {name: binary.section(name) for name in (*_CODE, ".rodata")}
        self._starts = {(s.name, s.version): s.address for s in binary.exports}

    def steps(self, export: Export) -> Iterator[object]:
        """All that it may run, with each address replaced by its turn in the walk."""
        from iced_x86 import FlowControl as Flow
        from iced_x86 import Mnemonic

        order = [self._starts.get((export.name, export.version), 0)]
        turns = {order[0]: 0}
        for address in order:
            if len(order) > _MOST_INSTRUCTIONS:
                raise _UnprovenError
            item, raw = self._decoded(address)
            flow = item.flow_control
            word: object = raw
            is_last = flow in (Flow.RETURN, Flow.UNCONDITIONAL_BRANCH, Flow.INDIRECT_BRANCH)
            following = [] if is_last or flow == Flow.EXCEPTION else [item.next_ip]
            if callee := self._callee(item):
                word = item.mnemonic, callee.name, callee.version
                if start := self._starts.get((callee.name, callee.version)):
                    following.append(start)
                elif not callee.version.startswith("GLIBC_") or callee.name.startswith("dl"):
                    raise _UnprovenError
                elif callee.name in _ENDING and item.mnemonic == Mnemonic.CALL:
                    following = []
            elif item.near_branch_target:
                word = item.mnemonic
                following.append(item.near_branch_target)
            elif item.is_ip_rel_memory_operand:
                word = self._with_constant(item, raw)
            for other in following:
                if turns.setdefault(other, len(order)) == len(order):
                    order.append(other)
            yield word, [turns[other] for other in following]

    def _decoded(self, address: int) -> "tuple[Instruction, bytes]":
        from iced_x86 import Decoder

        raw = self._bytes(_CODE, address, _LONGEST_INSTRUCTION)
        item = Decoder(64, raw, ip=address).decode()
        if item.is_invalid:
            raise _UnprovenError
        return item, raw[: item.len]

    def _bytes(self, names: Sequence[str], address: int, size: int) -> bytes:
        for section in filter(None, map(self._sections.get, names)):
            if 0 <= address - section.address < len(section.data):
                return bytes(section.data[address - section.address :][:size])
        raise _UnprovenError

    def _callee(self, item: "Instruction") -> Symbol | None:
        """What a call or a jump reaches through the GOT, directly or by way of a stub."""
        from iced_x86 import Mnemonic

        if item.is_call_near:
            item = self._decoded(item.near_branch_target)[0]
            if item.mnemonic == Mnemonic.ENDBR64:
                item = self._decoded(item.next_ip)[0]
            if not item.is_jmp_near_indirect:
                return None
        is_branch = item.is_call_near_indirect or item.is_jmp_near_indirect
        return self._slots.get(item.ip_rel_memory_address) if is_branch else None

    def _with_constant(self, item: "Instruction", raw: bytes) -> tuple[bytes, bytes]:
        """An instruction that reads a number, less its distance to it, and the number."""
        from iced_x86 import MemorySizeExt

        size, address = MemorySizeExt.size(item.memory_size), item.ip_rel_memory_address
        if not size:  # it takes the address
            raise _UnprovenError
        number = self._bytes([".rodata"], address, size)
        return raw.replace(struct.pack("<i", address - item.next_ip), b""), number

    @cached_property
    def _slots(self) -> dict[int, Symbol]:
        """The GOT's entries, less those of a name that it defines in several versions."""
        symbols = {s.name: s for s in (*self._binary.imports, *self._binary.exports)}
        versions = Counter(name for name, _ in self._starts)
        table, names = self._binary.section(".dynsym"), self._binary.section(".dynstr")
        found = {}
        for section in filter(None, map(self._binary.section, (".rela.plt", ".rela.dyn"))):
            for slot, kind, index in struct.iter_unpack("<QII8x", section.data):
                if kind in _SLOT_KINDS and table and names:
                    (offset,) = struct.unpack_from("<I", table.data, index * _SYMBOL_SIZE)
                    name = c_string(names.data[offset:][:1024])
                    if name in symbols and versions[name] < 2:
                        found[slot] = symbols[name]
        return found
