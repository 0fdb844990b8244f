"""What one release offers to the programs built against it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Literal, NamedTuple

from hetval.groups import group
from hetval.model.binary import SymbolKind
from hetval.model.report import Change, Unchecked
from hetval.model.types import RECORDS, Type
from hetval.records import record

# What the public headers say of a symbol. `unknown`: there are none, or they don't cover its kind.
# `instantiated`: a template instance that is `extern`, or whose body they leave out.
# `inline`: they hold its body. `unmentioned`: as `absent`, but they may not tell the whole story.
Declared = Literal["unknown", "declared", "instantiated", "inline", "absent", "unmentioned"]


class Export(NamedTuple):
    """An exported symbol. Its types are rows of the snapshot's table."""

    name: str
    version: str = ""
    kind: SymbolKind = "other"
    size: int = 0  # of a variable, unless it is a read-only string
    weak: bool = False
    default: bool = True
    debug_type: int | None = None
    header_type: int | None = None
    declared: Declared = "unknown"


def by_name(exports: Sequence[Export]) -> Mapping[str, Sequence[Export]]:
    """Most names have one version, and need no list."""
    alone = dict(zip(map(attrgetter("name"), exports), zip(exports), strict=True))
    return alone if len(alone) == len(exports) else group(exports, attrgetter("name"))


class Macro(NamedTuple):
    """A macro of the public headers that takes no arguments, or a Fortran `module::parameter`."""

    name: str
    value: str = ""  # in one spelling for each value; empty unless it is a constant here
    uses: tuple[str, ...] = ()  # the macros that it is built from


class Library(NamedTuple):
    """A shared library that programs link to. Snapshots store fields by place: add at the end."""

    path: str  # relative to the target
    name: str  # what programs ask the loader for: its SONAME, or else its file name
    soname: str
    machine: str
    exports: tuple[Export, ...]
    aliases: tuple[str, ...] = ()  # the symbolic links to it
    needed: tuple[str, ...] = ()
    versions_defined: tuple[str, ...] = ()
    versions_needed: tuple[str, ...] = ()
    headers: tuple[str, ...] = ()  # file names of its public headers, and of those they include
    enums: tuple[int, ...] = ()  # those of its public headers that may be passed as integers
    parameter_enums: tuple[int, ...] = ()  # the others, which have a parameter of their own
    shipped: tuple[str, ...] = ()  # file names of its own package's headers
    defined: tuple[str, ...] = ()  # the records and enums that its public headers define
    opaque: tuple[str, ...] = ()  # those that they only declare
    macros: tuple[Macro, ...] = ()
    reexports: tuple[str, ...] | None = None  # Mach-O: all of `needed` that may stand in for it
    plugin: bool = False  # it is below the libraries that the headers describe, and not in them
    loose_types: tuple[int, ...] = ()  # its headers' other types, which may travel as void * or int
    # Its headers' function bodies and macros with code: each `value` is a digest, and `uses` has
    # the symbols that every copy refers to. None if they were not read.
    inline: tuple[Macro, ...] | None = None
    checksum: str = ""  # of the file, unless it is large

    @property
    def is_module(self) -> bool:
        """Whether it stands for a Python extension, of which only the entry point is kept."""
        return [export.name for export in self.exports] == [f"PyInit_{self.name}"]


class GpuCode(NamedTuple):
    """The GPU architectures in one binary of any kind."""

    path: str
    archs: tuple[str, ...]


@record
class Snapshot:
    """Everything that a comparison needs, so that the release's files need not be kept."""

    label: str
    libraries: tuple[Library, ...]
    types: tuple[Type, ...]
    gpu_code: tuple[GpuCode, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    package: str = ""
    version: str = ""
    left_out: tuple[str, ...] = ()  # shared objects that were taken for plugins or stubs
    depends: tuple[str, ...] = ()  # its package's
    spec: str = ""  # its package's
    tags: tuple[str, ...] = ()  # its wheel's
    build: str = ""  # its package's
    platform: str = ""  # its package's

    @property
    def binaries(self) -> int:
        """How many files it describes."""
        return len({item.path for item in self.libraries} | {item.path for item in self.gpu_code})

    @cached_property
    def library_names(self) -> set[str]:
        """What programs ask the loader for."""
        return {library.name for library in self.libraries}

    @cached_property
    def named(self) -> dict[tuple[str, str], Library]:
        """The library that each machine and file name stands for."""
        return {(x.machine, name): x for x in self.libraries for name in (*x.aliases, x.name)}

    @cached_property
    def exports_of(self) -> dict[tuple[str, str], Mapping[str, Sequence[Export]]]:
        """Under the same keys, each library's exports by name."""
        tables = {id(x): by_name(x.exports) for x in self.libraries}
        return {key: tables[id(library)] for key, library in self.named.items()}

    @cached_property
    def record_names(self) -> set[str]:
        """Those of all its libraries."""
        return {row.name for row in self.types if row.kind in RECORDS}

    @cached_property
    def with_older_versions(self) -> set[str]:
        """The symbols that some library also keeps in a version other than the default."""
        return {item.name for x in self.libraries for item in x.exports if not item.default}


@record
class LibraryChange:
    """How one library fared. A report lists these, as plain data, under `libraries`."""

    old: str | None  # its path in each release; None where it is absent
    new: str | None
    old_soname: str | None
    new_soname: str | None
    change: Change
    interface_broke: bool  # in symbols or types, whatever happened to the SONAME
    compared: Literal["types", "symbols", "nothing"]
