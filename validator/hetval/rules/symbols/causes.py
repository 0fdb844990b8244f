"""The finding for each cause of missing symbols, and for a well-known library that is missing."""

from collections.abc import Iterable

from hetval.analysis.symbols.diagnosis import Cause, diagnose
from hetval.analysis.symbols.evidence import Definitions, Link
from hetval.knowledge.providers import provider_of_library
from hetval.model.report import Finding
from hetval.rules.symbols import fortran_mangling, integer_width, string_abi, undefined

_RESPELLED = {
    "width": integer_width.finding,
    "string": string_abi.finding,
    "decoration": fortran_mangling.finding,
    "linkage": undefined.linkage,
}


def diagnose_symbols(link: Link, names: Iterable[str], definitions: Definitions) -> list[Finding]:
    """Why these names, mangled or demangled, are undefined. The most specific rule wins."""
    causes = diagnose(link, names, definitions)
    return [link.cite(_finding(link, cause, definitions), cause.names) for cause in causes]


def _finding(link: Link, cause: Cause, definitions: Definitions) -> Finding:
    if cause.found:
        return _RESPELLED[cause.kind](link, cause.found)
    if cause.removals:
        return undefined.removed(link, cause.removals)
    if cause.provider:
        return undefined.not_linked(link, cause.names, cause.provider, cause.definer)
    if cause.definer:
        return undefined.defined_in(link, cause.names, cause.definer)
    if cause.kind == "ilp64":
        return integer_width.unprovided(link, cause.names)
    if cause.kind == "device-link":
        return undefined.not_device_linked(link, cause.names)
    return undefined.unknown(link, cause.names, bool(definitions.definers))


def diagnose_library(link: Link, needed: str, evidence: Iterable[str] = ()) -> Finding | None:
    """The finding for a library that is not found, if it is a compiler's runtime."""
    provider = provider_of_library(needed)
    if provider is None or not provider.runtime:
        return None
    return undefined.MISSING_RUNTIME.finding(
        link.subject,
        f"{needed.rpartition('/')[2]}, part of {provider.name}, is not found",
        evidence=evidence,
        fix=library_fix(link, needed),
    )


def library_fix(link: Link, needed: str) -> str:
    """How to get a library that is not found; empty if we don't know whose it is."""
    provider = provider_of_library(needed)
    if provider is None:
        return ""
    if provider.driver:
        return (
            "Run it where the NVIDIA driver is installed. To link without one, use the toolkit's "
            f"stubs folder with -L, but never in an RPATH.{undefined.recipe_line(link, provider)}"
        )
    return (
        f"Install the version of {provider.name} that has {needed.rpartition('/')[2]}, and put "
        f"its folder on the search path (-L, and the RPATH).{undefined.recipe_line(link, provider)}"
    )
