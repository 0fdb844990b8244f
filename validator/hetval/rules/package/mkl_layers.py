"""`integer-width`, where one of MKL's interface layers takes calls meant for the other width."""

import functools
import re
from collections.abc import Iterator

from hetval.analysis.loading.mixes import Rivals, by_kind, file_of, mixes, who_needs
from hetval.knowledge.blas import width_of_library, without_ilp64_suffix
from hetval.knowledge.providers import family_of
from hetval.model.binary import Binary
from hetval.model.report import Finding, Unchecked
from hetval.model.rule import Fault
from hetval.model.scene import Link, Process, Scene
from hetval.rules.symbols.integer_width import INTEGER_WIDTH

_BLAS = ("blas", "lapack")
_FIX = "Link everything with -lmkl_intel_lp64, or build and link everything for ILP64."
_NARROW = "Link -lmkl_intel_ilp64, or compile without -DMKL_ILP64."
_WIDEN = (
    "Link -lmkl_intel_lp64, or compile with -DMKL_ILP64 and MKL_INT in C, and with "
    "-fdefault-integer-8 or -i8 in Fortran."
)


def check(scene: Scene) -> Iterator[Fault | Unchecked]:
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
    declared = functools.cache(functools.partial(_declared, scene))
    for process in scene.processes:
        if len(layers := layers_in(process)) == 1:
            ((width, layer),) = layers.items()
            for caller in process.loaded:
                if finding := _misdirected(scene, process, caller):
                    yield scene.fault(process.root, finding)
                elif layer.found and caller in scene.own and _calls(process, caller, layer.found):
                    yield from declared(caller, layer.found, width)


def _layer(link: Link) -> str | None:
    name = file_of(link)
    return width_of_library(name) if re.match(r"libmkl_(intel|gf)_", name) else None


def _routines(caller: Binary) -> list[str]:
    """The BLAS and LAPACK routines that it calls by a name which both widths have."""
    names = (
        name
        for name in caller.imported
        if family_of(name.rstrip("_").lower() + "_") in _BLAS or family_of(name) in _BLAS
    )
    return [name for name in names if not without_ilp64_suffix(name)]


def _calls(process: Process, caller: Binary, layer: Binary) -> bool:
    """Whether its calls go to that layer, and no BLAS that it was linked with tells its width."""
    others = (link.name for link in process.links_of[caller] if link.found is not layer)
    if caller.name.startswith("libmkl_") or any(map(width_of_library, (caller.name, *others))):
        return False
    names = _routines(caller)
    return next((b for b in process.loaded if not b.export_names.isdisjoint(names)), None) is layer


def _declared(scene: Scene, caller: Binary, layer: Binary, width: str) -> list[Fault | Unchecked]:
    """Hold the integers in a caller's debug information against the layer's."""
    subject = scene.subject(caller)
    names = [name for name in _routines(caller) if name in layer.export_names]
    sizes, sure = scene.type_source.integer_sizes(caller, names)
    if width == "ILP64" and not sizes:
        why = f"it calls {layer.name}, and no debug information shows 64-bit integers"
        return [Unchecked(subject, INTEGER_WIDTH.name, why)]
    if width == "ILP64" and 4 in sizes and 8 not in sizes:
        what, fix = "32-bit integers (LP64)", _WIDEN
    elif width == "LP64" and sure and 8 in sizes:  # scalars survive that, but no array does
        what, fix, sure = "64-bit integers (ILP64)", _NARROW, False
    else:
        return []
    finding = INTEGER_WIDTH.finding(
        subject,
        f"it {'passes' if sure else 'declares'} {what}, but calls {layer.name}, which is {width}",
        evidence=names[:20],
        fix=fix,
        severity="error" if sure else "warning",
    )
    return [scene.fault(caller, finding)]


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
