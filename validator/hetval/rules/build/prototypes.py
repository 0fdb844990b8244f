"""A function declared one way in the source and another way in its library's header."""

import re
from collections.abc import Iterator

from hetval.analysis.logs.case import Case
from hetval.groups import distinct
from hetval.knowledge.providers import provider_of_symbol
from hetval.model.log import Diagnostic
from hetval.model.report import Finding
from hetval.rules.package.prototype_drift import PROTOTYPE_DRIFT

# GCC for C, Clang; GCC for C++; the EDG front end, twice; GCC in other languages.
_CONFLICT = re.compile(
    r"conflicting types for \W{0,3}(\w+)"
    r"|(?:conflicting )?declaration of C function '[^'(]{0,200}?(\w+) ?\("
    r"|declaration is incompatible with '[^'(]{0,200}?(\w+) ?\("
    r"|more than one instance of overloaded function '(\w+)' has 'C' linkage"
    r"|(?:types conflictuels pour|In Konflikt stehende Typen für|tipos en conflicto para"
    r"|tipi in conflitto per|несовместимые типы для|motstridiga typer på|与|與|(?='\w+' ?と型))"
    r" ?' ?(\w+) ?'",
    re.A,
)
_NEARBY = 2**15
_HEADER = re.compile(r"\.(?:h|hh|hpp|cuh)$")
_DECLARED_AT = re.compile(r"\(declared at line (\d{1,9}) of '?([^\s')]+)")


def check(case: Case) -> Iterator[Finding]:
    """One finding for each header that the source contradicts."""
    conflicts: dict[str, dict[str, tuple[Diagnostic, list[str]]]] = {}
    for error in case.log.diagnostics:
        match = _CONFLICT.match(error.text)
        name = match[match.lastindex or 0] if match else ""
        header = _header(error, name) if name else None
        if header:
            same = conflicts.setdefault(header.file.rpartition("/")[2], {})
            if name not in same and len(same) < 20:
                same[name] = error, _evidence(case, name, error, header)
    for file, same in conflicts.items():
        first, *others = same
        yield case.finding(
            PROTOTYPE_DRIFT,
            [error for error, _ in same.values()],
            f"the source declares {first}{' and others' if others else ''} with a prototype that "
            f"differs from the one in {file}",
            f"Give {first} the header's prototype, under a test of the library's version if older "
            "ones must still build, or build against the version that the source was written for.",
            [line for _, sides in same.values() for line in sides],
        )


def _header(error: Diagnostic, name: str) -> Diagnostic | None:
    """The other declaration, if this is a function's and a header has it."""
    other = next((n for n in error.notes if name in n.text), next(iter(error.notes), None))
    if place := _DECLARED_AT.search(error.text):
        other = Diagnostic(error.line, "", place[2], int(place[1]), error.text)
    elif other and _HEADER.search(error.file) and not _HEADER.search(other.file):
        return other if provider_of_symbol(name) else None  # the header came second
    if provider := provider_of_symbol(name):
        return other or Diagnostic(error.line, "", f"the header of {provider.name}", 0, "")
    if other is None or not _HEADER.search(other.file):
        return None
    text = f"{error.text} {other.text}"
    is_data = re.search(r"\btypedef\b|implicit decl|(?:have|with type) '[^'(]*'", text)
    return None if is_data else other


def _evidence(case: Case, name: str, error: Diagnostic, header: Diagnostic) -> list[str]:
    """Both places with their prototypes. Old compilers print only the places."""
    sides = [(side, _prototype(case, name, side)) for side in (error, header)]
    lines = [
        f"{side.file}{f':{side.source_line}' if side.source_line else ''}: "
        + (prototype or f"{name} (the compiler omits the prototype; --search reads it)")
        for side, prototype in sides
    ]
    if all(prototype for _, prototype in sides):
        return lines
    # Whoever posted the log may have pasted the declarations beside it.
    at = error.surroundings.find(name)
    nearby = _declarations(name, error.surroundings[max(0, at - _NEARBY) : at + _NEARBY])
    known = [prototype for _, prototype in sides]
    return lines + [f"nearby in the log: {text}" for text in nearby if text not in known][:4]


def _prototype(case: Case, name: str, side: Diagnostic) -> str:
    if typed := re.search(r"(?:have|with type) '([^'(]*)(\([^']*)'", side.text):
        return f"{typed[1].strip()} {name}{typed[2]}"
    text = side.text
    if side.quote and "incompatible with" in text:  # what it quotes is the other side
        text = text.partition(")'")[2]
    found = _declarations(name, text)
    found = found or _declarations(name, case.source(side.file, side.source_line))
    return found[0] if found else ""


def _declarations(name: str, text: str) -> tuple[str, ...]:
    """Each different `TYPE name(PARAMETERS)` in a text."""
    pattern = rf"\b[A-Za-z_]\w{{0,80}}[ *]+(?:[A-Z_]{{3,40}} )?{name} ?\((?:[^()]|\([^()]*\))*+\)"
    return distinct(re.findall(pattern, " ".join(text.split())))
