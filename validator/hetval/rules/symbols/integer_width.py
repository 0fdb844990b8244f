"""BLAS and LAPACK with 32-bit integers (LP64) against 64-bit ones (ILP64)."""

import re
from collections.abc import Mapping, Sequence

from hetval.analysis.symbols.evidence import Definition, Definitions, Link, pairs
from hetval.knowledge.blas import without_ilp64_suffix
from hetval.knowledge.providers import library_stem, provider_of_symbol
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

_RECIPE = {
    "conda": " In meta.yaml, host takes libblas for LP64 and openblas-ilp64 for ILP64.",
    "spack": ' In package.py, ILP64 is depends_on("openblas +ilp64 symbol_suffix=64_").',
    "none": "",
}


def find(name: str, definitions: Definitions) -> Definition | None:
    """The definition of the same routine for the other width."""
    if not name.endswith("_") and provider_of_symbol(name) is None:
        return None  # `hash_64` beside `hash` is two C functions, not two builds of one
    narrow = without_ilp64_suffix(name)
    others = [narrow] if narrow else [f"{name}64_", f"{name.rstrip('_')}_64"]
    found = (Definition(other, file) for other in others for file in definitions.exact(other))
    return next(found, None)


def is_ilp64_routine(name: str) -> bool:
    """Whether the name is a BLAS or LAPACK routine's with the ILP64 suffix."""
    provider = provider_of_symbol(name) if without_ilp64_suffix(name) else None
    return provider is not None and provider.spack in ("blas", "lapack")


def finding(link: Link, found: Mapping[str, Definition]) -> Finding:
    """One finding for the names that one file defines for the other width."""
    name, other = next(iter(found.items()))
    widths = ["LP64 (32-bit integers)", "ILP64 (64-bit integers, suffix 64_)"]
    ours, theirs = reversed(widths) if without_ilp64_suffix(name) else widths
    return INTEGER_WIDTH.finding(
        link.subject,
        f"the caller was built for {ours}, but {other.definer.basename} is {theirs}",
        evidence=pairs(found),
        fix=f"Link the {ours.split()[0]} build of the library, or rebuild the caller for "
        f"{theirs.split()[0]}. Renaming the symbols is not enough.{_RECIPE[link.packager]}",
    )


def unprovided(link: Link, names: Sequence[str]) -> Finding:
    """The finding for ILP64 routines that are defined nowhere, in either width."""
    return INTEGER_WIDTH.finding(
        link.subject,
        "the caller was built for ILP64 BLAS or LAPACK (suffix 64_), and no such build is linked",
        evidence=names,
        fix="Link an ILP64 build (-lopenblas64_), or rebuild the caller for LP64."
        + _RECIPE[link.packager],
    )


def mixed_layers(link: Link) -> Finding | None:
    """The finding for a process that loads both of MKL's interface layers."""
    layers = {
        match[1]: file
        for file in link.loads
        if (match := re.fullmatch(r"mkl_(?:intel|gf)_(i?lp64)", library_stem(file)))
    }
    if len(layers) < 2:
        return None
    return INTEGER_WIDTH.finding(
        link.subject,
        "both of MKL's interface layers, LP64 and ILP64, are loaded: the first takes every call, "
        "so the other side's integers are misread",
        evidence=sorted(layers.values()),
        fix="Link everything with -lmkl_intel_lp64, or everything with -lmkl_intel_ilp64.",
    )
