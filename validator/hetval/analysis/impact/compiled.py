"""What a binary may hold of the old headers, and what it hands on to its own users."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set

from hetval.analysis.impact.changes import Compiled
from hetval.analysis.impact.linking import Linking
from hetval.analysis.symbols.names import demangle, listed
from hetval.model.binary import Binary
from hetval.model.impact import Effect, Hit, Passing, Witness

_WORD = re.compile(r"\w+")


def compiled_in(linking: Linking, compiled: Compiled, witness: Witness) -> Iterator[Hit]:
    """The changes that need no import to reach it, less those that evidence rules out."""
    imported = {item.symbol.name for item in linking.imports}
    reached = {effect for item in linking.imports for effect, _ in item.fate.effects}
    for effect, calls in compiled.values if linking.pairs else ():
        # Code that always calls the library leaves an import behind.
        is_possible = effect not in reached and (not calls or not imported.isdisjoint(calls))
        if is_possible and (not effect.names or witness.may_use(effect.names) is not False):
            yield Hit("unknown", f"may have compiled in what changed: {effect.text}", True)
    for effect in (effect for effect in compiled.held if effect not in reached):
        shown = witness.may_use(effect.names) if effect.names else None
        if shown:
            yield Hit("unknown", f"uses, by its debug information, {effect.text}", True)
        elif shown is None and (hit := _handed(linking, effect, compiled, witness)):
            yield hit._replace(text=f"{hit.text}, and read {effect.text}")


def _handed(linking: Linking, effect: Effect, compiled: Compiled, witness: Witness) -> Hit | None:
    """How a pointer to a record may come to a binary whose imports don't lead to one."""
    if name := linking.untyped_import():
        return Hit("unknown", f"may cast a pointer that goes through {demangle(name)}", True)
    for item in linking.imports if effect in compiled.loose else ():
        if item.fate.takes_bytes:
            return Hit(
                "unknown", f"may pass a record as bytes to {demangle(item.symbol.name)}", True
            )
    if any(symbol.name == "__cxa_begin_catch" for symbol in linking.binary.imports):
        marks = tuple(_mark(name) + end for name in effect.names for end in ("", "E"))
        if any(text.endswith(marks) for text in witness.strings()):  # its typeinfo's name
            return Hit("unknown", "may catch an exception", True)
    if linking.looks_up:
        return Hit("unknown", "may be handed a pointer by a library that it opens")
    if has_callers(linking.binary):
        words = set(_WORD.findall(witness.headers()))
        if not words or _named(words, compiled) or _includes(witness.headers(), compiled):
            return Hit("unknown", "may be handed a pointer by its callers", True)
    if linking.strangers:
        text = f"may be handed a pointer by {listed(linking.strangers, 3)}"
        return Hit("unknown", text, strangers=linking.strangers)
    return None


def has_callers(binary: Binary) -> bool:
    """Whether other binaries can call it with a record: not a program, nor a Python module."""
    is_module = any(name.startswith("PyInit_") for name in binary.export_names)
    return binary.kind != "executable" and not is_module


def passing_of(
    binary: Binary, compiled: Compiled, witness: Witness, direct: bool, reached: Set[Effect]
) -> Passing | None:
    """What an affected library's interface shows of the changes.

    One that shows nothing of itself is in doubt, if it is a `direct` user. A change that
    its own imports have not `reached` may stay between it and its users, who agree on the old type.
    """
    carriers, headers = compiled.carriers, witness.headers()
    described = witness.signatures(carriers) if carriers else None
    found = _declared(binary, headers, carriers) | _mangled(binary, carriers) | (described or {})
    symbols = {symbol: carriers[name] for symbol, name in found.items()}
    symbols |= {s: e._replace(certain=False) for s, e in symbols.items() if e not in reached}
    rest = ""
    if named := _named(set(_WORD.findall(headers)), compiled):
        rest = f"its headers name {listed(named, 3)}, which changed"
    elif included := _includes(headers, compiled):
        rest = f"its headers include {included[0]}, and so offer what changed"
    elif direct and not headers and (described is None or compiled.values):
        rest = "no header tells whether it hands on what changed"
    return Passing(symbols, rest) if symbols or rest else None


def handed_on(binary: Binary, name: str, passing: Sequence[Passing]) -> Iterator[Hit]:
    """What reaches a binary through the library `name`, of which there may be several builds."""
    effects = {symbol: effect for one in passing for symbol, effect in one.symbols.items()}
    reaching: dict[Effect, list[str]] = {}
    for symbol in binary.imports:
        if effect := effects.get(symbol.name):
            agreed = all(symbol.name in one.symbols for one in passing)
            effect = effect._replace(certain=effect.certain and agreed)
            reaching.setdefault(effect, []).append(symbol.name)
    for effect, symbols in reaching.items():
        text = f"imports {listed(symbols, 6)} from {name} -> {effect.text}"
        yield Hit("breaks" if effect.certain else "unknown", text, True)
    if not reaching and (rest := next((one.rest for one in passing if one.rest), "")):
        yield Hit("unknown", f"links {name}: {rest}", True)


def _last(name: str) -> str:
    return name.partition("<")[0].rpartition("::")[2]


def _mark(name: str) -> str:
    """How a type's own name is mangled."""
    return f"{len(_last(name))}{_last(name)}"


def _named(words: set[str], compiled: Compiled) -> list[str]:
    scoped = ((name, _WORD.findall(name.partition("<")[0])) for name in compiled.carriers)
    own = (name for name, parts in scoped if parts and {parts[0], parts[-1]} <= words)
    return sorted(name for name in own if not name.startswith("std::"))


def _includes(headers: str, compiled: Compiled) -> list[str]:
    included = re.findall(r'#[ \t]*include[ \t]*[<"](?:[^>"\n]*/)?([^>"\n]+)', headers)
    return sorted(set(included).intersection(compiled.headers))


def _declared(binary: Binary, headers: str, carriers: Mapping[str, Effect]) -> dict[str, str]:
    """The C functions whose declarations name one of the types."""
    found: dict[str, str] = {}
    for statement in re.split(r"[;{}]", re.sub(r"(?m)^[ \t]*#.*", "", headers)):
        words = _WORD.findall(statement)
        name = next((word for word in words if word in carriers), "")
        if name and "(" in statement:
            found |= {word: name for word in words if word in binary.export_names}
    return found


def _mangled(binary: Binary, carriers: Mapping[str, Effect]) -> dict[str, str]:
    """The C++ functions whose parameters do."""
    marks = {_mark(name) for name in carriers if _last(name)}
    marked = re.compile("|".join(map(re.escape, sorted(marks))) or "$^")
    found = {}
    for symbol in filter(marked.search, binary.export_names):
        written = set(re.findall(r"[\w:]+", demangle(symbol).partition("(")[2]))
        if names := sorted(written.intersection(carriers)):
            found[symbol] = names[0]
    return found
