"""Everything that the package rules know about a target."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from hetval.groups import reachable
from hetval.model.binary import Binary
from hetval.model.devfiles import BuildFile, FortranModule, Packed, PythonPackage
from hetval.model.gpu import Fatbin
from hetval.model.prototypes import TypeSource
from hetval.model.report import Excused, Finding
from hetval.model.rule import Fault
from hetval.model.target import Package, Target
from hetval.records import entity


class Link(NamedTuple):
    """The outcome of the loader's search for one needed library."""

    needer: Binary
    name: str
    found: Binary | None
    path: str = ""  # where the search ended, before symbolic links are resolved
    tried: tuple[str, ...] = ()  # when it was not found: the folders searched, in order
    system: bool = False  # the user's system, driver or site supplies it, so it was not read

    @property
    def missing(self) -> bool:
        """Whether the loader stops here."""
        return not self.found and not self.system and self.name not in self.needer.optional


@entity
class Process:
    """An executable or a library, with all that it loads."""

    root: Binary
    loaded: tuple[Binary, ...]  # in the order that symbols are looked up; `root` is first
    links: tuple[Link, ...]  # one for each needed name of each of `loaded`

    @cached_property
    def direct(self) -> tuple[Link, ...]:
        """The links of `root` itself."""
        return tuple([link for link in self.links if link.needer is self.root])

    @cached_property
    def missing(self) -> tuple[Link, ...]:
        """The links that keep it from loading."""
        return tuple([link for link in self.links if not link.found and link.missing])

    @cached_property
    def first_links(self) -> tuple[Link, ...]:
        """`links`, without those that only repeat how another binary's search ended."""
        first: dict[object, Link] = {}
        for link in self.links:
            first.setdefault((link.name, link.found, link.system), link)
        return tuple(first.values())

    @cached_property
    def members(self) -> frozenset[Binary]:
        """`loaded`, as a set."""
        return frozenset(self.loaded)

    @cached_property
    def links_of(self) -> Mapping[Binary, Sequence[Link]]:
        """The links of each of `loaded`."""
        found: dict[Binary, list[Link]] = {binary: [] for binary in self.loaded}
        for link in self.links:
            found[link.needer].append(link)
        return found

    def part(self, root: Binary) -> "Process":
        """One of `loaded` with what it loads, as found in this process."""
        links_of = self.links_of
        loaded = reachable([root], lambda b: [link.found for link in links_of[b] if link.found])
        return Process(root, tuple(loaded), tuple(link for b in loaded for link in links_of[b]))


@entity
class Scene:
    """A target, read and loaded. Rules blame only `binaries`, and other files of the target."""

    target: Target
    binaries: tuple[Binary, ...]  # the target's own, archives and objects too; none is dormant
    processes: tuple[Process, ...]  # one for each of `binaries` that a loader would load
    # Every other readable binary of the environment. It is read on first use, so ask late.
    surroundings: Callable[[], Sequence[Binary]] = tuple
    # The processes of `surroundings`: possible hosts of a plugin. Ask late for these too.
    neighbours: Callable[[], Sequence[Process]] = tuple
    c_library: Callable[[], Sequence[Binary]] = tuple  # this machine's libc and libm
    # An ELF binary by itself, as it would be loaded with more folders on LD_LIBRARY_PATH.
    load_with: Callable[[Binary, tuple[str, ...]], Process] = lambda b, _: Process(b, (b,), ())
    # The symbols that hetval.yaml promises: a file pattern, and patterns of names.
    promised: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # A binary's source files that hold kernels. Files of GPU code alone all answer together.
    fatbins: Callable[[Binary], Sequence[Fatbin]] = lambda binary: ()
    fortran_modules: tuple[FortranModule, ...] = ()  # the target's own
    build_files: tuple[BuildFile, ...] = ()  # the target's own .pc, CMake and wrapper files
    launchers: Callable[[], Sequence[BuildFile]] = tuple  # scripts that set LD_LIBRARY_PATH
    type_source: TypeSource = field(default_factory=TypeSource)
    this_python: Callable[[], Sequence[Binary]] = tuple  # the running interpreter, as loaded
    python_package: Callable[[Path], PythonPackage | None] = lambda file: None  # around a file
    # The target's binaries for any platform, each with the folders that hold a name for it. Debug
    # files, and those that their place makes dormant, are not among them.
    shipped: Mapping[Binary, Set[str]] = field(default_factory=dict)
    dormant: Mapping[Path, str] = field(default_factory=dict)  # never loaded, and why
    # The target's files that a guess calls dormant are a scene of their own, which has `doubts`.
    aside: "Scene | None" = None
    doubts: Mapping[Path, str] = field(default_factory=dict)
    dangling: Mapping[Path, Path] = field(default_factory=dict)  # library links, and their ends
    nameless: tuple[Binary, ...] = ()  # libraries with no file of their SONAME beside them
    packed: Mapping[Path, Packed] = field(default_factory=dict)  # archives that were not read
    damaged: Mapping[Path, Exception] = field(default_factory=dict)  # could not be read
    excused: tuple[Excused, ...] = ()  # what was let through while it was being loaded

    def subject(self, file: Binary | Path) -> str:
        """How a finding names a file: relative to the target's root when it is inside."""
        return self.target.subject(file if isinstance(file, Path) else file.path)

    def owner(self, file: Binary | Path | str) -> Package | None:
        """The installed package that holds a file."""
        return self.target.owner(file.path if isinstance(file, Binary) else file)

    def fault(self, binary: Binary, finding: Finding, excused: Excused | None = None) -> Fault:
        """A fault that is one cause with those of its package that say the same."""
        return Fault(finding, (self.owner(binary), finding.message, finding.fix), excused)

    def load_fault(self, binary: Binary, finding: Finding, excused: Excused | None = None) -> Fault:
        """Likewise, of a fault that the loader would report."""
        return self.fault(binary, finding, excused)._replace(stops_loading=True)

    @cached_property
    def own(self) -> frozenset[Binary]:
        """The binaries that have a process: those that can be blamed for how they load."""
        return frozenset(process.root for process in self.processes)

    @cached_property
    def by_subject(self) -> Mapping[str, Process]:
        """Each process, by the name that a finding gives its root."""
        return {self.subject(process.root): process for process in self.processes}
