"""What a user's binary shows beside its symbols: its strings, debug information and headers."""

import os
import re
from collections.abc import Callable, Collection, Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hetval.analysis.excuses.private_type import SOURCE
from hetval.binary import calls
from hetval.binary.dwarf.codes import At
from hetval.binary.dwarf.index import describes_types
from hetval.binary.dwarf.read import Dwarf, open_dwarf
from hetval.binary.dwarf.sections import Sections, debug_file
from hetval.binary.mapped import mapped
from hetval.errors import InputError
from hetval.groups import reachable
from hetval.model.binary import Binary
from hetval.model.types import POINTERS, RECORDS, Types, new_table, plain

_NAME = re.compile(rb"(?<![\w.+-])[\w.+-]{2,}+(?=\0)")
# What the linker adds to every program.
_START_UP = re.compile(
    r"_(start|init|fini)|(de)?register_tm_clones|frame_dummy|call_weak_fn|atexit|_dl_\w+|__\w+"
)


class FileWitness:
    """See `Witness`. `headers` gives the text of those that come with the binary."""

    def __init__(self, binary: Binary, root: Path, headers: Callable[[], str]):
        self._binary, self._roots, self._own_headers = binary, [root], headers

    def strings(self) -> Set[str]:
        return self._strings

    def may_use(self, names: Collection[str]) -> bool | None:
        if self._debug_text is None:
            return None
        lasts = (name.partition("<")[0].rpartition("::")[2] for name in names)
        marks = (name.encode() + end for name in lasts for end in (b"\0", b"<"))
        return any(mark in text for mark in marks for text in self._debug_text)

    def signatures(self, names: Collection[str]) -> dict[str, str] | None:
        types = new_table()
        with suppress(InputError, OSError), open_dwarf(self._binary, types, self._roots) as dwarf:
            rows = {s.name: dwarf.type_of(s) for s in self._binary.exports} if dwarf else {}
            described = {name: row for name, row in rows.items() if row}
            leads = _leading_to(types, names)
            found = {name: leads[row] for name, row in described.items() if row in leads}
            return found if described else None
        return None

    def headers(self) -> str:
        return self._headers

    @cached_property
    def _headers(self) -> str:
        text = self._own_headers()
        words = set(re.findall(r"\w+", text))
        exports = self._binary.export_names
        is_cxx = "namespace" in words or "class" in words
        describes = not words.isdisjoint(exports) or (
            is_cxx and any(n[:2] == "_Z" for n in exports)
        )
        return text if describes else ""

    @cached_property
    def _strings(self) -> set[str]:
        binary = self._binary
        sections = list(filter(None, map(binary.section, (".rodata", ".data", "__cstring"))))
        parts = [section.data for section in sections] or [mapped(binary.path)]
        return {os.fsdecode(found[0]) for part in parts for found in _NAME.finditer(part)}

    @cached_property
    def _debug_text(self) -> tuple[bytes, ...] | None:
        """The sections that hold names, if what they lack the binary does not use."""
        with suppress(InputError, OSError, ValueError):
            holder = self._binary.format == "elf" and debug_file(self._binary, self._roots)
            if not holder or ".gnu_debugaltlink" in holder.section_names:
                return None
            with open_dwarf(self._binary, new_table(), self._roots) as dwarf:
                if dwarf and _is_whole(dwarf, holder):
                    sections = Sections(holder)
                    return tuple(bytes(sections[name]) for name in ("str", "info", "types"))
        return None


def _is_whole(dwarf: Dwarf, holder: Binary) -> bool:
    """Whether GCC described every function. Clang leaves out what it has folded away."""
    index = dwarf.index
    producers = (unit.root.text(At.PRODUCER) for unit in index.units)
    if not all(text.startswith("GNU ") and "-gsplit-dwarf" not in text for text in producers):
        return False
    functions = calls.functions(holder) if calls.can_read(holder) else []
    described = (
        f.address in index.by_address
        or f.name in index.by_name
        or f.name.endswith(".cold")
        or _START_UP.fullmatch(f.name)
        for f in functions
    )
    return (
        bool(functions and index.units)
        and all(map(describes_types, index.units))
        and all(described)
    )


def _leading_to(types: Types, names: Collection[str]) -> dict[int, str]:
    """Each row that leads to a type of these names, other than through a private record."""
    before: dict[int, list[int]] = {}
    for index, row in enumerate(types):
        is_private = row.kind in POINTERS and SOURCE.search(plain(types, row.target).file)
        if not is_private or plain(types, row.target).name in names:
            for part in (row.target, *row.arguments, *(m.type for m in row.members + row.virtuals)):
                before.setdefault(part, []).append(index)
    leads: dict[int, str] = {}
    for index, row in enumerate(types):
        if row.name in names and row.kind in (*RECORDS, "enum", "typedef"):
            fresh = reachable([index], lambda i: () if i in leads else before.get(i, ()))
            leads.update({i: row.name for i in fresh if i not in leads})
    return leads
