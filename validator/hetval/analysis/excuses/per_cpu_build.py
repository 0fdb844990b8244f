"""One build of a library or program for each processor, of which something else picks one."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

from hetval import patterns
from hetval.binary.mapped import holds
from hetval.groups import group
from hetval.knowledge import x86
from hetval.model.binary import Binary
from hetval.model.rule import Excuse
from hetval.model.scene import Scene

PER_CPU_BUILD = Excuse(
    "per-cpu-build",
    "The file is one of several builds, and is not used on this processor. That is proven in a "
    "glibc-hwcaps folder of a higher level, and for a library that nothing links, where a "
    "neighbour that calls `dlopen` and asks the processor names both it and one that will run, as "
    "in MKL. A file or an export that is only named after a processor, beside one that will run, "
    "remains a warning. So does a library whose users in its package all ask the processor, and "
    "one with the exports of another that will run, where a neighbour asks and calls `dlopen`.",
)

_HWCAPS = patterns.lazy(r"/glibc-hwcaps/x86-64-v([234])$")
_PLAIN = patterns.lazy(r"(?i)generic|default|def\b|base(line)?|scalar|ref\b|x86[-_]64|x64|[\W_]")

_EXPORTS = attrgetter("export_names")
Test = Callable[[Binary], bool]


def hwcaps_level(scene: Scene, binary: Binary) -> int:
    """The level of processor that ld.so loads it on, or 0 for any. A link may put it there."""
    folders = (str(binary.path.parent), *scene.shipped.get(binary, ()))
    return min((int(match[1]) for match in map(_HWCAPS.search, folders) if match), default=0)


class Builds:
    """One package's binaries, among which some may be builds of one thing."""

    def __init__(self, scene: Scene, binaries: Sequence[Binary]):
        self._scene, self._binaries = scene, binaries
        self._libraries = [binary for binary in binaries if binary.kind == "library"]
        self._groups: dict[object, Mapping[Hashable, list[Binary]]] = {}

    def chooser_of(self, binary: Binary, runs: Test, asks: Test) -> str:
        """The proof that another opens it only on some processors."""
        kin = self._like(binary, _start_of_name, self._libraries)
        for opener in self._others_opening(binary) if any(x is not binary for x in kin) else ():
            if holds(opener.path, _stem(binary)) and asks(opener) and runs(opener):
                named = (
                    x for x in kin if x.name not in opener.needed and x not in (opener, binary)
                )
                if twin := next(
                    (x for x in named if runs(x) and holds(opener.path, _stem(x))), None
                ):
                    return f"{opener.name} asks the processor, and names both it and {twin.name}"
        return ""

    def twin_of(self, binary: Binary, runs: Test) -> str:
        """Why it looks like one build of several. A program needs a launcher or its own folder."""
        subject = self._scene.subject(binary)
        is_named = x86.TUNED.search(subject)
        for other in self._like(binary, self._plain_name, self._binaries) if is_named else ():
            name, apart = self._scene.subject(other), other.path.parent != binary.path.parent
            may_be_picked = binary.kind == "library" or apart or subject.startswith(f"{name}.")
            if other is not binary and may_be_picked and runs(other):
                return f"it is named after a processor, and {name} will run there"
        return ""

    def stand_in_for(self, binary: Binary, runs: Test, asks: Test) -> str:
        """Why a library may be picked by a name that is put together at run time."""
        if binary.kind != "library" or not binary.export_names:
            return ""
        twins = self._like(binary, _EXPORTS, self._libraries)
        twin = next((x for x in twins if x is not binary and runs(x)), None)
        openers = self._others_opening(binary) if twin else ()
        if not twin or not (opener := next((x for x in openers if asks(x) and runs(x)), None)):
            return ""
        return f"{opener.name} asks the processor, and may open {twin.name}, with the same exports"

    def _like(
        self, binary: Binary, key: Callable[[Binary], Hashable], among: Sequence[Binary]
    ) -> Sequence[Binary]:
        if key not in self._groups:
            self._groups[key] = group(among, key)
        return self._groups[key].get(key(binary), ())

    def _plain_name(self, binary: Binary) -> Hashable:
        return binary.kind, _untuned(self._scene.subject(binary))

    def _others_opening(self, binary: Binary) -> Iterator[Binary]:
        return (opener for opener in self._openers if opener is not binary)

    @cached_property
    def _openers(self) -> list[Binary]:
        return list(filter(_opens, self._binaries))


def _start_of_name(library: Binary) -> Hashable:
    return library.path.parent, _stem(library)[:5]


def _opens(binary: Binary) -> bool:
    return any(symbol.name in ("dlopen", "dlmopen") for symbol in binary.imports)


def _stem(library: Binary) -> bytes:
    return f"{library.path.name.partition('.so')[0]}.so".encode(errors="surrogateescape")


def _untuned(path: str) -> str:
    return _PLAIN.sub("", x86.TUNED.sub("", path))
