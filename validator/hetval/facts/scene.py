"""Read a target's files into the scene that the package rules judge."""

import functools
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path

from hetval import patterns
from hetval.analysis.excuses.dormant import FOREIGN, PROVEN, Dormancy
from hetval.binary import devfiles, packed
from hetval.binary.gpu import bundle
from hetval.binary.gpu.read import kernels
from hetval.binary.loader.ldso import THIS_MACHINE
from hetval.binary.mapped import unmap
from hetval.binary.read import LIBRARY_NAME, Reader
from hetval.facts.loading import TargetLoader
from hetval.facts.nearby import nearby_files
from hetval.facts.prototypes import InstalledTypes
from hetval.facts.python_packages import PythonPackages
from hetval.knowledge.platforms import NAMES, Platform, conda_platform
from hetval.model.binary import Binary, CorruptBinaryError
from hetval.model.devfiles import Packed
from hetval.model.scene import Process, Scene
from hetval.model.target import Target

# Most of an environment's files, which would take longer to open than its binaries to check.
_TEXT = (".h", ".hpp", ".cuh", ".py", ".pyc", ".pyi", ".html", ".cmake", ".json", ".pm", ".txt")
_DATA = patterns.lazy(r"/share/(terminfo|zoneinfo|man|locale)/")


def gather(target: Target, promised: Mapping[str, Sequence[str]]) -> Scene:
    """All that the rules need. What only some findings need is left to be read on demand."""
    files, fatbins = _Files(), functools.cache(kernels)
    python_package = functools.cache(PythonPackages(target))
    loader = TargetLoader(target, files.read, python_package)

    def examine(binary: Binary) -> object:
        if binary.kind != "archive":
            return binary.imported, binary.exported, binary.section_names, fatbins(binary)
        return fatbins(binary), target.is_environment or binary.members

    found = files.of(target)
    platform = _platform(target, found)
    dormancy = Dormancy(target.root, found, platform)
    reasons = {binary: dormancy.of(binary) for binary in found}
    if all(reasons.values()) and not target.package:  # then they are what was asked about
        reasons = {binary: why if why in PROVEN else "" for binary, why in reasons.items()}
    sound = files.sound((binary for binary in found if reasons[binary] not in PROVEN), examine)
    unmap()
    damaged = files.damaged(target)
    dangling = _dangling(target, files.read)
    why_not = {path: dormancy.of_path(path) for path in (*damaged, *dangling)}
    why_not |= {binary.path: why for binary, why in reasons.items() if why}

    @functools.cache
    def surroundings() -> list[Binary]:
        known = set(found)
        nearby = [b for b in files.binaries(_without_text(nearby_files(target))) if b not in known]
        dormancy = Dormancy(target.root, nearby, platform)
        return files.sound((b for b in nearby if not dormancy.of(b)), _verify)

    @functools.cache
    def neighbours() -> list[Process]:
        loadable = (binary for binary in surroundings() if binary.kind != "archive")
        return loader.alone(files.sound(loadable, lambda binary: binary.imported))

    live = [binary for binary in sound if not reasons[binary]]
    foreign = [b for b in found if reasons[b] == FOREIGN and not dormancy.of_path(b.path)]
    loose = bundle.pooled(binary for binary in sound if binary.format == "gpu")
    processes = tuple(loader.in_context(loader.alone(live), neighbours, files.folders))
    scene = Scene(
        target,
        binaries=tuple(live),
        processes=processes,
        surroundings=surroundings,
        neighbours=neighbours,
        c_library=functools.cache(loader.c_library),
        load_with=loader.load_with,
        this_python=functools.cache(loader.this_python),
        python_package=python_package,
        promised=promised,
        fatbins=lambda binary: loose if binary.format == "gpu" else fatbins(binary),
        fortran_modules=tuple(devfiles.fortran_modules(target.files)),
        build_files=tuple(devfiles.build_files(target.files)),
        launchers=functools.cache(lambda: list(devfiles.launchers(target.files))),
        type_source=InstalledTypes(target),
        shipped={
            binary: files.folders[binary]
            for binary in (*live, *foreign)
            if binary.machine != "amdgcn"
        },
        dormant={path: why for path, why in why_not.items() if why in PROVEN},
        doubts={path: why for path, why in why_not.items() if why and why not in PROVEN},
        dangling={link: end for link, end in dangling.items() if not why_not[link]},
        nameless=tuple(binary for binary in live if _is_nameless(binary, files.read)),
        packed={} if target.packager.owns_files else _packed(target),
        excused=tuple(loader.excused),
        damaged={path: error for path, error in damaged.items() if not why_not[path]},
    )
    if not scene.doubts:
        return scene
    aside = _aside(scene, [binary for binary in sound if reasons[binary]], loader)
    damaged = {path: error for path, error in damaged.items() if path in scene.doubts}
    dangling = {link: end for link, end in dangling.items() if link in scene.doubts}
    return replace(scene, aside=replace(aside, damaged=damaged, dangling=dangling, nameless=()))


def _aside(scene: Scene, binaries: list[Binary], loader: TargetLoader) -> Scene:
    """The files that may be dormant, among all the others."""

    def neighbours() -> list[Process]:
        return [*scene.processes, *scene.neighbours()]

    processes = tuple(loader.in_context(loader.alone(binaries), neighbours, {}))
    return replace(
        scene,
        binaries=tuple(binaries),
        processes=processes,
        excused=tuple(loader.excused[len(scene.excused) :]),
        surroundings=lambda: [*scene.binaries, *scene.surroundings()],
        neighbours=neighbours,
        promised={},
        shipped={},
        fortran_modules=(),
        build_files=(),
    )


def _dangling(target: Target, read: Reader) -> dict[Path, Path]:
    """An absolute link in a staged installation leads to where that will be installed."""
    named = compress(target.files, map(LIBRARY_NAME.search, map(str, target.files)))
    lost = (path for path in named if not read.exists(str(path)) and not os.path.isdir(path))
    ends = {path: Path(os.path.realpath(path)) for path in lost if path.is_symlink()}
    return {
        link: end
        for link, end in ends.items()
        if not any(os.path.isfile(f"{folder}{end}") for folder in link.parents)
    }


def _is_nameless(library: Binary, read: Reader) -> bool:
    """As libx.so.1.0 is without libx.so.1. A link that dangles is reported as that."""
    stem, _, rest = library.path.name.partition(f"{library.soname or '/'}.")
    if library.kind != "library" or stem or not rest.replace(".", "").isdigit():
        return False
    name = f"{library.path.parent}/{library.soname}"
    return not read(name) and not os.path.islink(name) and Path(name) not in read.unreadable


def _packed(target: Target) -> dict[Path, Packed]:
    named = (path for path in target.files if path.name.lower().endswith(packed.ENDINGS))
    readable = (path for path in named if os.path.isfile(path) and os.access(path, os.R_OK))
    return {path: kind for path in readable if (kind := packed.packed(path))}


class _Files:
    def __init__(self) -> None:
        self.read = Reader()
        self.folders: dict[Binary, set[str]] = defaultdict(set)  # those that hold a name for it

    def of(self, target: Target) -> list[Binary]:
        """The target's own binaries. A link to another package's file is not its own."""
        names = [str(path) for path in target.files]
        found = self.binaries(names if len(names) == 1 else _without_text(names), own=True)
        own = set(names)
        return [b for b in found if str(b.path) in own or not target.packager.owns_files]

    def damaged(self, target: Target) -> dict[Path, Exception]:
        """Its own files that could not be read so far."""
        own = set(target.files if self.read.unreadable else ())
        lost = self.read.unreadable.items()
        return {path: why for path, why in lost if path in own or not target.packager.owns_files}

    def binaries(self, names: Iterable[str], own: bool = False) -> list[Binary]:
        """Each binary once."""
        found: dict[Binary, None] = {}
        for name in names:
            for binary in self.read(name):
                self.folders[binary].add(name.rpartition("/")[0])
                found[binary] = None
                if binary.format == "elf" and binary.kind != "debug":
                    _read_ahead(binary, own)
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


def _read_ahead(binary: Binary, own: bool) -> None:
    """While its file is still mapped. Damage is for `sound` to find."""
    with suppress(CorruptBinaryError):
        _ = binary.imported, own and (binary.section_names, binary.exported)
        _verify(binary)


def _verify(binary: Binary) -> None:
    """A neighbouring program's exports, which may be very many, are seldom wanted."""
    if binary.kind == "executable":
        binary.contents.verify_exports()
    else:
        _ = binary.exported


def _without_text(names: Iterable[str]) -> Iterator[str]:
    return (name for name in names if not name.endswith(_TEXT) and not _DATA.search(name))


def _platform(target: Target, found: Sequence[Binary]) -> Platform:
    """The format that runs there, if only one does, and the machine."""
    platforms = {package.platform for package in target.packages} - {"", "noarch"}
    if len(platforms) == 1:
        return conda_platform(*platforms)
    # Asked about other machines, it is for the processor that most of its files are for.
    counts = Counter(b.machine for b in found if target.machines and b.format == "elf")
    asked = {machine.processor or THIS_MACHINE for machine in target.machines}
    known = (name for name in counts if name in NAMES)
    return Platform(None, max(known, key=lambda n: (counts[n], n in asked), default=THIS_MACHINE))
