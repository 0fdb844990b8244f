"""A routine that is defined, but under another decoration of its name."""

from collections.abc import Mapping

from hetval.analysis.symbols.evidence import Definition, Link, pairs
from hetval.analysis.symbols.names import demangle, fortran_stem, is_cxx
from hetval.model.report import Finding
from hetval.model.rule import Rule

FORTRAN_MANGLING = Rule(
    "fortran-mangling",
    "package",
    "A symbol is defined under another case or number of underscores",
    "Fortran compilers change a routine's case and append underscores, each by its own defaults "
    "and flags, and each names module procedures in its own way. A caller and a definition that "
    "disagree never meet. This is reported only when the other spelling is found in a library, "
    "archive or object.",
    'Declare the routine with bind(C, name="..."), or give both sides the same convention.',
)


def finding(link: Link, found: Mapping[str, Definition]) -> Finding:
    """One finding for the names that one file spells differently."""
    name, other = next(iter(found.items()))
    return FORTRAN_MANGLING.finding(
        link.subject,
        f"{name} is undefined, but {other.definer.basename} defines {demangle(other.name)}: "
        "the two sides decorate names differently",
        evidence=pairs(found),
        fix=_fix(name, other),
    )


def _fix(wanted: str, other: Definition) -> str:
    file = other.definer.basename
    if is_cxx(other.name):
        return f'Define it as extern "C" {wanted} in {file}: it now has C++ linkage.'
    if "%" in fortran_stem(wanted):
        return f"Build the caller and {file} with one Fortran compiler: each names modules its way."
    return (
        f'Give the Fortran side bind(C, name="...") with the C spelling, or rebuild {file} so that '
        f"it defines {wanted}. Check the flags that change names: -fno-underscoring and "
        "-fsecond-underscore (gfortran), -assume [no]underscore and -names (Intel)."
    )
