"""Programs know a type only by its name."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from hetval import patterns
from hetval.analysis.abi.causes import Internal
from hetval.analysis.excuses.inline_copy import Copies
from hetval.analysis.excuses.system_type import SYSTEM_HEADER
from hetval.groups import group
from hetval.model.abi import Export, Library
from hetval.model.rule import Excuse
from hetval.model.types import ALIASES, POINTERS, RECORDS, Member, Type, Types, plain, unaliased

PRIVATE_TYPE = Excuse(
    "private-type",
    "A record or enum changed that programs reach only by pointer. It is proven where the public "
    "headers don't define it, and behind a Fortran module's private component. Without headers it "
    "is guessed from where it is defined and how it is used, as it is for what a private member "
    "points to and for a type that no exported function takes.",
    "Types that seem to be private changed. Programs that look inside them break.",
    "Check that programs only pass them on. With the public headers, hetval can mostly tell.",
)

_AROUND_A_CORE = ALIASES | POINTERS | {"array"}
SOURCE = patterns.lazy(r"\.(c|cc|cpp|cxx|c\+\+|cu|cp|m|mm)$", re.IGNORECASE)
_PRIVATE_FILE = patterns.lazy(
    r"(^|/)(private|internal|impl)/[^/]*$|(^|[/_.-])(priv|private|internal)([_.-][^/]*)?\.\w+$"
    r"|([_-](p|int|local)|impl)\.h\w*$",
    re.IGNORECASE,
)
_PRIVATE_NAME = patterns.lazy(r"(^|::|_)([Ii]mpl|[Ii]nternal|priv|private|detail)(::|_|$)|Private$")
_STATE_MEMBER = patterns.lazy(r"_*(p?impl|priv|private|internal|opaque)(_\w*)?|__\w+|_[A-Z]_\w+")


def internal_state(record: Type, member: Member) -> Internal:
    """Whether programs leave this member alone, so that what it points to is the library's."""
    if record.language == "fortran":
        return "module" if member.role == "private" else ""
    return "member" if member.role == "private" or _STATE_MEMBER.fullmatch(member.name) else ""


class PrivateTypes:
    """Which of one library's records and enums programs can't depend on."""

    def __init__(self, library: Library, types: Types, copies: Copies):
        self._library, self._types, self._copies = library, types, copies
        self._headers, self._shipped = frozenset(library.headers), frozenset(library.shipped)
        self._defined, self._opaque = frozenset(library.defined), frozenset(library.opaque)
        self._verdicts: dict[int, str] = {}

    def why_private(self, index: int) -> str:
        """Why programs know this record or enum only by name; empty if they know more."""
        if index not in self._verdicts:
            self._verdicts[index] = ""
            arguments = map(self._core, self._types[index].arguments)
            self._verdicts[index] = self._why_hidden(index) or (
                "a template argument is private" if any(map(self.why_private, arguments)) else ""
            )
        return self._verdicts[index]

    def is_proven(self, index: int, undeclared: bool) -> bool:
        """Whether the headers show that a private type is so. One in `detail/` is still shipped.

        They say nothing of what an `undeclared` symbol takes: its own header may be elsewhere.
        """
        if undeclared and self._types[index].name not in self._opaque:
            return False
        file = posixpath.basename(self._types[index].file)
        return bool(self._headers) and (file in self._headers or file not in self._shipped)

    def is_only_named(self, row: Type) -> bool:
        """Whether a record that is only declared hides nothing from the comparison.

        C++ compilers leave out classes that the library does use, but headers fill that gap.
        """
        if row.language != "c++" or row.name in self._defined or row.name in self._opaque:
            return True
        return bool(self._headers) and not self._shipped  # a snapshot without those lists

    def is_foreign(self, row: Type) -> bool:
        """Whether it is from a header of the system or of another package."""
        if not (self._headers and self._shipped and row.file) or SOURCE.search(row.file):
            return SYSTEM_HEADER.search(row.file) is not None
        return posixpath.basename(row.file) not in self._shipped

    def is_private_class(self, name: str) -> bool:
        """Whether every record of this name is private."""
        rows = self._classes.get(name, ())
        return bool(rows) and all(map(self._why_hidden, rows))

    def _why_hidden(self, index: int) -> str:
        row = self._types[index]
        if not row.file or row.language == "fortran" or row.kind == "typedef":
            return ""
        file = posixpath.basename(row.file)
        if row.name in self._defined or SYSTEM_HEADER.search(row.file):
            return ""
        if self._headers and file not in self._headers:
            return f"{file} is not a public header"
        if self._headers:
            return "the public headers only declare it" if row.name in self._opaque else ""
        if SOURCE.search(row.file):
            return f"it is defined in {file}" if self._stays_in_source(index) else ""
        if _PRIVATE_FILE.search(row.file):
            return f"{file} has a private header's name"
        if file not in self._files_in_use:
            return f"only other records' pointers lead to {file}"
        is_apart = index in self._handles and (self._named_elsewhere(index) or self._is_apart(file))
        return "it is a handle" if is_apart else ""

    def _stays_in_source(self, index: int) -> bool:
        """Where source files are all there is, one that a promised symbol leads to is public,
        unless it looks like a handle.
        """
        row = self._types[index]
        if self._has_own_headers or _PRIVATE_NAME.search(row.name.partition("<")[0]):
            return True
        if index not in self._promised:
            return True
        return row.kind != "class" and not row.virtuals and index in self._handles

    def _named_elsewhere(self, index: int) -> bool:
        """Whether functions name it by a typedef in another header than the one that defines it."""
        file = posixpath.basename(self._types[index].file)
        typedefs = self._typedef_files.get(index)
        return bool(typedefs) and file not in (typedefs or ())

    def _is_apart(self, file: str) -> bool:
        """Whether a header holds only handles, while others hold what else programs see."""
        return bool(self._plain_headers) and file not in self._plain_headers

    @cached_property
    def _plain_headers(self) -> set[str]:
        rows = (i for i in self._reached if self._core(i) not in self._handles)
        files = {self._types[index].file for index in rows} - {""}
        own = (file for file in files if not SOURCE.search(file) and not SYSTEM_HEADER.search(file))
        return set(map(posixpath.basename, own))

    def _core(self, index: int) -> int:
        """What a type comes down to behind pointers, arrays and aliases."""
        while self._types[index].kind in _AROUND_A_CORE:
            index = self._types[index].target
        return index

    @cached_property
    def _functions(self) -> list[Type]:
        exports = [item for item in self._library.exports if item.kind == "function"]
        own = (item for item in exports if not self._copies.is_borrowed(item))
        return [self._types[item.debug_type] for item in own if item.debug_type]

    def _closure(self, exports: Iterable[Export], through_members_pointers: bool) -> set[int]:
        """The rows that the debug information gives for these symbols."""
        reached = {item.debug_type for item in exports if item.debug_type}
        pending = list(reached)
        while pending:
            row = self._types[pending.pop()]
            parts = [member.type for member in row.members + row.virtuals]
            if row.kind in RECORDS and not through_members_pointers:
                parts = [part for part in parts if not self._points_to_record(part)]
            linked = {row.target, *row.arguments, *parts}
            pending += linked - reached
            reached |= linked
        return reached

    @cached_property
    def _reached(self) -> set[int]:
        return self._closure(self._library.exports, through_members_pointers=True)

    @cached_property
    def _promised(self) -> set[int]:
        lasting = (item for item in self._library.exports if not self._copies.is_copy(item))
        return self._closure(lasting, through_members_pointers=True)

    @cached_property
    def _files_in_use(self) -> set[str]:
        """The headers that a program needs, short of what records merely point to."""
        rows = self._closure(self._library.exports, through_members_pointers=False)
        return {posixpath.basename(self._types[index].file) for index in rows}

    def _points_to_record(self, index: int) -> bool:
        pointer = plain(self._types, index).kind in POINTERS
        return pointer and self._types[self._core(index)].kind in RECORDS

    @cached_property
    def _has_own_headers(self) -> bool:
        files = {self._types[index].file for index in self._reached} - {""}
        return any(not SOURCE.search(file) and not SYSTEM_HEADER.search(file) for file in files)

    @cached_property
    def _classes(self) -> dict[str, list[int]]:
        records = (index for index in self._reached if self._types[index].kind in RECORDS)
        return group(records, lambda index: self._types[index].name)

    @cached_property
    def _typedef_files(self) -> dict[int, set[str]]:
        found = defaultdict(set)
        for index in self._reached:
            if (row := self._types[index]).kind == "typedef":
                found[self._core(index)].add(posixpath.basename(row.file))
        return found

    @cached_property
    def _handles(self) -> set[int]:
        """The records that the library hands out by pointer and takes back."""
        given, taken, with_methods = set[int](), set[int](), set[int]()
        for function in self._functions:
            if plain(self._types, function.target).kind == "pointer":
                given.add(self._core(function.target))
            for parameter in function.members:
                row, core = plain(self._types, parameter.type), self._core(parameter.type)
                if parameter.role == "hidden":
                    with_methods.add(core)
                elif row.kind in POINTERS:
                    (taken if unaliased(self._types, row.target) == core else given).add(core)
        return (given & taken) - with_methods
