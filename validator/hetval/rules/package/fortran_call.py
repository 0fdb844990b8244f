"""A C routine that Fortran calls takes by value what arrives by reference."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace

from hetval import patterns
from hetval.analysis.abi.spelling import spell
from hetval.analysis.wrappers import is_runtime
from hetval.binary import calls as code
from hetval.binary.arguments import arguments, is_number
from hetval.knowledge.providers import provider_of_library
from hetval.model.binary import Binary
from hetval.model.names import Names
from hetval.model.prototypes import Prototypes
from hetval.model.report import Finding, Part, Unchecked
from hetval.model.rule import Rule
from hetval.model.scene import Scene
from hetval.model.types import INTEGERS, POINTERS, Member, Type, Types, plain

FORTRAN_CALL = Rule(
    "fortran-call",
    "package",
    "A C routine called from Fortran takes by value what arrives by reference",
    "Fortran passes the address of each argument to a routine that has no interface, and names "
    "it in lower case with a trailing underscore. A C routine of such a name that takes a number "
    "by value computes with an address instead. The lengths that follow the other arguments, one "
    "for each string, do arrive by value and are allowed for, and so is VALUE in an installed "
    "module's interface, or an integer that x86-64 code is seen to pass by value. Any other "
    "VALUE leaves no trace, and needs a waiver. In a loose file or folder, it is a warning when no "
    "caller is in sight. A C name may end in an underscore too, so a call from C is not "
    "reported, and one from a stripped binary that may hold both languages is a warning. "
    "The routine needs debug information: without it the rule is reported as unchecked.",
    "Take pointers in C; or drop the underscore and give Fortran a bind(C) interface with VALUE.",
)
_DECORATED = patterns.lazy(r"[a-z][a-z0-9_]*_").fullmatch
_RUNTIMES = ("libgfortran", "libifcore", "libflang", "libnvf")
_RUNTIME_CALLS = ("_gfortran_", "for_", "_FortranA")


def check(scene: Scene) -> Iterator[Finding | Unchecked]:
    """In a whole environment, only what loads a Fortran runtime is looked at."""
    thorough, source = not scene.target.is_environment, scene.type_source
    binaries = _candidates(scene, thorough)
    defined = functools.cache(lambda binary: source.defined(binary, _DECORATED))
    fortran = {binary: None for binary in binaries if _is_fortran(scene, binary, thorough)}
    calls = _calls(scene, list(fortran), binaries)
    for callee, callers in calls.items():
        if source.has_debug_information(callee):
            yield from _judge(scene, callee, defined(callee), callers)
    yield from _untyped(scene, calls)
    imported = functools.cache(lambda: {name for binary in binaries for name in binary.imported})
    for binary in binaries:
        suspect = binary in fortran or (thorough and _decorated(binary.exported))
        if suspect and source.has_debug_information(binary):
            prototypes = defined(binary)
            if prototypes.problem and binary not in calls:
                yield Unchecked(scene.subject(binary), FORTRAN_CALL.name, prototypes.problem)
            rest = sorted(prototypes.rows.keys() - calls.get(binary, ()))
            yield from _within(scene, binary, prototypes, rest, binary in fortran, imported)


def _candidates(scene: Scene, thorough: bool) -> list[Binary]:
    """A compiler's runtime, such as OpenMP's, has its interfaces built into that compiler."""
    own = [item for item in scene.binaries if not is_runtime(item.name)]
    binaries = [item for item in own if item.kind != "archive"]
    for archive in (item for item in own if thorough and item.kind == "archive"):
        binaries += archive.members if _decorated(archive.exported) else ()
    return binaries


def _within(
    scene: Scene,
    binary: Binary,
    prototypes: Prototypes,
    names: list[str],
    has_fortran: bool,
    imported: Callable[[], set[str]],
) -> Iterator[Finding]:
    """Routines that no other binary's Fortran imports: the binary's own may call them."""
    uncalled = []
    for name in (name for name in names if _is_faulty(scene, prototypes, name)):
        if _passes_values(binary, prototypes, name):
            continue
        if languages := scene.type_source.callers(binary, name):
            if "fortran" in languages or (None in languages and has_fortran):
                yield _finding(scene, binary, prototypes, name, binary, "fortran" in languages)
        elif name in binary.export_names and name not in imported():
            uncalled.append(name)
    # Outside a build folder, a name is too little to go on: C has other uses for it.
    if not scene.target.packages and (uncalled := _named_for_fortran(binary, uncalled)):
        finding = _finding(scene, binary, prototypes, uncalled[0], None)
        others = (spell(prototypes.types, prototypes.rows[n], n) for n in uncalled[1:])
        yield replace(
            finding, evidence=(*finding.evidence, *others), parts=tuple(map(Part, uncalled))
        )


def _named_for_fortran(library: Binary, names: list[str]) -> list[str]:
    """Not those of a standard's implementation, nor C names with the ILP64 suffix `64_`."""
    if not names or provider_of_library(library.name):
        return []
    has_suffix = library.exported.holding("_64_\0")
    return [name for name in names if not (has_suffix and re.search("[^_]64_$", name))]


def _is_fortran(scene: Scene, binary: Binary, thorough: bool) -> bool:
    if any(name.rpartition("/")[2].startswith(_RUNTIMES) for name in binary.needed):
        return True
    if not thorough:
        return False
    imported, exported = binary.imported, binary.exported
    if imported.starting(*_RUNTIME_CALLS):
        return True
    if not (binary.kind == "executable" or _decorated(imported) or _decorated(exported)):
        return False
    by_name = exported.holding("_MOD_") or "MAIN__" in exported
    return bool(by_name) or scene.type_source.holds_fortran(binary)


def _decorated(names: Names) -> list[str]:
    return list(filter(_DECORATED, names.holding("_\0")))


def _calls(
    scene: Scene, callers: list[Binary], binaries: list[Binary]
) -> dict[Binary, dict[str, list[Binary]]]:
    """For each binary, the routines that Fortran imports from it, and their callers."""
    loaded = {process.root: process.loaded for process in scene.processes}
    calls: dict[Binary, dict[str, list[Binary]]] = defaultdict(dict)
    unlinked: dict[str, Binary] = {}
    if any(caller not in loaded for caller in callers):
        unlinked = {n: item for item in binaries for n in _decorated(item.exported)}
    for caller in callers:
        for name in _decorated(caller.imported):
            candidates = (item for item in loaded.get(caller, ()) if name in item.export_names)
            callee = next(candidates, unlinked.get(name))
            if callee and not is_runtime(callee.name):
                calls[callee].setdefault(name, []).append(caller)
    return dict(calls)


def _untyped(scene: Scene, calls: dict[Binary, dict[str, list[Binary]]]) -> Iterator[Unchecked]:
    why = "Fortran calls routines in it, but it has no debug information to give their types"
    untyped = (item for item in calls if not scene.type_source.has_debug_information(item))
    for subject in sorted({scene.subject(item) for item in untyped}):
        yield Unchecked(subject, FORTRAN_CALL.name, why)


def _judge(
    scene: Scene, callee: Binary, prototypes: Prototypes, callers: dict[str, list[Binary]]
) -> Iterator[Finding | Unchecked]:
    for name, importers in sorted(callers.items()):
        if name in prototypes.rows and _is_faulty(scene, prototypes, name):
            wrong = (item for item in importers if not _passes_values(item, prototypes, name))
            seen = {item: scene.type_source.callers(item, name) for item in wrong}
            sure = [item for item, languages in seen.items() if "fortran" in languages]
            for caller in (sure or [item for item in seen if None in seen[item]])[:1]:
                yield _finding(scene, callee, prototypes, name, caller, bool(sure))
    if missing := sorted(callers.keys() - prototypes.rows.keys()):
        why = prototypes.problem or f"its debug information does not describe {missing[0]}"
        yield Unchecked(scene.subject(callee), FORTRAN_CALL.name, why)


def _is_faulty(scene: Scene, prototypes: Prototypes, name: str) -> bool:
    """Whether it takes a value that no installed module's interface passes as one."""
    wrong = [number for number, _ in _by_value(prototypes.types, prototypes.rows[name])]
    if not wrong or name not in (modules := scene.type_source.fortran_interfaces()).rows:
        return bool(wrong)
    arguments = enumerate(modules.types[modules.rows[name]].members, 1)
    return any(n in wrong and modules.types[item.type].kind == "reference" for n, item in arguments)


def _passes_values(caller: Binary, prototypes: Prototypes, name: str) -> bool:
    """Whether each call is seen to pass numbers there, as `%val`, VALUE and string lengths do."""
    types, row = prototypes.types, prototypes.rows[name]
    kinds = {plain(types, member.type).kind for member in types[row].members}
    places = [number - 1 for number, _ in _by_value(types, row)]
    if not code.can_read(caller) or not kinds <= INTEGERS | POINTERS or max(places) > 5:
        return False
    own = (f.address for f in code.functions(caller) if f.name == name)
    sites = [*code.calls_to_imports(caller, {name})]
    sites += [site for address in own for site in code.call_sites(caller, address)]
    passed = (arguments(caller, site) for site in sites)
    return bool(sites) and all(is_number(caller, call[at]) for call in passed for at in places)


def _by_value(types: Types, row: int) -> list[tuple[int, Member]]:
    """The numbered parameters of a C function that Fortran would not fill as it expects."""
    function = types[row]
    if function.language == "fortran":
        return []
    numbered = list(enumerate(function.members, 1))
    rows = [plain(types, member.type) for member in function.members]
    strings = sum(_is_string(types, item) for item in rows)
    # A function that returns a string gets its buffer and length first.
    if len(rows) > 1 and _is_string(types, rows[0]) and rows[1].kind in INTEGERS:
        lengths = sum(item.kind in INTEGERS for item in rows)
        if lengths == strings and plain(types, function.target).kind == "void":
            del numbered[1], rows[1]
            strings -= 1
    while strings and rows and rows[-1].kind in ("signed", "unsigned"):
        del numbered[-1], rows[-1]
        strings -= 1
    return [item for item, row in zip(numbered, rows, strict=True) if row.kind not in POINTERS]


def _is_string(types: Types, row: Type) -> bool:
    return row.kind in POINTERS and plain(types, row.target).kind == "character"


def _finding(
    scene: Scene,
    callee: Binary,
    prototypes: Prototypes,
    name: str,
    caller: Binary | None,
    sure: bool = False,
) -> Finding:
    types, row = prototypes.types, prototypes.rows[name]
    wrong = _by_value(types, row)
    listed = ", ".join(f"`{spell(types, item.type, item.name)}`" for _, item in wrong)
    pointers = ", ".join(f"`{spell(types, item.type, '*' + item.name)}`" for _, item in wrong)
    evidence = [spell(types, row, name)]
    evidence += (
        [f"called{'' if sure else ', perhaps'} from Fortran in {_place(scene, caller)}"]
        if caller
        else []
    )
    evidence += [f"defined in {_place(scene, callee)}"] if caller is not callee else []
    own = any(callee.path == binary.path for binary in scene.binaries)
    return FORTRAN_CALL.finding(
        scene.subject(callee if own or not caller else caller),
        f"The C routine {name} takes {listed} by value, but Fortran passes addresses to a routine "
        f"that has no interface{'' if sure else ', and this one is named for Fortran to call'}.",
        evidence=evidence,
        fix=f"Take {pointers}; or name it {name.rstrip('_')} and give Fortran a bind(C) interface "
        "with VALUE.",
        names=[name],
        severity="error" if sure else "warning",
    )


def _place(scene: Scene, binary: Binary) -> str:
    return scene.subject(binary) + (f"({binary.member})" if binary.member else "")
