"""A library defines another's function with a prototype that differs from the header's."""

from collections.abc import Iterator
from typing import Literal

from hetval.analysis.abi.spelling import spell
from hetval.analysis.wrappers import Wrappers, is_sure
from hetval.groups import distinct
from hetval.knowledge.providers import provider_of_symbol
from hetval.model.prototypes import Prototypes
from hetval.model.report import Finding, Unchecked
from hetval.model.rule import Rule
from hetval.model.scene import Process, Scene
from hetval.model.types import INTEGERS, POINTERS, RECORDS, Type, Types, is_const, plain

PROTOTYPE_DRIFT = Rule(
    "prototype-drift",
    "package",
    "A library defines another library's function with a different prototype",
    "A tracing or profiling wrapper defines a function that belongs to another library, such as "
    "the CUDA runtime or MPI, but with the prototype of a different version than the installed "
    "header declares. If only a qualifier differs, the wrapper no longer compiles against that "
    "header; if an argument differs, it receives and forwards the wrong values. The wrapper needs "
    "debug information: without it the rule is reported as unchecked. `void *` or an integer as "
    "wide may stand for any pointer. It is a warning where only a name in its text suggests that "
    "it forwards the call, or where a qualifier differs in a wrapper that uses none of the "
    "header's types. The C library's functions and a sanitizer's interceptors are left alone.",
    "Give the wrapper the header's prototype, by version if it must serve several, and include "
    "the header in its source so that the compiler holds the two together.",
)

# How two types differ. `untyped` is harmless: one side doesn't say what it points to.
Difference = Literal["passing", "qualifier", "untyped"]


def check(scene: Scene) -> Iterator[Finding | Unchecked]:
    """Only a library that loads the function's owner, or looks functions up, is a wrapper."""
    wrappers = Wrappers(scene)
    for process in scene.processes:
        names, wrapper = wrappers.wrapped_by(process), process.root
        if names and scene.type_source.has_debug_information(wrapper):
            yield from _judge(scene, process, names)
        elif names:
            why = (
                f"it defines others' functions, such as {min(names)}, but has no debug information"
            )
            yield Unchecked(scene.subject(wrapper), PROTOTYPE_DRIFT.name, why)


def _judge(scene: Scene, process: Process, names: set[str]) -> Iterator[Finding | Unchecked]:
    wrapper, subject = process.root, scene.subject(process.root)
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
    drifted: dict[bool, dict[str, Prototypes]] = {True: {}, False: {}}  # by whether it will fail
    for name, row in sorted(own.rows.items()):
        declaring = [header for header in headers if name in header.rows]
        found = [set(_differences(own.types, row, h.types, h.rows[name])) for h in declaring]
        if found and all(differences - {"untyped"} for differences in found):
            fails = "passing" in found[0] or (
                "untyped" not in found[0] and _shares_types(own, name)
            )
            drifted[fails and is_sure(process, name)][name] = declaring[0]
    yield from (_finding(subject, own, same, fails) for fails, same in drifted.items() if same)


def _shares_types(own: Prototypes, name: str) -> bool:
    """Whether it is built with the owner's headers, so that a compiler may see both prototypes."""
    function = own.types[own.rows[name]]
    rows = [plain(own.types, row) for row in (function.target, *(m.type for m in function.members))]
    rows += [plain(own.types, row.target) for row in rows if row.kind in POINTERS]
    return bool(provider_of_symbol(name)) or any(row.kind in (*RECORDS, "enum") for row in rows)


def _finding(subject: str, own: Prototypes, drifted: dict[str, Prototypes], fails: bool) -> Finding:
    evidence = []
    for name, header in drifted.items():
        evidence.append(f"defined as  {spell(own.types, own.rows[name], name)}")
        evidence.append(f"declared as {spell(header.types, header.rows[name], name)}")
    files, more = ", ".join(distinct(item.header for item in drifted.values())), len(drifted) - 1
    return PROTOTYPE_DRIFT.finding(
        subject,
        f"It defines {next(iter(drifted))}{f' and {more} more' if more else ''} with another "
        f"prototype than {files} declares, so it {'was' if fails else 'may have been'} written "
        "for another version.",
        evidence=evidence,
        names=drifted,
        fix=f"Give the definition the prototype in {files}, and include that header in its "
        "source; or depend on the version that it was written for.",
        severity="error" if fails else "warning",
    )


def _differences(
    ours: Types, our_row: int, theirs: Types, their_row: int, depth: int = 0
) -> Iterator[Difference]:
    """Typedefs and tags may stand in for the header's names."""
    first, second = plain(ours, our_row), plain(theirs, their_row)
    if depth > 4:
        return
    if first.kind in POINTERS and second.kind in POINTERS:
        targets = plain(ours, first.target), plain(theirs, second.target)
        if _is_untyped(*targets) or _is_untyped(*reversed(targets)):
            yield "untyped"
            return
        if is_const(ours, first.target) != is_const(theirs, second.target):
            yield "qualifier"
        yield from _differences(ours, first.target, theirs, second.target, depth + 1)
    elif first.kind == second.kind == "function":
        yield from _in_count(first, second)
        pairs = [(a.type, b.type) for a, b in zip(first.members, second.members, strict=False)]
        for a, b in [(first.target, second.target), *pairs]:
            yield from _differences(ours, a, theirs, b, depth + 1)
    else:
        kinds = {first.kind, second.kind}
        alike = len(kinds) == 1 or kinds <= INTEGERS | POINTERS or kinds <= RECORDS
        if not alike or (first.size != second.size and None not in (first.size, second.size)):
            yield "passing"
        elif kinds & POINTERS:
            yield "untyped"


def _in_count(ours: Type, theirs: Type) -> Iterator[Difference]:
    """A wrapper may spell out what `...` stands for, and more than `f()` declares does no harm."""
    count, their_count = len(ours.members), len(theirs.members)
    if (count, ours.variadic) != (their_count, theirs.variadic):
        is_open = theirs.variadic and count >= their_count
        yield "untyped" if is_open else "passing" if their_count else "qualifier"


def _is_untyped(target: Type, other: Type) -> bool:
    return target.kind in ("void", "character") and other.kind != target.kind
