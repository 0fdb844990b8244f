"""A C++ function that is defined, but for the other layout of `std::string`."""

import re
from collections.abc import Mapping

from hetval.analysis.symbols.evidence import Definition, Definitions, Link, pairs
from hetval.analysis.symbols.names import demangle, is_cxx
from hetval.model.report import Finding
from hetval.model.rule import Rule

STRING_ABI = Rule(
    "string-abi",
    "package",
    "A C++ symbol is defined, but for the other _GLIBCXX_USE_CXX11_ABI",
    "libstdc++ has two layouts of std::string and std::list, and a function that uses one has a "
    "different symbol in each. Code compiled for one can't link to or load a library compiled "
    "for the other. This is reported only when the other symbol is found.",
    "Compile the library and its users with the same -D_GLIBCXX_USE_CXX11_ABI.",
)

_STRING = "std::basic_string<char,std::char_traits<char>,std::allocator<char>>"


def depends_on_abi(name: str) -> bool:
    """Whether the name would change with the ABI."""
    return re.search(r"cxx11|std::(basic_)?string\b|std::list<", demangle(name)) is not None


def find(name: str, definitions: Definitions) -> Definition | None:
    """The definition of the same function for the other ABI."""
    if not is_cxx(name):
        return None
    wanted = demangle(name)
    for found in definitions.overloads(name):
        other = demangle(found.name)
        if _is_new(other) != _is_new(wanted) and _neutral(other) == _neutral(wanted):
            return found
    return None


def finding(link: Link, found: Mapping[str, Definition]) -> Finding:
    """One finding for the names that one file defines for the other ABI."""
    name, other = next(iter(found.items()))
    ours = int(_is_new(demangle(name)))
    library = other.definer.basename
    return STRING_ABI.finding(
        link.subject,
        f"the caller was compiled with _GLIBCXX_USE_CXX11_ABI={ours}, but {library} with "
        f"{1 - ours}, so their std::string and std::list differ",
        evidence=pairs(found),
        fix=f"Compile the caller with -D_GLIBCXX_USE_CXX11_ABI={1 - ours}, or rebuild {library} "
        f"with -D_GLIBCXX_USE_CXX11_ABI={ours}.",
    )


def _is_new(demangled: str) -> bool:
    return "std::__cxx11::" in demangled or "[abi:cxx11]" in demangled


def _neutral(demangled: str) -> str:
    text = re.sub(r"__cxx11::|\[abi:cxx11\]| ", "", demangled)
    return text.replace(_STRING, "std::string")
