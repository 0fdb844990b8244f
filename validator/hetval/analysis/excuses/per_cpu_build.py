"""One build of a library or program for each processor, of which something else picks one."""

from collections.abc import Callable, Sequence

from hetval import patterns
from hetval.binary.mapped import holds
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

Test = Callable[[Binary], bool]


def hwcaps_level(scene: Scene, binary: Binary) -> int:
    """The level of processor that ld.so loads it on, or 0 for any. A link may put it there."""
    folders = (str(binary.path.parent), *scene.shipped.get(binary, ()))
    return min((int(match[1]) for match in map(_HWCAPS.search, folders) if match), default=0)


def chooser_of(binary: Binary, others: Sequence[Binary], runs: Test, asks: Test) -> str:
    """The proof that one of the `others` in its package opens it only on some processors."""
    siblings = [other for other in others if other.path.parent == binary.path.parent]
    kin = [x for x in siblings if x.kind == "library" and _stem(x)[:5] == _stem(binary)[:5]]
    for opener in others if kin else ():
        if _opens(opener) and holds(opener.path, _stem(binary)) and asks(opener) and runs(opener):
            named = (x for x in kin if x.name not in opener.needed and x is not opener)
            if twin := next((x for x in named if runs(x) and holds(opener.path, _stem(x))), None):
                return f"{opener.name} asks the processor, and names both it and {twin.name}"
    return ""


def twin_of(scene: Scene, binary: Binary, others: Sequence[Binary], runs: Test) -> str:
    """Why it looks like one build of several. A program needs a launcher or a folder of its own."""
    subject = scene.subject(binary)
    for other in others if x86.TUNED.search(subject) else ():
        name, apart = scene.subject(other), other.path.parent != binary.path.parent
        is_twin = other.kind == binary.kind and _untuned(name) == _untuned(subject)
        may_be_picked = binary.kind == "library" or apart or subject.startswith(f"{name}.")
        if is_twin and may_be_picked and runs(other):
            return f"it is named after a processor, and {name} will run there"
    return ""


def stand_in_for(binary: Binary, others: Sequence[Binary], runs: Test, asks: Test) -> str:
    """Why a library may be picked by a name that is put together at run time."""
    names = binary.export_names if binary.kind == "library" else None
    twins = (x for x in others if x.kind == "library" and x.export_names == names and runs(x))
    if not names or not (twin := next(twins, None)):
        return ""
    opener = next((x for x in others if _opens(x) and asks(x) and runs(x)), None)
    if not opener:
        return ""
    return f"{opener.name} asks the processor, and may open {twin.name}, with the same exports"


def _opens(binary: Binary) -> bool:
    return any(symbol.name in ("dlopen", "dlmopen") for symbol in binary.imports)


def _stem(library: Binary) -> bytes:
    return f"{library.path.name.partition('.so')[0]}.so".encode(errors="surrogateescape")


def _untuned(path: str) -> str:
    return _PLAIN.sub("", x86.TUNED.sub("", path))
