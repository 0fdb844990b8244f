"""What a static archive or an object file needs. It has no entry points, so all its code counts."""

from collections.abc import Callable, Iterator

from iced_x86 import Code, Decoder, Instruction

from hetval.analysis.cpu.needs import Needs
from hetval.binary.x86 import decode
from hetval.knowledge import x86
from hetval.model.binary import Binary


def needs_of_unlinked(
    binary: Binary, wanted: frozenset[str], most: int, asks_through: Callable[[], str]
) -> Needs:
    """Where only some of it was built for AVX, a program may never link that part."""
    found: dict[str, str] = {}
    kinds: set[int] = set()
    for member in binary.members or (binary,):
        # Once there is something to report, all is read: the question may be in any member.
        if most < 0 and not found:
            return Needs(is_sampled=True)
        most -= sum(map(len, _code_of(member)))
        own = _kinds_in(member)
        kinds.update(own)
        held = {name: item for code, item in own.items() for name in decode.SETS.get(code, ())}
        names = held.keys() & wanted - x86.BY_HAND
        if names and not any(map(x86.FOR_AVX_CALLERS.match, member.export_names)):
            found = {name: f"`{held[name]}` in {member.name}" for name in names} | found
        if found and Code.CPUID in kinds:
            return Needs(chosen=dict.fromkeys(found, "it runs cpuid"))
    if found and (name := asks_through()):
        return Needs(chosen=dict.fromkeys(found, f"it asks the processor through {name}"))
    is_mixed = kinds & decode.SSE and kinds & decode.AVX
    return Needs(unreached=found) if is_mixed else Needs(certain=found)


def _code_of(member: Binary) -> Iterator[memoryview]:
    names = (name for name in member.section_names if name.startswith(".text"))
    return (section.data for section in map(member.section, names) if section)


def _kinds_in(member: Binary) -> dict[int, Instruction]:
    """One instruction of each kind. A section that holds data too is left out."""
    found: dict[int, Instruction] = {}
    for code in _code_of(member):
        kinds: dict[int, Instruction] = {item.code: item for item in Decoder(64, bytes(code))}
        found |= {} if Code.INVALID in kinds else kinds
    return found
