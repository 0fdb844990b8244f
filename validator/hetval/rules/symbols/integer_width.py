"""BLAS and LAPACK with 32-bit integers (LP64) against 64-bit ones (ILP64)."""

from collections.abc import Mapping, Sequence

from hetval.analysis.symbols.evidence import Definition, Link, pairs
from hetval.knowledge.blas import without_ilp64_suffix
from hetval.model.report import Finding
from hetval.model.rule import Rule

INTEGER_WIDTH = Rule(
    "integer-width",
    "package",
    "LP64 and ILP64 builds of BLAS or LAPACK are mixed",
    "ILP64 builds take 64-bit integers. Those that add `64_` to each name leave an LP64 caller's "
    "symbols undefined, and the reverse. MKL's two interface layers define the same names, so "
    "with both in a process one side's integers are misread.",
    "Build and link everything for one integer width.",
)


def finding(link: Link, found: Mapping[str, Definition]) -> Finding:
    """One finding for the names that one file defines for the other width."""
    name, other = next(iter(found.items()))
    if without_ilp64_suffix(name) and without_ilp64_suffix(other.name):
        return _other_suffix(link, found)
    widths = ["LP64 (32-bit integers)", "ILP64 (64-bit integers, suffix 64_)"]
    ours, theirs = reversed(widths) if without_ilp64_suffix(name) else widths
    return INTEGER_WIDTH.finding(
        link.subject,
        f"the caller was built for {ours}, but {other.definer.basename} is {theirs}",
        evidence=pairs(found),
        fix=f"Link the {ours.split()[0]} build of the library, or rebuild the caller for "
        f"{theirs.split()[0]}. Renaming the symbols is not enough.{link.packager.also('ilp64')}",
    )


def _other_suffix(link: Link, found: Mapping[str, Definition]) -> Finding:
    name, other = next(iter(found.items()))
    return INTEGER_WIDTH.finding(
        link.subject,
        f"{name} is undefined, but {other.definer.basename} defines {other.name}: both are ILP64, "
        "and they spell the suffix differently",
        evidence=pairs(found),
        fix=f"Rebuild the caller with the suffix of {other.name}, or link the ILP64 build that it "
        "was made for. Builds differ on which side of Fortran's underscore it goes.",
    )


def unprovided(link: Link, names: Sequence[str]) -> Finding:
    """The finding for ILP64 routines that are defined nowhere, in either width."""
    return INTEGER_WIDTH.finding(
        link.subject,
        "the caller was built for ILP64 BLAS or LAPACK (suffix 64_), and no such build is linked",
        evidence=names,
        fix="Link an ILP64 build (-lopenblas64_), or rebuild the caller for LP64."
        + link.packager.also("ilp64"),
    )
