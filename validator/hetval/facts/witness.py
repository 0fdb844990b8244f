"""What a user's binary shows beside its symbols: its strings, debug information and headers."""

import os
import re
import struct
from collections.abc import Callable, Collection, Set
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from hetval.analysis.excuses.private_type import SOURCE
from hetval.binary import calls
from hetval.binary.dwarf.codes import At
from hetval.binary.dwarf.entries import Unit
from hetval.binary.dwarf.index import Index, describes_types
from hetval.binary.dwarf.read import open_dwarf
from hetval.binary.dwarf.sections import Sections, debug_file
from hetval.binary.mapped import mapped
from hetval.errors import InputError
from hetval.groups import reachable
from hetval.model.binary import Binary
from hetval.model.types import POINTERS, RECORDS, Types, new_table, plain

_NAME = re.compile(rb"(?<![\w.+-])[\w.+-]{2,}+(?=\0)")
_MOST_DEBUG = 16 << 20
# What the linker adds to every program.
_START_UP = re.compile(
    r"_(start|init|fini)|(de)?register_tm_clones|frame_dummy|call_weak_fn|atexit|_dl_\w+"
    r"|__(do_global_\w+|libc_csu_\w+|static_initialization_\w+)|_GLOBAL__sub_I\w+"
)


class FileWitness:
    """See `Witness`. `headers` gives the text of those that describe a binary."""

    def __init__(self, binary: Binary, root: Path, headers: Callable[[Binary], str]):
        self._binary, self._roots, self._own_headers = binary, [root], headers

    def strings(self) -> Set[str]:
        return self._strings

    def may_use(self, names: Collection[str]) -> bool | None:
        lasts = (name.partition("<")[0].rpartition("::")[2] for name in names)
        marks = (name.encode() + end for name in lasts for end in (b"\0", b"<"))
        if any(mark in text for mark in marks for text in self._debug_text):
            return True
        return False if self._debug_text and self._is_whole else None

    def signatures(self, names: Collection[str]) -> dict[str, str] | None:
        if not self._debug_text:
            return None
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
        return self._own_headers(self._binary)

    @cached_property
    def _strings(self) -> set[str]:
        binary = self._binary
        sections = list(filter(None, map(binary.section, (".rodata", ".data", "__cstring"))))
        parts = [section.data for section in sections] or [mapped(binary.path)]
        return {os.fsdecode(found[0]) for part in parts for found in _NAME.finditer(part)}

    @cached_property
    def _holder(self) -> Binary | None:
        with suppress(InputError, OSError, ValueError):
            return debug_file(self._binary, self._roots) if self._binary.format == "elf" else None
        return None

    @cached_property
    def _debug_text(self) -> tuple[bytes, ...]:
        """The sections that hold names, unless they are too large to be worth their time."""
        with suppress(InputError, OSError, ValueError, struct.error):
            if self._holder:
                sections = Sections(self._holder)
                parts = [sections[name] for name in ("str", "info", "types")]
                return tuple(map(bytes, parts)) if sum(map(len, parts)) <= _MOST_DEBUG else ()
        return ()

    @cached_property
    def _is_whole(self) -> bool:
        """Whether GCC described every function, here. Clang leaves out what it has folded away."""
        holder = self._holder
        if (
            not holder
            or ".gnu_debugaltlink" in holder.section_names
            or not calls.can_read(self._binary)
        ):
            return False
        with (
            suppress(InputError, OSError),
            open_dwarf(self._binary, new_table(), self._roots) as dwarf,
        ):
            functions = calls.functions(holder)
            if dwarf and functions and all(map(_is_in_full, dwarf.index.units)):
                return all(_is_described(function, dwarf.index) for function in functions)
        return False


def _is_in_full(unit: Unit) -> bool:
    producer = unit.root.text(At.PRODUCER)
    is_reduced = re.search("-gsplit-dwarf|-femit-struct-debug", producer)
    return producer.startswith("GNU ") and not is_reduced and describes_types(unit)


def _is_described(function: calls.Function, index: Index) -> bool:
    is_known = function.address in index.by_address or function.name in index.by_name
    return is_known or function.name.endswith(".cold") or bool(_START_UP.fullmatch(function.name))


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
