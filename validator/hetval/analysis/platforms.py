"""Which of a package's binaries are for another platform, and whether that looks meant."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from hetval import patterns
from hetval.analysis.loading import roles
from hetval.analysis.loading.specs import spec_name
from hetval.groups import group
from hetval.knowledge.platforms import ANY_NAME, NAMES, Platform, conda_platform
from hetval.model.binary import Binary, CorruptBinaryError
from hetval.model.scene import Scene
from hetval.model.target import Package

_SEARCHED = frozenset(("bin", "sbin", "lib", "lib64"))  # by the shell, the loader and the linker
_PYTHONS = patterns.lazy(r"/(?:site-packages|lib-dynload)/")
_USUAL = frozenset(("x86_64", "aarch64", "arm64", "ppc64le"))  # firmware is seldom for these


class Misfit(NamedTuple):
    """A binary that its package's platform can't run, or one that a noarch package ships to all."""

    binary: Binary
    package: Package
    built_for: Platform
    doubt: str  # why it may do no harm


def misfits(scene: Scene) -> Iterator[Misfit]:
    """All but those that lie out of the way in a place for their own platform."""
    for package, binaries in group(scene.shipped, scene.owner).items():
        if not package or not package.platform:
            continue
        own = conda_platform(package.platform)
        files = group(binaries, lambda binary: binary.path).values()
        built = {slices[0]: _built_for(slices, own, scene) for slices in files}
        others = {b: platform for b, platform in built.items() if platform and platform != own}
        stems = group(built if others else (), lambda binary: _stem(scene, binary))
        has_own = own in built.values()
        for binary, platform in others.items():
            twins = {built[twin] for twin in stems[_stem(scene, binary)]}
            is_one_of_each = len(twins) > 1 if package.platform == "noarch" else own in twins
            doubt = _doubt(scene, binary, platform, package, has_own)
            if doubt is not None and not is_one_of_each:
                yield Misfit(binary, package, platform, doubt)


def _built_for(slices: Sequence[Binary], own: Platform, scene: Scene) -> Platform | None:
    """`own` if a slice is for it. Nothing for GPU code, and for what else no host runs."""
    found = []
    for item in slices:
        parts: Sequence[Binary] = (item,)
        if item.kind == "archive" and not scene.target.is_environment:
            parts = item.members
        hosts = (_platform(part, own) for part in parts if part.machine.partition(",")[0] in NAMES)
        found.append(max(hosts, key=own.__ne__, default=None))
    return own if own in found else found[0]


def _platform(binary: Binary, own: Platform) -> Platform:
    if binary.format != "archive":
        return Platform(binary.format, binary.machine)
    return own if binary.machine == own.machine else Platform(None, binary.machine)


def _doubt(
    scene: Scene, binary: Binary, platform: Platform, package: Package, has_own: bool
) -> str | None:
    """Empty if a user will meet the file; nothing if it is kept for another platform's sake."""
    path = scene.subject(binary)
    if _is_extension(binary):
        return ""
    is_meant = platform.is_named_in(binary.path.name) or _is_for_one(package, platform)
    if _SEARCHED.intersection(f.removeprefix(f"{package.root}/") for f in scene.shipped[binary]):
        if (platform.machine, package.platform) == ("i386", "linux-64"):
            return "a machine with 32-bit libraries can run it"
        return "a name or a dependency suggests that this is meant" if is_meant else ""
    if is_meant or platform.is_named_in(path) or platform.machine not in _USUAL:
        return None
    is_library = package.site or path.startswith(("lib/", "libexec/"))
    if package.platform != "noarch" and not has_own and is_library:
        return ""
    return "nothing searches its folder by default, so it may never be loaded"


def _is_for_one(package: Package, platform: Platform) -> bool:
    """Whether a noarch package says that it is one processor's."""
    says = platform.is_named_in(package.name) or "__archspec" in map(spec_name, package.depends)
    return says and package.platform == "noarch"


def _is_extension(binary: Binary) -> bool:
    with suppress(CorruptBinaryError):
        if binary.kind == "library" and _PYTHONS.search(str(binary.path)):
            return roles.is_python_extension(binary)
    return False


def _stem(scene: Scene, binary: Binary) -> str:
    """What the builds of one file for several platforms have in common."""
    return ANY_NAME.sub("", scene.subject(binary))
