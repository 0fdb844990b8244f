"""Symbols whose library is not linked, is too old, or no longer has them."""

import re
from collections.abc import Iterable, Mapping, Sequence

from hetval.analysis.symbols.evidence import Definer, Definition, Link, pairs
from hetval.analysis.symbols.names import demangle, is_cxx
from hetval.analysis.symbols.spellings import depends_on_abi
from hetval.knowledge.cuda_removals import Removal
from hetval.knowledge.providers import LATECOMERS, Provider, library_stem, provider_of_library
from hetval.model.report import Finding
from hetval.model.rule import Rule

UNDEFINED_SYMBOL = Rule(
    "undefined-symbol",
    "package",
    "Nothing that is linked or loaded defines a symbol",
    "Linux links a shared library with symbols left undefined, so a forgotten -l flag ships and "
    "fails in the user's link or at load. The provider is looked up in the environment, then "
    "among CUDA's libraries, MPI and BLAS. A function or field that this CUDA version removed is "
    "reported with its replacement. Weak imports, and symbols that a plugin borrows from its "
    "host, are not reported.",
    "Link the library that the finding names, and add its package to the recipe.",
)
MISSING_RUNTIME = Rule(
    "missing-runtime",
    "package",
    "A compiler's runtime (C++, Fortran, OpenMP or Intel's) is not linked or not found",
    "Each compiler driver links only its own language's runtime. C++ or CUDA objects linked by a "
    "Fortran or C driver lack libstdc++, Fortran objects linked by another driver lack "
    "libgfortran, and so on. Underscores have nothing to do with it.",
    "Add the runtime's flag, such as -lstdc++ (-cxxlib for Intel's Fortran driver), and list "
    "every language's compiler in the recipe.",
)

_AFTER = "to the link line, after the objects that use it"


def recipe_line(link: Link, provider: Provider) -> str:
    """A sentence on how the recipe asks for a provider; empty if there is no recipe."""
    return link.packager.asks_for(provider.flag, provider.family, provider.runtime)


def not_linked(
    link: Link, names: Sequence[str], provider: Provider, definer: Definer | None = None
) -> Finding:
    """The finding for names that belong to a library that we know."""
    rule = MISSING_RUNTIME if provider.runtime else UNDEFINED_SYMBOL
    evidence = _evidence(names, definer)
    loaded = next((file for file in link.loads if provider.owns(file)), None)
    if loaded and not definer:
        return rule.finding(
            link.subject,
            f"{loaded.rpartition('/')[2]} is loaded, but this build of {provider.name} lacks "
            "symbols that the caller was compiled to use",
            evidence=evidence,
            fix=f"Use the version of {provider.name} that it was compiled against, or recompile "
            "it against this one.",
        )
    if link.log and not definer and all(LATECOMERS.match(demangle(name)) for name in names):
        return rule.finding(
            link.subject,
            f"only recent symbols of {provider.name} are undefined, so an older version than the "
            "compiler's is linked or loaded, or none",
            evidence=evidence,
            fix=f"Make {provider.flag} find the version that came with the compiler: check the "
            "order of -L, the RPATH and LD_LIBRARY_PATH.",
        )
    flag = provider.flag
    if definer and library_stem(definer.file).removesuffix("_static") not in flag.split("-l"):
        flag = f"-l{library_stem(definer.file)}"
    advice = f", {provider.advice}" if provider.advice else ""
    if link.macos and provider.flag in ("-lblas", "-lcblas", "-llapack"):
        advice = ", or -framework Accelerate"
    return rule.finding(
        link.subject,
        f"symbols of {provider.name} are undefined because it is not linked",
        evidence=evidence,
        fix=f"Add {flag} {_AFTER}{advice}.{recipe_line(link, provider)}",
    )


def defined_in(link: Link, names: Sequence[str], definer: Definer) -> Finding:
    """The finding for names that a file in the environment defines."""
    name = definer.basename
    is_library = re.fullmatch(r"lib.+\.(a|dylib|so(\..*)?)", name)
    fix = f"Add {f'-l{library_stem(name)}' if is_library else name} {_AFTER}."
    fix += definer.package and link.packager.also("depend", package=definer.package)
    provider = provider_of_library(name)
    return (MISSING_RUNTIME if provider and provider.runtime else UNDEFINED_SYMBOL).finding(
        link.subject,
        f"symbols that {name} defines are undefined because it is not linked"
        + (", or is linked too early" if link.log else ""),
        evidence=_evidence(names, definer),
        fix=fix,
    )


def removed(link: Link, removals: Mapping[str, Removal]) -> Finding:
    """The finding for functions or fields that one CUDA release removed."""
    names = sorted(removals)
    version = removals[names[0]].version
    listed = ", ".join(names[:3]) + (" and others" if names[3:] else "")
    steps = [f"For {name}, {removals[name].replacement}." for name in names[:8]]
    major = int(version.partition(".")[0])
    pin = link.packager.also("older-cuda", major=major, previous=major - 1)
    return UNDEFINED_SYMBOL.finding(
        link.subject,
        f"{listed} {'were' if names[1:] else 'was'} removed in CUDA {version}",
        evidence=names,
        fix=f"{' '.join(steps)} Or link a cudart older than {version}{pin}.",
    )


def linkage(link: Link, found: Mapping[str, Definition]) -> Finding:
    """The finding for functions that have C linkage on one side and C++ linkage on the other."""
    name, other = next(iter(found.items()))
    side = "in the header that the C++ caller includes" if is_cxx(name) else "where it is defined"
    return UNDEFINED_SYMBOL.finding(
        link.subject,
        f"{demangle(name)} is undefined, but {other.definer.basename} defines it with "
        f"{'C' if is_cxx(name) else 'C++'} linkage",
        evidence=pairs(found),
        fix=f'Declare it extern "C" {side}.',
    )


def not_device_linked(link: Link, names: Sequence[str]) -> Finding:
    """The finding for the symbols that only a device link step defines."""
    if names[0].startswith("__hip"):
        return UNDEFINED_SYMBOL.finding(
            link.subject,
            "relocatable device code (-fgpu-rdc) was linked without a device link",
            evidence=names,
            fix="Link with hipcc, or with clang's --hip-link, and pass -fgpu-rdc there too.",
        )
    return UNDEFINED_SYMBOL.finding(
        link.subject,
        "relocatable device code (-rdc=true or -dc) was linked without a complete device link",
        evidence=names,
        fix="Link with nvcc, or add the object that `nvcc -dlink` makes, and -lcudadevrt. "
        "In CMake, set "
        "CUDA_RESOLVE_DEVICE_SYMBOLS on the target.",
    )


def unknown(link: Link, names: Sequence[str], searched: bool) -> Finding:
    """The finding for names that nobody is known to define. It claims no cause."""
    fix = "Link the library or object that defines " + ("them." if names[1:] else "it.")
    if searched:
        fix += " No file that was searched does, under any spelling."
    elif link.log:
        fix += " To find it, or another spelling, run again with --search and the build folder."
        if all(map(depends_on_abi, names)):
            fix += " That also shows whether it was built for another _GLIBCXX_USE_CXX11_ABI."
    return UNDEFINED_SYMBOL.finding(
        link.subject,
        f"nothing that is linked defines {demangle(names[0])}"
        + (" and other symbols" if names[1:] else ""),
        evidence=_evidence(names, None),
        fix=fix,
    )


def _evidence(names: Iterable[str], definer: Definer | None) -> list[str]:
    where = [f"defined in {definer.file}"] if definer else []
    return [*where, *dict.fromkeys(map(demangle, names))]
