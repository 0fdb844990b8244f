"""Read a target's files into the scene that the package rules judge."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from pathlib import Path

from hetval.analysis.excuses.dormant import Dormancy
from hetval.analysis.excuses.optional_module import spare_modules
from hetval.binary import devfiles
from hetval.binary.gpu import fatbin
from hetval.binary.loader.ldso import THIS_MACHINE
from hetval.binary.magic import THIN_ARCHIVE
from hetval.binary.mapped import holds
from hetval.binary.read import Reader
from hetval.facts.loading import TargetLoader
from hetval.facts.prototypes import InstalledTypes
from hetval.files import files_under
from hetval.model.binary import Binary, CorruptBinaryError
from hetval.model.gpu import Fatbin
from hetval.model.scene import Process, Scene
from hetval.model.target import Target

# Most of an environment's files, which would take longer to open than its binaries to check.
_TEXT = (".h", ".hpp", ".cuh", ".py", ".pyc", ".pyi", ".html", ".cmake", ".json", ".pm", ".txt")
_DATA = re.compile(r"/share/(terminfo|zoneinfo|man|locale)/")
_CONDA_MACHINES = {"64": "x86_64", "32": "i386"}


def gather(target: Target, promised: Mapping[str, Sequence[str]]) -> Scene:
    """All that the rules need. What only some findings need is left to be read on demand."""
    files = _Files()
    loader = TargetLoader(target, files.read)
    fatbins = functools.cache(_fatbins)

    def examine(binary: Binary) -> object:
        if binary.kind != "archive":
            return binary.imports, binary.export_names, binary.section_names, fatbins(binary)
        return fatbins(binary), target.is_environment or binary.members

    names = [str(path) for path in target.files]
    found = files.binaries(names if len(names) == 1 else _without_text(names))
    own = set(names)
    if target.packager.owns_files:  # a link to another package's file is not its own
        found = [binary for binary in found if str(binary.path) in own]
    dormancy = Dormancy(target.root, found, _platform(target))
    dormant = {binary.path: why for binary in found if (why := dormancy.of(binary))}
    live = files.sound((binary for binary in found if not dormancy.of(binary)), examine)
    damaged = {
        path: error
        for path, error in files.read.unreadable.items()
        if not target.packager.owns_files or str(path) in own
    }
    dormant |= {path: why for path in damaged if (why := dormancy.of_path(path))}

    @functools.cache
    def surroundings() -> list[Binary]:
        known = set(found)
        nearby = [b for b in files.binaries(_without_text(_nearby(target))) if b not in known]
        dormancy = Dormancy(target.root, nearby, _platform(target))
        return files.sound((b for b in nearby if not dormancy.of(b)), lambda b: b.export_names)

    @functools.cache
    def neighbours() -> list[Process]:
        loadable = (binary for binary in surroundings() if binary.kind != "archive")
        return loader.alone(files.sound(loadable, lambda binary: binary.imports))

    processes = tuple(loader.in_context(loader.alone(live), neighbours, files.folders))
    return Scene(
        target,
        binaries=tuple(live),
        processes=processes,
        surroundings=surroundings,
        neighbours=neighbours,
        c_library=functools.cache(loader.c_library),
        promised=promised,
        fatbins=fatbins,
        fortran_modules=tuple(devfiles.fortran_modules(target.files)),
        build_files=tuple(devfiles.build_files(target.files)),
        type_source=InstalledTypes(target),
        dormant=dormant,
        optional_modules=spare_modules(processes, _python_package, _python_sources),
        excused=tuple(loader.excused),
        damaged={path: error for path, error in damaged.items() if path not in dormant},
    )


class _Files:
    def __init__(self) -> None:
        self.read = Reader()
        self.folders: dict[Binary, set[str]] = defaultdict(set)  # those that hold a name for it

    def binaries(self, names: Iterable[str]) -> list[Binary]:
        """Each binary once."""
        found: dict[Binary, None] = {}
        for name in names:
            for binary in self.read(name):
                self.folders[binary].add(name.rpartition("/")[0])
                found[binary] = None
        return list(found)

    def sound(self, binaries: Iterable[Binary], use: Callable[[Binary], object]) -> list[Binary]:
        """Those whose tables can be used: damage must show here, not in the middle of a rule."""
        kept = []
        for binary in binaries:
            try:
                use(binary)
            except CorruptBinaryError as error:
                self.read.reject(binary, error)
            else:
                kept.append(binary)
        return kept


def _without_text(names: Iterable[str]) -> Iterator[str]:
    return (name for name in names if not name.endswith(_TEXT) and not _DATA.search(name))


def _python_package(file: Path) -> Path | None:
    """The folder of the top-level package that holds a file."""
    folders = takewhile(lambda folder: os.path.isfile(folder / "__init__.py"), file.parents)
    return min(folders, default=None)


def _python_sources(package: Path) -> dict[Path, bytes]:
    names = (name for name in files_under(package) if name.endswith(".py"))
    paths = (package / name for name in names if not re.search(r"(^|/)(tests?/|conftest)", name))
    return {p: p.read_bytes() for p in paths if os.path.isfile(p) and os.access(p, os.R_OK)}


def _fatbins(binary: Binary) -> tuple[Fatbin, ...]:
    # One search of an archive costs less than reading its thousands of members.
    if binary.kind == "archive" and not holds(binary.path, b"fatbin\0", THIN_ARCHIVE):
        return ()
    return fatbin.loadable(binary)


def _platform(target: Target) -> tuple[str | None, str]:
    """The format that runs there, if only one does, and the machine."""
    platforms = {package.platform for package in target.packages} - {"", "noarch"}
    if len(platforms) != 1:
        return None, THIS_MACHINE
    system, _, machine = platforms.pop().partition("-")
    return "macho" if system == "osx" else "elf", _CONDA_MACHINES.get(machine, machine)


def _nearby(target: Target) -> Iterator[str]:
    """The files that may define a missing symbol, or be a plugin's host."""
    if target.packager.owns_files:
        for package in target.packages if target.package else ():
            yield from (f"{package.root}/{name}" for name in package.files)
        return
    if target.environment:
        yield from target.environment()
        return
    above = (target.root, *target.root.parents[:-1])
    # A loose library may lie anywhere under the `lib` of a prefix whose programs use it.
    folders = [target.root]
    if top := next((f for f in above if f.name in ("lib", "lib64", "libexec", "plugins")), None):
        folders += [top, top / f"{THIS_MACHINE}-linux-gnu", top.parent]
        folders += [top.parent / name for name in ("bin", "sbin", "lib")]
    for folder in dict.fromkeys(folders):
        if os.access(folder, os.R_OK) and folder.is_dir():
            yield from sorted(entry.path for entry in os.scandir(folder))
