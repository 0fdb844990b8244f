"""`integer-width`, where one of MKL's interface layers takes calls meant for the other width."""

import re
from collections.abc import Iterator

from hetval.analysis.loading.mixes import Rivals, by_kind, file_of, mixes, who_needs
from hetval.knowledge.blas import width_of_library, without_ilp64_suffix
from hetval.knowledge.providers import family_of
from hetval.model.binary import Binary
from hetval.model.report import Finding
from hetval.model.rule import Fault
from hetval.model.scene import Link, Process, Scene
from hetval.rules.symbols.integer_width import INTEGER_WIDTH

_BLAS = ("blas", "lapack")
_FIX = "Link everything with -lmkl_intel_lp64, or build and link everything for ILP64."


def check(scene: Scene) -> Iterator[Fault]:
    """Compare the interface layers of each process, and each caller with the one that it gets."""

    def describe(process: Process, rivals: Rivals) -> Finding:
        return INTEGER_WIDTH.finding(
            scene.subject(process.root),
            "both of MKL's interface layers, LP64 and ILP64, are loaded: the first takes every "
            "call, so the other side's integers are misread",
            evidence=who_needs(scene, rivals.values()),
            fix="Link everything with -lmkl_intel_lp64, or everything with -lmkl_intel_ilp64.",
        )

    layers_in = by_kind(_layer)
    yield from mixes(scene, layers_in, describe)
    for process in scene.processes:
        if len(layers := layers_in(process)) == 1:
            for caller in process.loaded:
                if finding := _misdirected(scene, process, caller):
                    yield scene.fault(process.root, finding)
            if "ILP64" in layers and (finding := _too_narrow(scene, process, layers["ILP64"])):
                yield scene.fault(process.root, finding)


def _layer(link: Link) -> str | None:
    name = file_of(link)
    return width_of_library(name) if re.match(r"libmkl_(intel|gf)_", name) else None


def _routines(caller: Binary) -> list[str]:
    """The BLAS and LAPACK routines that it calls by a name which both widths have."""
    names = (
        s.name
        for s in caller.imports
        if family_of(s.name.rstrip("_").lower() + "_") in _BLAS or family_of(s.name) in _BLAS
    )
    return [name for name in names if not without_ilp64_suffix(name)]


def _too_narrow(scene: Scene, process: Process, layer: Link) -> Finding | None:
    """A caller that links the ILP64 layer, but was compiled without ILP64's flags."""
    caller = process.root
    names = [n for n in _routines(caller) if layer.found and n in layer.found.export_names]
    if not names or not any(link.found is layer.found for link in process.direct):
        return None
    if width_of_library(caller.name) or not scene.type_source.has_debug_information(caller):
        return None
    sizes, sure = scene.type_source.integer_sizes(caller, names)
    if 4 not in sizes or 8 in sizes:
        return None
    return INTEGER_WIDTH.finding(
        scene.subject(caller),
        f"it {'passes' if sure else 'declares only'} 32-bit integers (LP64), but calls "
        f"{file_of(layer)}, which is ILP64 and reads 64 bits",
        evidence=names[:20],
        fix="Link -lmkl_intel_lp64, or compile with -DMKL_ILP64 and MKL_INT in C, and with "
        "-fdefault-integer-8 or -i8 in Fortran.",
        severity="error" if sure else "warning",
    )


def _misdirected(scene: Scene, process: Process, caller: Binary) -> Finding | None:
    """What a caller was linked with says which width it passes. Another library may answer."""
    links = [link for link in process.links_of[caller] if width_of_library(link.name)]
    widths = {width_of_library(name) for name in (caller.name, *(link.name for link in links))}
    if len(widths - {None}) != 1:
        return None
    ours = next(filter(None, widths))
    for name in _routines(caller):
        scope = process.loaded if caller.format == "elf" else [x.found for x in links if x.found]
        definer = next((binary for binary in scope if name in binary.export_names), None)
        if definer and (theirs := width_of_library(definer.name)) not in (None, ours):
            # These two are LP64 only by default.
            either = (definer.name, *(link.name for link in links))
            unsure = any(re.search("mkl_rt|openblas", file) for file in either)
            brought = [link for link in process.links if link.found is definer][:1]
            return INTEGER_WIDTH.finding(
                scene.subject(process.root),
                f"{caller.name} was linked for {ours} BLAS, but its calls go to {definer.name}, "
                f"which is {theirs} and misreads its integers",
                evidence=[name, *who_needs(scene, dict.fromkeys([*links, *brought]))],
                fix=_FIX,
                severity="warning" if unsure else "error",
            )
    return None
