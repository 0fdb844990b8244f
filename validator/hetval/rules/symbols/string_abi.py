"""A C++ function that is defined, but for the other layout of `std::string`."""

from collections.abc import Mapping

from hetval.analysis.symbols.evidence import Definition, Link, pairs
from hetval.analysis.symbols.names import demangle
from hetval.analysis.symbols.spellings import is_new_abi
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


def finding(link: Link, found: Mapping[str, Definition]) -> Finding:
    """One finding for the names that one file defines for the other ABI."""
    name, other = next(iter(found.items()))
    ours = int(is_new_abi(demangle(name)))
    library = other.definer.basename
    return STRING_ABI.finding(
        link.subject,
        f"the caller was compiled with _GLIBCXX_USE_CXX11_ABI={ours}, but {library} with "
        f"{1 - ours}, so their std::string and std::list differ",
        evidence=pairs(found),
        fix=f"Compile the caller with -D_GLIBCXX_USE_CXX11_ABI={1 - ours}, or rebuild {library} "
        f"with -D_GLIBCXX_USE_CXX11_ABI={ours}.",
    )
