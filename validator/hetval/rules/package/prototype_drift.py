"""A library defines another's function with a prototype that differs from the header's."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence

from hetval.analysis.abi.spelling import spell
from hetval.knowledge import mpi, system
from hetval.knowledge.providers import provider_of_library, provider_of_symbol
from hetval.model.binary import Binary
from hetval.model.prototypes import Prototypes
from hetval.model.report import Finding, Unchecked
from hetval.model.rule import Rule
from hetval.model.scene import Process, Scene
from hetval.model.types import INTEGERS, POINTERS, RECORDS, Types, is_const, plain

PROTOTYPE_DRIFT = Rule(
    "prototype-drift",
    "package",
    "A library defines another library's function with a different prototype",
    "A tracing or profiling wrapper defines a function that belongs to another library, such as "
    "the CUDA runtime or MPI, but with the prototype of a different version than the installed "
    "header declares. If only a qualifier differs, the wrapper no longer compiles against that "
    "header; if an argument differs, it receives and forwards the wrong values. The wrapper needs "
    "debug information: without it the rule is reported as unchecked.",
    "Give the wrapper the header's prototype, by version if it must serve several, and include "
    "the header in its source so that the compiler holds the two together.",
)
_LOOKUPS = ("dlsym", "dlvsym")


def check(scene: Scene) -> Iterator[Finding | Unchecked]:
    """Only a library that loads the function's owner, or looks functions up, is a wrapper."""
    thorough = not scene.target.is_environment
    libraries = (item for item in scene.binaries if item.kind == "library")
    wrappable = [item for item in libraries if thorough or _is_api(item.name)]
    for process in scene.processes:
        wrapper = process.root
        if wrapper.kind != "library" or _is_api(wrapper.name) or is_runtime(wrapper.name):
            continue
        typed = functools.partial(scene.type_source.has_debug_information, wrapper)
        names = _borrowed(scene, process, wrappable, thorough and typed())
        if names and typed():
            yield from _judge(scene, wrapper, names)
        elif names:
            why = (
                f"it defines others' functions, such as {min(names)}, but has no debug information"
            )
            yield Unchecked(scene.subject(wrapper), PROTOTYPE_DRIFT.name, why)


def _borrowed(scene: Scene, process: Process, wrappable: Sequence[Binary], typed: bool) -> set[str]:
    """The C functions that it exports and that belong to another library.

    In a whole environment, only CUDA's and MPI's are looked for.
    """
    wrapper, thorough = process.root, not scene.target.is_environment
    looks_up = bool(wrappable) and any(s.name in _LOOKUPS for s in wrapper.imports)
    any_owner = thorough and (typed or looks_up)
    owners = [*process.loaded[1:], *(wrappable if looks_up else ())]
    names = {name for owner in owners for name in _shared(wrapper, owner, any_owner)}
    if typed and looks_up and not names:  # the owner need not be installed, only its header
        names = set(wrapper.export_names)
    names = {name for name in names if name == name.strip("_") and _reaches(process, name)}
    if any_owner:
        known = (name for name in wrapper.export_names if name.startswith(("cu", "MPI_", "nccl")))
        names.update(filter(provider_of_symbol, known))
    return names and names & {item.name for item in wrapper.exports if item.kind == "function"}


def _shared(wrapper: Binary, owner: Binary, any_owner: bool) -> Iterable[str]:
    if _is_api(owner.name):
        return filter(provider_of_symbol, wrapper.export_names & owner.export_names)
    if any_owner and owner.name != wrapper.name and not is_runtime(owner.name):
        return wrapper.export_names & owner.export_names
    return ()


def _reaches(process: Process, name: str) -> bool:
    """Whether it could forward the call: the owner is known or loaded, or it spells the name."""
    if provider_of_symbol(name) or any(name in other.export_names for other in process.loaded[1:]):
        return True
    text = process.root.section(".rodata") or process.root.section("__cstring")
    return bool(text and re.search(re.escape(name.encode()) + rb"\0", text.data))


@functools.cache
def _is_api(library: str) -> bool:
    """Whether it is one of the libraries that tools wrap: CUDA's and MPI's."""
    provider = provider_of_library(library)
    return bool(mpi.family_of_library(library) or (provider and provider.family == "cuda"))


@functools.cache
def is_runtime(library: str) -> bool:
    """Whether it is the C library or comes with a compiler."""
    provider = provider_of_library(library)
    return system.is_glibc(library) or bool(provider and provider.runtime)


def _judge(scene: Scene, wrapper: Binary, names: set[str]) -> Iterator[Finding | Unchecked]:
    subject = scene.subject(wrapper)
    headers = scene.type_source.declared(sorted(names), wrapper)
    if not any(header.rows for header in headers):
        problems = [header.problem for header in headers if header.problem]
        if known := sorted(filter(provider_of_symbol, names)):
            problems.append(f"it defines {known[0]}, but no installed header declares that")
        yield from (Unchecked(subject, PROTOTYPE_DRIFT.name, why) for why in problems[:1])
        return
    own = scene.type_source.defined(wrapper, names.__contains__)
    if own.problem:
        yield Unchecked(subject, PROTOTYPE_DRIFT.name, own.problem)
    drifted: dict[str, list[str]] = {}
    evidence = []
    for name, row in sorted(own.rows.items()):
        declaring = [header for header in headers if name in header.rows]
        if declaring and not any(_agrees(own, header, name) for header in declaring):
            header = declaring[0]
            drifted.setdefault(header.header, []).append(name)
            evidence.append(f"defined as  {spell(own.types, row, name)}")
            evidence.append(f"declared as {spell(header.types, header.rows[name], name)}")
    if functions := [name for found in drifted.values() for name in found]:
        files, more = ", ".join(drifted), len(functions) - 1
        yield PROTOTYPE_DRIFT.finding(
            subject,
            f"It defines {functions[0]}{f' and {more} more' if more else ''} with another "
            f"prototype than {files} declares, so it was written for another version.",
            evidence=evidence,
            names=functions,
            fix=f"Give the definition the prototype in {files}, and include that header in its "
            "source; or depend on the version that it was written for.",
        )


def _agrees(own: Prototypes, header: Prototypes, name: str) -> bool:
    return _same(own.types, own.rows[name], header.types, header.rows[name])


def _same(ours: Types, our_row: int, theirs: Types, their_row: int, depth: int = 0) -> bool:
    """Typedefs, tags and `void *` may stand in for the header's names; the rest must match."""
    first, second = plain(ours, our_row), plain(theirs, their_row)
    if depth > 4:
        return True
    if first.kind in POINTERS and second.kind in POINTERS:
        if is_const(ours, first.target) != is_const(theirs, second.target):
            return False
        untyped = "void" in (plain(ours, first.target).kind, plain(theirs, second.target).kind)
        return untyped or _same(ours, first.target, theirs, second.target, depth + 1)
    if first.kind == second.kind == "function":
        pairs = [(a.type, b.type) for a, b in zip(first.members, second.members, strict=False)]
        return (len(first.members), first.variadic) == (
            len(second.members),
            second.variadic,
        ) and all(
            _same(ours, a, theirs, b, depth + 1) for a, b in [(first.target, second.target), *pairs]
        )
    alike = first.kind == second.kind or any(
        {first.kind, second.kind} <= k for k in (INTEGERS, RECORDS)
    )
    return alike and (first.size == second.size or None in (first.size, second.size))
