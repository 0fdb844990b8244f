"""A binary in any format. Its header is read at once; its tables are read on first use."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from hetval.errors import InputError
from hetval.model.names import Names
from hetval.records import entity

Format = Literal["elf", "macho", "archive", "gpu"]  # the last is a file of GPU code alone
# `library` includes plugins and Mach-O bundles. `debug` is a separate debug file.
Kind = Literal["executable", "library", "object", "archive", "debug", "other"]
SymbolKind = Literal["function", "object", "tls", "other"]
LARGEST_PAGE = 256 << 10


class CorruptBinaryError(InputError):
    """A file starts like a binary, but is cut off or contradicts itself."""

    def __init__(self, path: Path, reason: str):
        super().__init__(f"{path} is truncated or corrupt: {reason}")
        self.path = path
        self.reason = reason


class Symbol(NamedTuple):
    """A global symbol, named as C would: a Mach-O name has lost its leading underscore."""

    name: str
    version: str = ""
    kind: SymbolKind = "other"
    size: int = 0
    weak: bool = False
    default: bool = True  # false for `name@VERSION`, which only programs already linked use
    library: str = ""  # for an import: the needed library that is said to define it, if any
    address: int = 0


Symbols = tuple[Symbol, ...]


class Required(NamedTuple):
    """The imports that are not weak, at a fraction of the cost of their `Symbols`."""

    names: list[str]
    versions: Sequence[str] = ()  # one for each name, or none


class Section(NamedTuple):
    """A section's bytes as stored, mapped and not copied."""

    data: memoryview
    compressed: bool = False  # SHF_COMPRESSED: `data` starts with ELF's compression header
    address: int = 0


class ThreadData(NamedTuple):
    """The block of thread-local variables that a binary defines."""

    size: int = 0
    alignment: int = 1


_NO_THREAD_DATA = ThreadData()


class Contents(ABC):
    """What a reader gives on demand. Any method may raise `CorruptBinaryError`."""

    @abstractmethod
    def imports(self) -> tuple[Symbol, ...]:
        """What the loader must find; for an object file, what the linker must find."""

    @abstractmethod
    def exports(self) -> tuple[Symbol, ...]:
        """What the loader can bind to; for an object file, what the linker can."""

    def imported(self) -> Names:
        """The names of `imports`. A reader may have a faster way to this and what follows."""
        return Names.of(symbol.name for symbol in self.imports())

    def exported(self) -> Names:
        """The names of `exports`."""
        return Names.of(symbol.name for symbol in self.exports())

    def verify_exports(self) -> None:
        """Have damage to them show now, if possible without reading their names."""
        self.exported()

    def exported_among(self, names: frozenset[str]) -> frozenset[str] | None:
        """Those of these that it exports, if it can tell without reading all its names."""
        return None

    def may_name(self, pattern: re.Pattern[bytes]) -> bool:
        """False if this is in none of its symbols' names, each taken with the NUL that ends it."""
        return True

    def imports_named(self, names: Set[str]) -> Symbols:
        """Those of `imports`."""
        return tuple(symbol for symbol in self.imports() if symbol.name in names)

    def exports_named(self, names: Set[str]) -> Symbols:
        """Those of `exports`."""
        return tuple(symbol for symbol in self.exports() if symbol.name in names)

    def required(self) -> Required:
        """What must be defined for it."""
        strong = [symbol for symbol in self.imports() if not symbol.weak]
        return Required([symbol.name for symbol in strong], [symbol.version for symbol in strong])

    def refused(self, names: Iterable[str], versions: Mapping[str, str]) -> list[str]:
        """Those of its exported names that an import can't bind to, in the version given."""
        return []

    def bindings(self) -> Mapping[str, bool]:
        """The names that the loader ever looks up, and whether it must do so at load time."""
        return {symbol.name: True for symbol in self.imports()}

    def import_bindings(self) -> Mapping[str, bool]:
        """`bindings`, of which only the imports need be there."""
        return self.bindings()

    def static_tls(self) -> Set[str]:
        """The thread-local variables that it finds at a fixed offset; `""` for hidden ones."""
        return frozenset()

    def page_sizes(self) -> tuple[int, int]:
        """The largest page that its segments say they are aligned for, and that they do fit."""
        return LARGEST_PAGE, LARGEST_PAGE

    def section_names(self) -> tuple[str, ...]:
        """The sections that hold bytes."""
        return ()

    def section(self, name: str) -> Section | None:
        """The first section of this name."""
        return None

    def members(self) -> "tuple[Binary, ...]":
        """A static archive's object files."""
        return ()


@entity
class Binary:
    """One file, one slice of a fat file, or one member of an archive. Compared by identity."""

    path: Path  # with symbolic links resolved
    format: Format
    kind: Kind
    machine: str  # x86_64, aarch64, ppc64le...; only equal machines load each other
    contents: Contents = field(repr=False)
    member: str = ""  # its name in the archive at `path`
    soname: str = ""  # or Mach-O's install name
    needed: tuple[str, ...] = ()  # in the loader's order
    optional: frozenset[str] = frozenset()  # those of `needed` that may be absent
    reexports: tuple[str, ...] = ()  # those of `needed` whose exports count as its own
    rpath: tuple[str, ...] = ()  # DT_RPATH or LC_RPATH, as written; what it loads inherits them
    runpath: tuple[str, ...] = ()  # DT_RUNPATH, as written
    interpreter: str = ""
    binds_now: bool = False  # linked with `-z now`
    flat: bool = False  # a Mach-O image whose imports name no library
    default_paths: bool = True  # false when linked with `-z nodefaultlib`
    refuses_dlopen: bool = False  # linked with `-z nodlopen`
    executable_stack: bool = False
    tls: ThreadData = _NO_THREAD_DATA
    versions_defined: frozenset[str] = frozenset()
    versions_needed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # by library

    @cached_property
    def imports(self) -> tuple[Symbol, ...]:
        """The undefined symbols."""
        return self.contents.imports()

    @cached_property
    def exports(self) -> tuple[Symbol, ...]:
        """The defined symbols that others can use. A name recurs once for each version."""
        return self.contents.exports()

    @cached_property
    def imported(self) -> Names:
        """The names of `imports`, at a fraction of their cost."""
        return self.contents.imported()

    @cached_property
    def exported(self) -> Names:
        """Likewise of `exports`."""
        return self.contents.exported()

    @cached_property
    def export_names(self) -> frozenset[str]:
        """`exported`, as a set."""
        return frozenset(self.exported)

    def exported_among(self, names: frozenset[str]) -> frozenset[str]:
        """Those of these that it exports."""
        found = self.contents.exported_among(names)
        return self.export_names & names if found is None else found

    def imports_starting(self, *prefixes: str) -> Symbols:
        """The imports whose names start with any of these."""
        names = self.imported.starting(*prefixes)
        return self.contents.imports_named(set(names)) if names else ()

    @cached_property
    def static_tls(self) -> Set[str]:
        """The thread-local variables that it finds at a fixed offset; `""` for hidden ones."""
        return self.contents.static_tls()

    @cached_property
    def members(self) -> "tuple[Binary, ...]":
        """A static archive's object files."""
        return self.contents.members()

    @cached_property
    def section_names(self) -> tuple[str, ...]:
        """The sections that hold bytes."""
        return self.contents.section_names()

    def section(self, name: str) -> Section | None:
        """A section's bytes. The mapping holds a file descriptor, so drop it when done."""
        return self.contents.section(name)

    def defines(self, wanted: Symbol) -> bool:
        """Whether the loader would bind another binary's import to this one."""
        name, version = wanted[:2]
        return name in self.export_names and not self.contents.refused([name], {name: version})

    @cached_property
    def name(self) -> str:
        """What others call it: the last part of its SONAME, or its file name."""
        return self.soname.rpartition("/")[2] or self.member or self.path.name
