"""Find a missing symbol under another spelling."""

import re

from hetval.analysis.symbols.evidence import Definition, Definitions
from hetval.analysis.symbols.names import bare, demangle, fortran_stem, global_function, is_cxx
from hetval.knowledge.blas import ilp64_spellings, without_ilp64_suffix
from hetval.knowledge.providers import provider_of_symbol

_STRING = "std::basic_string<char,std::char_traits<char>,std::allocator<char>>"


def other_width(name: str, definitions: Definitions) -> Definition | None:
    """The definition of the same routine for the other width, or with another ILP64 suffix."""
    narrow = without_ilp64_suffix(name)
    if not name.endswith("_") and not any(
        provider_of_symbol((narrow or name) + x) for x in ("", "_")
    ):
        return None  # `hash_64` beside `hash` is two C functions, not two builds of one
    others = [other for other in ilp64_spellings(narrow or name) if other != name]
    others += [narrow] if narrow else []
    found = (Definition(other, file) for other in others for file in definitions.exact(other))
    return next(found, None)


def is_ilp64_routine(name: str) -> bool:
    """Whether the name is a BLAS or LAPACK routine's with the ILP64 suffix."""
    provider = provider_of_symbol(narrow) if (narrow := without_ilp64_suffix(name)) else None
    return provider is not None and provider.family in ("blas", "lapack")


def other_string_abi(name: str, definitions: Definitions) -> Definition | None:
    """The definition of the same function for the other ABI."""
    if not is_cxx(name):
        return None
    wanted = demangle(name)
    for found in definitions.overloads(name):
        other = demangle(found.name)
        if is_new_abi(other) != is_new_abi(wanted) and _neutral(other) == _neutral(wanted):
            return found
    return None


def depends_on_abi(name: str) -> bool:
    """Whether the name would change with the ABI."""
    return re.search(r"cxx11|std::(basic_)?string\b|std::list<", demangle(name)) is not None


def is_new_abi(demangled: str) -> bool:
    """Whether it is spelt for `_GLIBCXX_USE_CXX11_ABI=1`."""
    return "std::__cxx11::" in demangled or "[abi:cxx11]" in demangled


def other_decoration(name: str, definitions: Definitions) -> Definition | None:
    """A definition of which this name, or the reverse, could be the Fortran decoration."""
    if is_cxx(name):
        return None
    candidates = [
        found for found in definitions.spellings(name) if _could_be_fortran(name, found.name)
    ]
    return min(candidates, key=lambda c: (is_cxx(c.name), c.definer.rank, c.name), default=None)


def other_linkage(name: str, definitions: Definitions) -> Definition | None:
    """The definition with C linkage for a C++ name, or the reverse."""
    if is_cxx(name):
        plain = bare(demangle(name))
        return next((Definition(plain, definer) for definer in definitions.exact(plain)), None)
    return next((d for d in definitions.spellings(name) if global_function(d.name) == name), None)


def _could_be_fortran(wanted: str, defined: str) -> bool:
    if is_cxx(defined):
        return wanted.endswith("_")
    return "%" in fortran_stem(wanted) or any(n.islower() or n.isupper() for n in (wanted, defined))


def _neutral(demangled: str) -> str:
    text = re.sub(r"__cxx11::|\[abi:cxx11\]| ", "", demangled)
    return text.replace(_STRING, "std::string")
