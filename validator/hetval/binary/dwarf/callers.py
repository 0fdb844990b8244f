"""What a binary shows of its calls: the language that makes them, and the integers they pass."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from hetval.binary import calls
from hetval.binary.dwarf import attribute as At
from hetval.binary.dwarf import tag as Tag
from hetval.binary.dwarf.entries import Entry
from hetval.binary.dwarf.index import linkage_name
from hetval.binary.dwarf.read import open_dwarf
from hetval.binary.dwarf.types import TypeReader
from hetval.errors import InputError
from hetval.model.binary import Binary
from hetval.model.types import POINTERS, Language, Type, new_table, plain

_FORTRAN_ROUTINE = re.compile(r"(\w+_|\w+_MOD_\w+)(\.|$)|\w+\.\d+$")  # or a contained one


def calling_languages(binary: Binary, function: str, roots: Sequence[Path]) -> set[Language | None]:
    """The language of each call. None stands for one that can't be told."""
    is_import = any(symbol.name == function for symbol in binary.imports)
    listed = calls.source_languages(binary)
    if is_import and len(listed) == 1:
        return {*listed}
    if not calls.can_read(binary):
        return {None} if is_import else set()
    own = calls.functions(binary)
    address = next((item.address for item in own if item.name == function), None)
    with suppress(InputError, FileNotFoundError), open_dwarf(binary, new_table(), roots) as dwarf:
        if is_import:
            sites = list(calls.calls_to_imports(binary, {function}))
        else:
            address = (dwarf and dwarf.address_of(function)) or address
            sites = calls.call_sites(binary, address) if address else []
        found = {(dwarf and dwarf.language_at(x)) or _by_table(x, own, listed) for x in sites}
        return found or ({None} if is_import else set())
    return {None}


def _by_table(site: int, own: list[calls.Function], listed: set[Language]) -> Language | None:
    """Without debug information: the source files, and the function that holds the call."""
    name = next((f.name for f in own if f.address <= site < f.address + f.size), "")
    if not name or not listed:
        return None
    return "fortran" if "fortran" in listed and _FORTRAN_ROUTINE.match(name) else "c"


def integer_sizes(
    binary: Binary, functions: Collection[str], roots: Sequence[Path]
) -> tuple[set[int], bool]:
    """C and C++ record the prototypes that they call by. Of Fortran, its variables must do."""
    types = new_table()
    with open_dwarf(binary, types, roots) as dwarf:
        if not dwarf:
            return set(), False
        reader = TypeReader(dwarf.index, types, binary.machine)
        declared: list[Type] = []
        variables = []
        for unit in {unit for unit, _ in dwarf.index.by_address.values()}:
            if unit.language == "fortran":
                variables += [plain(types, reader.read(entry)) for entry in _variables(unit.root)]
                continue
            for entry in unit.root.children((Tag.SUBPROGRAM,)):
                if At.DECLARATION in entry.forms and linkage_name([entry]) in functions:
                    rows = [plain(types, item.type) for item in types[reader.read(entry)].members]
                    declared += rows if entry.text().startswith(("cblas_", "LAPACKE_")) else ()
                    declared += [plain(types, row.target) for row in rows if row.kind in POINTERS]
    integers = (row for row in declared or variables if row.kind in ("signed", "unsigned"))
    return {row.size for row in integers if row.size}, bool(declared)


def _variables(scope: Entry) -> Iterator[Entry]:
    """The types of the variables and dummy arguments that the source declares."""
    for entry in scope.children((Tag.MODULE, Tag.SUBPROGRAM, Tag.VARIABLE, Tag.PARAMETER)):
        if entry.tag in (Tag.MODULE, Tag.SUBPROGRAM):
            yield from _variables(entry) if entry.text() != "main" else ()
        elif At.ARTIFICIAL not in entry.forms and (found := entry.follow(At.TYPE)):
            yield found
