"""Tell a binary that was built for a processor from one that chooses its code as it runs.

One that never asks the processor needs whatever its entry points reach. One that asks needs only
what they reach on every path, and AVX if it has no vector code for processors without.
"""

import functools
import re
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from iced_x86 import Code, Instruction

from hetval import patterns
from hetval.binary.elf.tables import ElfContents
from hetval.binary.mapped import holds
from hetval.binary.x86 import decode, marks
from hetval.binary.x86.image import Image
from hetval.knowledge import x86
from hetval.model.binary import Binary

_WALKED = 48 << 10  # the least that is followed from the entry points, in bytes
_SECOND_LOOK = 512 << 10
_SMALL = 64 << 10  # read whole, so it is known which exports it chooses among itself
_ENTRIES = 256  # of its tables of functions, as far as they are followed
_NAMES_A_SET = patterns.lazy(rb"avx|AVX|simd|SIMD")
_ENOUGH, _NEARLY_ALL = 8, 0.95  # functions with vector code, and the share of them that is AVX


@dataclass
class Needs:
    """Each set that was asked about and found, with its evidence."""

    noted: dict[str, str] = field(default_factory=dict)  # the loader refuses it without these
    certain: dict[str, str] = field(default_factory=dict)
    offered: dict[str, str] = field(default_factory=dict)  # by exports named after a processor
    unreached: dict[str, str] = field(default_factory=dict)  # no path to them was found
    chosen: dict[str, str] = field(default_factory=dict)  # behind a question to the processor
    is_inevitable: bool = False  # no question to the processor could help
    is_mixed: bool = False  # it has vector code for processors without AVX too
    at_load: bool = False  # loading it is enough to run them
    is_sampled: bool = False


def needs_of(
    binary: Binary, wanted: frozenset[str], most: int, asks_through: Callable[[], str]
) -> Needs:
    """Which of these sets it needs, from `most` bytes of its code.

    `asks_through` names the import, if any, by which it asks the processor.
    """
    assert isinstance(binary.contents, ElfContents)
    layout = binary.contents.layout
    with layout.opened():
        needs = _Reading(Image(binary, layout), wanted, most, asks_through).needs()
        level = marks.noted_level(layout)
    note = f"its GNU property note asks for x86-64-v{level}"
    needs.noted = dict.fromkeys(wanted & x86.LEVELS.get(level, frozenset()), note)
    return needs


def runs_cpuid(binary: Binary) -> bool:
    """Whether it has the instruction that asks the processor."""
    assert isinstance(binary.contents, ElfContents)
    with binary.contents.layout.opened():
        image = Image(binary, binary.contents.layout)
        return any(decode.cpuid_sites(image, image.span))


def getter_among(library: Binary, names: Set[str]) -> str:
    """One of these exports that may only hand on what the library knows of the processor."""
    assert isinstance(library.contents, ElfContents)
    with library.contents.layout.opened():
        image = Image(library, library.contents.layout)
        used = (x for x in library.exports if x.name in names and x.address in image.span)
        return next((x.name for x in used if decode.is_getter(image, x.address)), "")


@functools.cache
def _codes_of(wanted: frozenset[str]) -> frozenset[int]:
    return frozenset(code for code, sets in decode.SETS.items() if sets & wanted)


class _Reading:
    def __init__(
        self, image: Image, wanted: frozenset[str], most: int, asks_through: Callable[[], str]
    ):
        self.image, self.binary = image, image.binary
        self.wanted, self.most, self.asks_through = wanted, most, asks_through
        self.is_program = self.binary.kind == "executable"
        self.main, libc = decode.start_up(image) if self.is_program else (0, 0)
        # In a static program the C library comes last, and it chooses its own code.
        self.is_static = not self.binary.needed and libc in image.span and self.main < libc
        self.own = range(image.span.start, libc) if self.is_static else image.span
        self.is_small = len(self.own) <= _SMALL
        self.windows = image.windows(self.own, most)
        self.found = Needs(is_sampled=len(self.own) > most)
        if self.found.is_sampled and self.main in self.own:
            self.windows.append(range(self.main, self.main + 2048))

    def needs(self) -> Needs:
        found, codes = self.found, _codes_of(self.wanted)
        self._read_records()
        if all(codes.isdisjoint(decode.codes(self.image, span)) for span in self.windows):
            return found
        at_load: dict[str, str] = {}
        self._walk(self._starts(), at_load, self.wanted)
        found.certain, found.at_load = at_load | found.certain, bool(at_load)
        if self.question:
            self._with_question()
        else:
            self._without_question()
        return found

    def _read_records(self) -> None:
        """Any source file's options count, or in a binary that asks, those that all of them had."""
        allowed = {line: x86.allowed_by(line) for line in marks.recorded_options(self.binary)}
        counted = self.wanted.intersection(frozenset().union(*allowed.values()))
        if counted and self.question:  # the code for older processors may have left no record
            has_sse = any(not codes.isdisjoint(decode.SSE) for codes in self.sample.values())
            counted = frozenset() if has_sse else counted.intersection(*allowed.values())
        for line, sets in allowed.items():
            options = (
                re.findall(r"-march=\S+|-m(?:avx|s?sse|fma|bmi)\S*", line) if sets & counted else []
            )
            self.found.certain |= dict.fromkeys(
                sets & counted, f"it records {' '.join(options[:4]) or line}"
            )

    def _with_question(self) -> None:
        found, sample = self.found, self.sample.values()
        is_avx = self._is_avx_throughout()
        if is_avx and "avx" in self.wanted:
            found.certain.setdefault("avx", "nearly all its functions with vector code use AVX")
        if self.is_small and self.exports:
            used = set(self.image.own_slots.values())
            for function in self.image.functions(self.own):
                used.update(decode.read_function(self.image, function.start).all_calls)
            unused = (at for at in self.exports if at not in used)
            self._walk_exports((x for x in unused if not self.image.points_at(x)), found.certain)
        elif is_avx:
            self._walk_exports(self.exports, found.unreached)
        computing = sum(not codes.isdisjoint(decode.AVX_ARITHMETIC) for codes in sample)
        if computing > 1 and _share(sample) == 1 and not found.is_sampled and "avx" in self.wanted:
            found.unreached["avx"] = "it has no floating-point code for a processor without AVX"
        found.chosen, found.is_inevitable = dict.fromkeys(self.seen, self.question), True

    def _is_avx_throughout(self) -> bool:
        """A small sample of a library with many kernels may happen to hold nothing else."""
        if not _is_all_avx(self.sample.values()):
            return False
        windows = self.image.windows(self.own, max(self.most, _SECOND_LOOK))
        return _is_all_avx([codes for x in windows for _, codes in self._functions_in(x)])

    def _without_question(self) -> None:
        found = self.found
        self._walk_exports(self.exports, found.certain)
        found.is_inevitable = _is_all_avx(self.sample.values())
        if self.is_static:  # libm's variants, which the C library chooses among
            found.chosen = dict.fromkeys(self.seen, "its C library asks the processor")
        if (self.is_static or self.vector_variants) and not found.is_inevitable:
            return
        is_alike = not 0 < _share(self.sample.values()) < _NEARLY_ALL
        found.is_mixed = any(not codes.isdisjoint(decode.SSE) for codes in self.sample.values())
        if not is_alike and not found.certain and not found.offered:
            self._walk_tables()
        is_built_so = bool(found.certain) or found.is_inevitable
        for name in self.seen.keys() - x86.BY_HAND - found.certain.keys() - found.offered.keys():
            function = self.seen[name]
            is_used = is_built_so or self.image.points_at(function.start)
            kind = found.certain if is_alike and is_used else found.unreached
            holders = (
                x
                for x in decode.instructions(self.image, function)
                if name in decode.SETS.get(x.code, ())
            )
            kind[name] = _shown(next(holders))

    def _starts(self) -> dict[int, str]:
        starts = {self.main: "main", self.image.entry: "its start"} if self.is_program else {}
        return starts | dict.fromkeys(self.image.initialisers(), "an initialiser")

    def _walk_exports(self, addresses: Iterable[int], found: dict[str, str]) -> None:
        names = {at: self.exports[at] for at in addresses if at not in self.vector_variants}
        tuned = {at: name for at, name in names.items() if x86.TUNED.search(name)}
        if not any(map(self._has_other_version, islice(tuned.values(), 20))):
            tuned = {}
        plain = {at: name for at, name in names.items() if at not in tuned}
        self._walk(plain, found, self.wanted - x86.BY_HAND)
        self._walk(tuned, self.found.offered, self.wanted - x86.BY_HAND)

    def _walk_tables(self) -> None:
        """A table's own entries may be alternatives. What an ordinary entry calls is not one."""
        text = self.binary.section(".rodata")
        if text and _NAMES_A_SET.search(text.data):  # its callers may choose by that name
            return
        codes = _codes_of(self.wanted)
        entries = (self.image.function_at(at) for at in self.image.in_tables()[:_ENTRIES])
        plain = [x.start for x in entries if x and codes.isdisjoint(decode.codes(self.image, x))]
        starts = dict.fromkeys(plain, "a table of functions")
        self._walk(starts, self.found.certain, self.wanted - x86.BY_HAND)

    def _has_other_version(self, name: str) -> bool:
        start, *_, end = (part.strip("_") for part in x86.TUNED.split(name))
        return any(
            x != name and x.strip("_").startswith(start) and x.strip("_").endswith(end)
            for x in self.exports.values()
        )

    def _walk(self, starts: dict[int, str], found: dict[str, str], wanted: Set[str]) -> None:
        """Follow calls, breadth first, until all that the sample holds is found."""
        queue, seen = deque(starts.items()), set(starts)
        left, asks = max(_WALKED, self.most), bool(self.question)
        sought = self.seen.keys() & wanted
        while queue and left > 0 and not (sought and sought <= found.keys()):
            address, origin = queue.popleft()
            if address not in self.own:
                continue
            naive = asks and address == self.main and not self.asks_through()
            slots = asks and self.is_small and not self.is_program
            body = decode.read_function(self.image, address, slots=slots, naive=naive)
            left -= body.size + 64
            for name, item in (body.certain_sets if asks else body.all_sets).items():
                if name in wanted and name not in found:
                    found[name] = f"{_shown(item)}, reached from {origin}"
            calls = sorted(set(body.certain_calls if asks else body.all_calls) - seen)
            seen.update(calls)
            queue += [(goal, origin) for goal in calls]

    @cached_property
    def question(self) -> str:
        """How it asks the processor; empty if it does not."""
        if not self.is_static and self.image.has_ifunc():
            return "it has an ifunc"
        for site in decode.cpuid_sites(self.image, self.own):
            if not (self.is_static and self._is_of_c_library(site)) and not self._is_for_seed(site):
                return f"it runs cpuid near {site.start:#x}"
        name = self.asks_through()
        return name and f"it asks the processor through {name}"

    def _is_for_seed(self, site: range) -> bool:
        """A static libstdc++'s `std::random_device` asks, but only for random numbers."""
        taken = map(self.image.function_at, decode.read_function(self.image, site.start).all_calls)
        codes = (code for x in islice(taken, 32) if x for code in decode.codes(self.image, x))
        return not decode.RANDOM.isdisjoint(codes) and holds(self.binary.path, b"random_device::")

    def _is_of_c_library(self, site: range) -> bool:
        """A few of its functions come earlier: those that its start calls, and a caller."""
        if site.start in self.start_up_calls:
            return True
        calls = set(decode.read_function(self.image, site.start).all_calls)
        later = filter(None, (self.image.function_at(at) for at in calls if at not in self.own))
        return any(Code.CPUID in decode.codes(self.image, function) for function in later)

    @cached_property
    def start_up_calls(self) -> set[int]:
        found = {self.own.stop}
        for _ in range(3):
            near = [at for at in found if at <= self.own.stop]
            found.update(*(decode.read_function(self.image, at).all_calls for at in near))
        return found - {self.main}

    @cached_property
    def exports(self) -> dict[int, str]:
        symbols = () if self.is_program else self.binary.exports
        return {
            x.address: x.name
            for x in symbols
            if x.address in self.own and x.kind != "object" and x.name not in ("_init", "_fini")
        }

    @cached_property
    def vector_variants(self) -> set[int]:
        return {at for at, name in self.exports.items() if x86.FOR_AVX_CALLERS.match(name)}

    @cached_property
    def sample(self) -> dict[range, set[int]]:
        """The kinds of instruction in each function of the windows. Data among them is left out."""
        return dict(pair for window in self.windows for pair in self._functions_in(window))

    def _functions_in(self, window: range) -> Iterator[tuple[range, set[int]]]:
        for function in self.image.functions(window):
            part = range(function.start, min(function.stop, window.stop))
            codes = list(decode.codes(self.image, part))
            if Code.INVALID not in codes[:-1]:
                yield part, set(codes)

    @cached_property
    def seen(self) -> dict[str, range]:
        """The first function of the sample that has each wanted set."""
        found: dict[str, range] = {}
        wanted = _codes_of(self.wanted)
        for function, codes in self.sample.items():
            for code in codes & wanted:
                found = dict.fromkeys(decode.SETS[code] & self.wanted, function) | found
        return found


def _is_all_avx(functions: Collection[set[int]]) -> bool:
    with_avx = sum(not codes.isdisjoint(decode.AVX) for codes in functions)
    return with_avx >= _ENOUGH and _share(functions) >= _NEARLY_ALL


def _share(functions: Collection[set[int]]) -> float:
    """Of those with vector code, the part that has only AVX's encodings."""
    old = sum(not codes.isdisjoint(decode.SSE) for codes in functions)
    new = sum(
        codes.isdisjoint(decode.SSE) and not codes.isdisjoint(decode.AVX) for codes in functions
    )
    return new / (old + new) if new else 0


def _shown(item: Instruction) -> str:
    return f"`{item}` at {item.ip:#x}"
