"""Decode x86-64 functions with iced-x86, which knows each instruction's CPUID feature."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter

from iced_x86 import Code, CpuidFeature, Decoder, FlowControl, Instruction, OpKind, Register

from hetval import patterns
from hetval.binary.x86.image import Image
from hetval.knowledge import x86

_RENAMED = {
    "LZCNT": "abm", "CMPXCHG16B": "cx16", "SHA": "sha_ni",
    "AVX512_IFMA": "avx512ifma", "AVX512_VBMI": "avx512vbmi",
}  # fmt: skip
_CPUID = patterns.lazy(rb"\x0f\xa2")
_STUB = patterns.lazy(rb"(\xf3\x0f\x1e\xfa)?\xf2?\xff\x25")  # a jump through the GOT
_LONGEST = 64 << 10  # of a function, as far as it is read
_SHORT = 64  # instructions
_EVERYWHERE = 1 << 64
_code = attrgetter("code")


def _sets_by_code() -> dict[int, frozenset[str]]:
    names = {
        number: _RENAMED.get(name, name.lower())
        for name, number in vars(CpuidFeature).items()
        if name.isupper()
    }
    probe, found = Instruction(), {}
    for name, code in _CODES.items():
        probe.code = code
        sets = x86.JUDGED.intersection(names[number] for number in probe.cpuid_features())
        if sets and not name.startswith(
            "TZCNT"
        ):  # older processors run it as bsf, as compilers know
            found[code] = sets
    return found


def _named(pattern: str) -> frozenset[int]:
    return frozenset(map(_CODES.__getitem__, filter(re.compile(pattern).match, _CODES)))


_CODES = {name: code for name, code in vars(Code).items() if name.isupper()}
SETS = _sets_by_code()
# With AVX allowed, a compiler gives every vector instruction a new encoding, even for one number.
AVX = _named(r"E?VEX_V")
SSE = _named(r"(?!E?VEX_|XOP_|MVEX_).*_XMM")
AVX_ARITHMETIC = _named(r"E?VEX_V(ADD|SUB|MUL|DIV|FMADD\d+)[SP][SD]_")
_SCALAR_AVX = _named(r"E?VEX_V(MOV|ADD|SUB|MUL|DIV|U?COMI|CVTSI2|FMADD\d+)S[SD]_")
RANDOM = _named(r"RDRAND|RDSEED")
_PADDING = _named(r"NOP|INT3|ENDBR64")
_CALLS = (FlowControl.CALL, FlowControl.INDIRECT_CALL)
_ADDRESSES = (Code.LEA_R64_M, Code.MOV_R64_RM64, Code.MOV_R32_IMM32, Code.MOV_RM64_IMM32)


def instructions(image: Image, span: range) -> Decoder:
    """Those at these addresses, in order."""
    return Decoder(64, bytes(image.code(span)), ip=span.start)


def codes(image: Image, span: range) -> Iterator[int]:
    """Their kinds alone, which is several times faster."""
    return map(_code, instructions(image, span))


def cpuid_sites(image: Image, span: range) -> Iterator[range]:
    """The functions that ask the processor what it is. Most such bytes are something else."""
    last = range(0)
    for match in _CPUID.finditer(image.code(span)):
        at = span.start + match.start()
        if at not in last:
            last = image.function_at(at) or range(max(at - 64, span.start), at + 2)
            if Code.CPUID in codes(image, last):
                yield last


def start_up(image: Image) -> tuple[int, int]:
    """A program's `main`, and the C library's function that it is handed to if that is inside."""
    main = 0
    for item in (
        instructions(image, range(image.entry, image.entry + 64))
        if image.entry in image.span
        else ()
    ):
        if item.flow_control in _CALLS:
            return main, item.near_branch_target if main else 0
        if item.code in _ADDRESSES and item.op0_register in (Register.RDI, Register.EDI):
            main = _address(item)
            main = image.pointer(main) if item.code == Code.MOV_R64_RM64 else main
    return 0, 0


@dataclass
class Body:
    """A function. What is `certain` runs whatever the processor has answered."""

    all_sets: dict[str, Instruction] = field(default_factory=dict)
    certain_sets: dict[str, Instruction] = field(default_factory=dict)
    all_calls: list[int] = field(default_factory=list)  # and the functions whose address it takes
    certain_calls: list[int] = field(default_factory=list)
    size: int = 0


def read_function(image: Image, start: int, *, slots: bool = False, naive: bool = False) -> Body:
    """The function at an address. With `slots`, calls to the binary's own exports are followed.

    Any branch may depend on the processor, but in a `naive` function, such as `main`, only one
    that comes after something that could have told it.
    """
    body, seen, span = Body(), set(), _extent(image, start)
    skipped, opened = start, set()  # how far a branch may skip; where the others lead
    for item in _instructions_of(image, start):
        code, flow, body.size = item.code, item.flow_control, item.next_ip - start
        if naive and item.ip in opened:
            skipped = start
        certain = item.ip >= skipped
        naive = naive and not _may_tell(image, item)
        seen.add(code)
        for name in SETS.get(code, ()):
            body.all_sets.setdefault(name, item)
            if certain:
                body.certain_sets.setdefault(name, item)
        if flow == FlowControl.NEXT:
            if code in _ADDRESSES and code != Code.MOV_R64_RM64 and _is_function(image, item):
                body.all_calls.append(_address(item))
            continue
        goal, is_optional = item.near_branch_target, flow == FlowControl.CONDITIONAL_BRANCH
        if slots and item.is_ip_rel_memory_operand:
            goal = image.own_slots.get(item.ip_rel_memory_address, 0)
        is_inside = flow not in _CALLS and goal in span
        if not is_inside and goal in image.span:
            body.all_calls.append(goal)
            body.certain_calls += [goal] * (certain and not is_optional)
        if naive and certain:
            opened.add(goal)
        if flow not in _CALLS and not (naive and is_optional):
            goes_on = is_inside and (is_optional or goal > item.ip)
            skipped = max(skipped, goal) if goes_on else _EVERYWHERE
    # Compilers use one set throughout a function. Assembly alone asks and branches inside one.
    is_compiled = "avx" in body.certain_sets or not seen.isdisjoint(_SCALAR_AVX)
    if is_compiled and seen.isdisjoint(SSE) and Code.CPUID not in seen:
        body.certain_sets = body.all_sets
    return body


def is_getter(image: Image, start: int) -> bool:
    """Whether a function is short, computes nothing, and gives a global's value or `cpuid`'s."""
    items = list(islice(_instructions_of(image, start), _SHORT + 1))
    computes = any(item.code in SSE or item.code in AVX for item in items)
    own = (item for item in items if item.flow_control not in _CALLS)
    return len(items) <= _SHORT and not computes and any(_may_tell(image, item) for item in own)


def _extent(image: Image, start: int) -> range:
    known = image.function_at(start)
    return range(start, min((known or image.span).stop, start + (_LONGEST if known else 4096)))


def _instructions_of(image: Image, start: int) -> Iterator[Instruction]:
    """Where the unwinder doesn't know its end, that is the first exit that no branch passes."""
    span, is_known, reach = _extent(image, start), bool(image.function_at(start)), start
    is_stub = _STUB.match(image.code(span))  # the whole PLT counts as one function
    for item in instructions(image, span):
        if item.is_invalid:
            return
        yield item
        if (is_stub or not is_known) and (flow := item.flow_control) != FlowControl.NEXT:
            if flow not in _CALLS and item.near_branch_target in span:
                reach = max(reach, item.near_branch_target)
            ends = (
                _is_padding(image, item.next_ip)
                if flow in _CALLS
                else not item.is_jcc_short_or_near
            )
            if ends and item.next_ip > reach:
                return


def _may_tell(image: Image, item: Instruction) -> bool:
    """Whether it is `cpuid`, touches a global variable, or calls anything but an import."""
    if item.flow_control in _CALLS:
        return not _STUB.match(image.data(item.near_branch_target or image.span.stop))
    address = item.memory_displacement or (item.code in _ADDRESSES and _address(item))
    return item.code == Code.CPUID or image.is_writable(address)


def _address(item: Instruction) -> int:
    if item.is_ip_rel_memory_operand:
        return item.ip_rel_memory_address
    return item.immediate(1) if item.op1_kind in (OpKind.IMMEDIATE32, OpKind.IMMEDIATE32TO64) else 0


def _is_function(image: Image, item: Instruction) -> bool:
    """Whether it takes a function's address. In a movable file, a constant is no address."""
    address = _address(item)
    if address not in image.span or not (item.is_ip_rel_memory_operand or image.is_fixed):
        return False
    found = image.function_at(address)
    return found is not None and found.start == address


def _is_padding(image: Image, address: int) -> bool:
    return not _PADDING.isdisjoint(islice(codes(image, range(address, address + 16)), 1))
