"""What x86-64 code puts into the argument registers just before a call.

Only the moves and sums that set up arguments are decoded (Intel's manual, volume 2, chapter 2).
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hetval import patterns
from hetval.model.binary import Binary

_REGISTERS = (7, 6, 2, 1, 8, 9)  # rdi, rsi, rdx, rcx, r8, r9
_LOWEST_FIXED = 0x20_0000  # lld puts such a program here, and GNU ld higher
_LEAD = 96  # bytes before a call
_OPERAND = rb"""
    [\xc0-\xff] | [\x05\x0d\x15\x1d\x25\x2d\x35\x3d] .{4}
    | [\x04\x0c\x14\x1c\x24\x2c\x34\x3c] (?: [%b] .{4} | . ) | [\x00-\x3f]
    | [\x44\x4c\x54\x5c\x64\x6c\x74\x7c] .{2} | [\x40-\x7f] .
    | [\x84\x8c\x94\x9c\xa4\xac\xb4\xbc] .{5} | [\x80-\xbf] .{4}
""" % re.escape(bytes(range(5, 256, 8)))  # ModRM, with its SIB byte and displacement
_INSTRUCTION = patterns.lazy(
    rb"""(?! [\x48-\x4f] [\xb8-\xbf] ) (?: [\x66\xf2\xf3] (?= [\x40-\x4f]? \x0f ) )?
    (?P<rex> [\x40-\x4f] )?
    (?: [\x50-\x57\x98] | \x6a . | \x68 .{4} | (?P<move> [\xb8-\xbf] ) (?P<number> .{4} )
      | (?P<opcode> [\x01\x03\x29\x2b\x31\x33\x63\x89\x8b\x8d]
          | \xff (?= [\x30-\x37\x70-\x77\xb0-\xb7] )
          | \x0f [\x10\x11\x28\x29\x57\x6e\x6f\x7f\xb6\xb7\xd6\xef]
          | (?P<byte> [\x83\xc1\xc6] ) | (?P<word> [\x81\xc7] ) )
        (?P<modrm> (?> %b ) ) (?(byte) . ) (?(word) .{4} ) )"""
    % _OPERAND,
    re.DOTALL | re.VERBOSE,
)
_LOADS = (b"\x03", b"\x2b", b"\x33", b"\x63", b"\x8b", b"\x8d", b"\x0f\xb6", b"\x0f\xb7")


class Argument(NamedTuple):
    """What is known of one."""

    value: int | None = None  # a number, or an address in the binary
    is_narrow: bool = False  # it is made from 32 bits


def arguments(binary: Binary, site: int) -> list[Argument]:
    """The first six integers and pointers of the call at an address."""
    text = binary.section(".text")
    assert text  # it holds the call
    code = bytes(text.data[: site - text.address][-_LEAD:])
    known: dict[int, Argument] = {}
    for step in _last_instructions(code):
        known.update(_writes(step, known, site - len(code) + step.end()))
    return [known.get(register, Argument()) for register in _REGISTERS]


def is_number(binary: Binary, argument: Argument) -> bool:
    """Whether it can't be an address. Those of a program that is not relocated have 32 bits."""
    text = binary.section(".text")
    is_fixed = binary.kind == "executable" and text and text.address >= _LOWEST_FIXED
    is_small = argument.value is not None and argument.value < _LOWEST_FIXED
    return argument.is_narrow and (is_small or not is_fixed)


def constant(binary: Binary, argument: Argument) -> bytes:
    """The start of the read-only data that it points to, if it does."""
    data = binary.section(".rodata")
    if not data or argument.value is None or argument.value < data.address:
        return b""
    return bytes(data.data[argument.value - data.address :][:256])


def _last_instructions(code: bytes) -> list[re.Match[bytes]]:
    """The longest run of known ones that ends with the code."""
    runs: dict[int, list[re.Match[bytes]]] = {len(code): []}
    for start in reversed(range(len(code))):
        if (step := _INSTRUCTION.match(code, start)) and step.end() in runs:
            runs[start] = [step, *runs[step.end()]]
    return runs[min(runs)]


def _writes(
    step: re.Match[bytes], known: dict[int, Argument], end: int
) -> Iterator[tuple[int, Argument]]:
    rex, opcode, operand = (step["rex"] or b"\0")[0], step["opcode"], step["modrm"]
    if step["move"]:
        number = int.from_bytes(step["number"], "little")
        yield step["move"][0] & 7 | (rex & 1) << 3, Argument(number, True)
    if not opcode or (opcode not in _LOADS and opcode[0] in b"\x0f\xff"):
        return
    register = operand[0] >> 3 & 7 | (rex & 4) << 1
    other = operand[0] & 7 | (rex & 1) << 3 if operand[0] >= 0xC0 else None
    goal, source = (register, other) if opcode in _LOADS else (other, register)
    result = Argument(None, not rex & 8 or opcode == b"\x63")
    if opcode == b"\x8d" and operand[0] & 0xC7 == 5:
        result = Argument(end + int.from_bytes(operand[1:], "little", signed=True))
    elif opcode in (b"\x89", b"\x8b") and source in known:
        result = Argument(known[source].value, known[source].is_narrow or result.is_narrow)
    elif opcode in (b"\x31", b"\x33") and goal == source:
        result = Argument(0, True)
    if goal is not None:
        yield goal, result
