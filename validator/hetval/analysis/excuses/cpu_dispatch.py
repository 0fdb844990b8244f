"""Code for a newer processor runs only after a question to the processor."""

from collections.abc import Callable, Iterable

from hetval import patterns
from hetval.model.binary import Binary
from hetval.model.rule import Excuse

CPU_DISPATCH = Excuse(
    "cpu-dispatch",
    "A binary holds instructions that the processor lacks, and chooses its code as it runs. It is "
    "proven by an ifunc, a `cpuid` instruction, or a call to a library that has one, where no "
    "entry point reaches those instructions on every path. If only a name suggests the question, "
    "or no path to the instructions was found, it remains a warning.",
)

# Where glibc and the compilers' runtimes keep what the processor said.
_ANSWERS = patterns.lazy(
    r"__cpu_(model|features2)|_rtld_global_ro|(_dl_x86|__x86|_)_get_cpu\w+|getauxval"
    r"|__intel_cpu_feature\w+"
)
_QUESTION = patterns.lazy(
    r"(?i)cpu_?(flag|feature|info|id|support|cap|has|detect|dispatch|isa)|hardware_?support"
    r"|(ha(s|ve)|supports?|detect|use)_?(avx|sse|simd|fma)|(avx\w*|simd)_?(support|usable|level|ok)"
)


def question_of(binary: Binary, loaded: Iterable[Binary], asks: Callable[[Binary], bool]) -> str:
    """The import by which it asks the processor: a known one, or one of a library that `asks`."""
    imports = (name for part in binary.members or (binary,) for name in part.imported)
    known = filter(_ANSWERS.fullmatch, imports)
    names = likely_questions(binary)
    defined = (x for other in loaded for x in names if x in other.export_names and asks(other))
    return next(known, "") or next(defined, "")


def likely_questions(binary: Binary) -> list[str]:
    """Its imports that are named like a question to the processor."""
    return list(filter(_QUESTION.search, binary.imported))
