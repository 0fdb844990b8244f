"""What a static archive or an object file needs. It has no entry points, so all its code counts."""

from collections.abc import Iterator

from iced_x86 import Code, Decoder, Instruction

from hetval.analysis.cpu.needs import Needs
from hetval.binary.x86 import decode
from hetval.knowledge import x86
from hetval.model.binary import Binary


def needs_of_unlinked(binary: Binary, wanted: frozenset[str], most: int, question: str) -> Needs:
    """Where only some of it was built for AVX, a program may never link that part."""
    needs, members = Needs(), binary.members or (binary,)
    left = most
    has_sse = has_avx = False
    for member in members:
        # Once there is something to report, all is read: the question may be in any member.
        if left < 0 and not needs.certain:
            return Needs(is_sampled=True)
        left -= sum(map(len, _code_of(member)))
        for code, item in _kinds_in(member).items():
            question = question or (f"{member.name} runs cpuid" if code == Code.CPUID else "")
            has_sse, has_avx = has_sse or code in decode.SSE, has_avx or code in decode.AVX
            for name in wanted.intersection(decode.SETS.get(code, ())) - x86.BY_HAND:
                needs.certain.setdefault(name, f"`{item}` in {member.name}")
            if question and needs.certain:
                return Needs(chosen=dict.fromkeys(needs.certain, question))
    return Needs(unreached=needs.certain) if has_sse and has_avx else needs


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
