"""Which of a library's symbols and types programs can depend on."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from hetval.analysis.abi import names
from hetval.model.abi import Export, Library
from hetval.model.types import ALIASES, POINTERS, RECORDS, Member, Type, Types, plain, unaliased

SOURCE = re.compile(r"\.(c|cc|cpp|cxx|c\+\+|cu|cp|m|mm)$", re.IGNORECASE)
_SYSTEM = re.compile(r"^/usr/include/|/sysroot/|/(gcc|clang)/.*/include|/include/c\+\+/|<built-in>")
_PRIVATE_FILE = re.compile(
    r"(^|/)(private|internal|impl)/[^/]*$|(^|[/_.-])(priv|private|internal)([_.-][^/]*)?\.\w+$"
    r"|([_-](p|int|local)|impl)\.h\w*$",
    re.IGNORECASE,
)
_PRIVATE_TYPE = re.compile(r"(^|::|_)([Ii]mpl|[Ii]nternal|priv|private|detail)(::|_|$)|Private$")
_STATE_MEMBER = re.compile(r"_*(p?impl|priv|private|internal|opaque)(_\w*)?|__\w+|_[A-Z]_\w+")
_UNPROMISED_VERSION = re.compile("(private|internal|experimental)(?![a-z])", re.IGNORECASE)
_PLUGINS_VERSION = re.compile("_plugin(?![a-z])", re.IGNORECASE)  # for a library's own plugins


def is_internal_state(record: Type, member: Member) -> bool:
    """Whether programs leave this member alone, so that what it points to is the library's."""
    if member.role != "private" and record.language == "fortran":
        return False
    return member.role == "private" or _STATE_MEMBER.fullmatch(member.name) is not None


class Privacy:
    """Judges the old release, since that is what programs were built against."""

    def __init__(self, library: Library, types: Types):
        self._library, self._types = library, types
        self._headers = frozenset(library.headers)
        self._verdicts: dict[int, bool] = {}

    def is_copy(self, export: Export) -> bool:
        """Whether every program that uses the symbol has its own: an inline or a template."""
        if not names.is_mangled(export.name) or export.declared == "instantiated":
            return False
        if self._is_borrowed(export):
            return True
        if export.name.startswith(("_ZTV", "_ZTI")):
            return export.weak and f"_ZN{_class_of(export.name)}D0Ev" not in self._strong
        return export.weak

    def is_internal(self, export: Export) -> bool:
        """Whether it is exported, but not for programs to use."""
        if export.declared == "absent":
            return True
        if names.is_type_helper(export.name):  # gfortran exports them for private types too
            return export.declared == "unknown" and export.debug_type is not None
        if not names.is_mangled(export.name) or self._is_cxx_runtime:
            return False
        return any(map(self._is_private_class, names.parse(export.name).scopes))

    def is_unpromised(self, export: Export) -> bool:
        """Whether its version marks it as not for programs, or it serves the C++ debug mode."""
        if export.version and _UNPROMISED_VERSION.search(export.version):
            return True
        if (
            export.version
            and export.declared != "declared"
            and _PLUGINS_VERSION.search(export.version)
        ):
            return True
        return self._is_cxx_runtime and names.parse(export.name).parts[:1] == ("__gnu_debug",)

    def matters(self, export: Export) -> bool:
        """Whether a change to the symbol's type can reach a program."""
        return not self._is_borrowed(export) and not self.is_internal(export)

    def is_private(self, index: int) -> bool:
        """Whether programs know this record or enum only by name."""
        if index not in self._verdicts:
            self._verdicts[index] = False
            row = self._types[index]
            self._verdicts[index] = self._is_hidden(index) or any(
                self.is_private(self._core(argument)) for argument in row.arguments
            )
        return self._verdicts[index]

    def is_systems(self, *records: Type) -> bool:
        """Whether the records are from the system's or the compiler's headers."""
        own = self._is_cxx_runtime and names.in_runtime_scope(records[0].name)
        return not own and any(_SYSTEM.search(row.file) for row in records)

    def _is_borrowed(self, export: Export) -> bool:
        return names.of_cxx_runtime(export.name) and not self._is_cxx_runtime

    def _is_hidden(self, index: int) -> bool:
        row = self._types[index]
        if not row.file or row.language == "fortran" or row.kind == "typedef":
            return False
        if _SYSTEM.search(row.file):
            return False
        if self._headers:
            return posixpath.basename(row.file) not in self._headers
        if SOURCE.search(row.file):
            if self._has_own_headers or _PRIVATE_TYPE.search(row.name.partition("<")[0]):
                return True
            # The source files are all there is to go by. Does a promised symbol lead to it, and
            # does it look like a handle?
            if index not in self._promised:
                return True
            return row.kind != "class" and not row.virtuals and index in self._handles
        if _PRIVATE_FILE.search(row.file) or posixpath.basename(row.file) not in self._files_in_use:
            return True
        return index in self._handles and self._named_elsewhere(index)

    def _is_private_class(self, name: str) -> bool:
        rows = self._classes.get(name)
        return bool(rows) and all(self._is_hidden(index) for index in rows or ())

    def _named_elsewhere(self, index: int) -> bool:
        """Whether functions name it by a typedef in another header than the one that defines it."""
        file = posixpath.basename(self._types[index].file)
        typedefs = self._typedef_files.get(index)
        return bool(typedefs) and file not in (typedefs or ())

    def _core(self, index: int) -> int:
        """What a type comes down to behind pointers, arrays and aliases."""
        while self._types[index].kind in ALIASES | POINTERS | {"array"}:
            index = self._types[index].target
        return index

    @cached_property
    def _functions(self) -> list[Type]:
        exports = [item for item in self._library.exports if item.kind == "function"]
        own = (item for item in exports if not self._is_borrowed(item))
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
        lasting = (item for item in self._library.exports if not self.is_copy(item))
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
        return any(not SOURCE.search(file) and not _SYSTEM.search(file) for file in files)

    @cached_property
    def _classes(self) -> dict[str, list[int]]:
        found = defaultdict(list)
        for index in self._reached:
            if self._types[index].kind in RECORDS:
                found[self._types[index].name].append(index)
        return found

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

    @cached_property
    def _strong(self) -> set[str]:
        return {item.name for item in self._library.exports if not item.weak}

    @cached_property
    def _is_cxx_runtime(self) -> bool:
        """Whether namespace std is this library's own, rather than borrowed."""
        mangled = filter(names.is_mangled, self._strong)
        return 2 * sum(map(names.of_cxx_runtime, mangled)) > len(self._strong) > 100


def _class_of(table: str) -> str:
    name = table[4:]
    return name[1:-1] if name.startswith("N") else name
