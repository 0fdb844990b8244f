"""`wheel-tag`: a wheel's binaries don't keep what its tags promise."""

import re
from collections.abc import Iterator, Sequence

from hetval.analysis.floors import bound_on
from hetval.analysis.loading import roles
from hetval.analysis.loading.specs import dotted
from hetval.groups import distinct
from hetval.knowledge import manylinux, system
from hetval.knowledge.symbol_versions import Release, floor_of
from hetval.model.binary import Binary
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Process, Scene
from hetval.model.target import Package
from hetval.rules.package.version_floor import VERSION_FLOOR, symbols_of, using

WHEEL_TAG = Rule(
    "wheel-tag",
    "package",
    "An extension doesn't keep its wheel's Python or abi3 tag",
    "Installers go by the file's name alone. An abi3 wheel is installed into every Python from its "
    "tag's on, so its binaries may use only the stable ABI of that version, and `import` must find "
    "each extension in all of them. Any other wheel's extensions must be named for its own Python. "
    "A manylinux tag that the binaries don't keep is `version-floor` or `missing-library`, and a "
    "tag for another processor is `wrong-platform`. In an installed environment no tag matters.",
    "Compile with Py_LIMITED_API set to the tag's version, or give the wheel a tag that it keeps.",
)


def check(scene: Scene) -> Iterator[Fault]:
    """Hold the wheel that was asked about against the least of its tags."""
    wheel = scene.target.package
    if not (wheel and wheel.tags):
        return
    pythons, abis, platforms = zip(*(tag.split("-") for tag in wheel.tags), strict=True)
    if tagged := [name for name in platforms if manylinux.glibc_of(name)]:
        yield from _manylinux(scene, wheel, min(tagged, key=manylinux.glibc_of))
    minors = [int(match[1]) for name in pythons if (match := re.fullmatch(r"cp3(\d+)", name))]
    if "any" not in platforms:
        yield from _names(scene, wheel, pythons, abis)
    if minors and "abi3" in abis:
        yield from _stable_abi(
            scene, wheel, max((3, min(minors)), bound_on(["python"], wheel.constrains)[:2])
        )


def _manylinux(scene: Scene, wheel: Package, tag: str) -> Iterator[Fault]:
    promised = manylinux.glibc_of(tag)
    needs = {p.root: beyond for p in scene.processes if (beyond := _beyond(scene, p, promised))}
    if not needs:
        return
    glibc, version = max((glibc, v) for beyond in needs.values() for v, glibc in beyond.items())
    machine = re.sub(r"^manylinux(_\d+_\d+|\d+)_", "", tag)
    kept = "manylinux_{}_{}_{}".format(*manylinux.usual_tag(glibc), machine)
    image = f"manylinux_{promised[0]}_{promised[1]}"
    fix = (
        f"Build it in the {image} image (in pyproject.toml, `manylinux-{machine}-image` under "
        f"`[tool.cibuildwheel]`), or tag it {kept}: `auditwheel repair --plat {kept}`."
    )
    for binary in sorted(needs, key=lambda binary: version not in needs[binary]):
        finding = VERSION_FLOOR.finding(
            scene.subject(binary),
            f"it needs {version}, which systems of its tag, {tag}, don't have",
            evidence=symbols_of(binary, needs[binary]),
            fix=fix,
            severity="error" if glibc > manylinux.OLDEST_IN_USE else "warning",
            names=[symbol.name for symbol in using(binary, needs[binary])],
        )
        yield Fault(finding, (wheel, "manylinux"))


def _beyond(scene: Scene, process: Process, promised: Release) -> dict[str, Release]:
    """The versions that it takes from the system and the tag lacks, with the tag that has each."""
    found = {}
    for link in process.direct:
        is_systems = system.is_glibc(link.name) or manylinux.is_everywhere(link.name)
        if not is_systems or (link.found and scene.owner(link.found)):
            continue
        for version in process.root.versions_needed.get(link.name, ()):
            floor = floor_of(link.name, version) if system.is_glibc(link.name) else None
            found[version] = floor.release if floor else manylinux.first_glibc(version)
    return {version: glibc for version, glibc in found.items() if glibc > promised}


def _names(
    scene: Scene, wheel: Package, pythons: Sequence[str], abis: Sequence[str]
) -> Iterator[Fault]:
    """A wheel may hold one build of a module for each Python."""
    endings: dict[str, dict[str, Binary]] = {}
    for binary in (p.root for p in scene.processes if roles.is_python_extension(p.root)):
        ending = re.search(r"\.cpython-(3\d+t?)", binary.path.name)
        module = scene.subject(binary).rpartition("/")[0] + "/" + binary.path.name.partition(".")[0]
        endings.setdefault(module, {})[f"cp{ending[1]}" if ending else ""] = binary
    is_open_ended = any(abi == "abi3" for abi in abis) or any(p.startswith("py") for p in pythons)
    exact = {
        abi.removesuffix("m") if abi.startswith("cp") else python
        for python, abi in zip(pythons, abis, strict=True)
    }
    for builds in endings.values():
        if "" in builds or (exact <= builds.keys() and not is_open_ended):
            continue
        tags = ".".join(distinct(pythons)) + "-" + ".".join(distinct(abis))
        names = " and ".join(sorted(builds))
        finding = WHEEL_TAG.finding(
            scene.subject(next(iter(builds.values()))),
            f"`import` finds it only in {names}, but the wheel's tag is {tags}",
            fix=f"Tag the wheel {min(builds)}-{min(builds)}, or build the module for its tag"
            + (", with the ending .abi3.so." if is_open_ended else "."),
            severity="warning" if is_open_ended and builds.keys() - {min(builds)} else "error",
        )
        yield Fault(finding, (wheel, names))


def _stable_abi(scene: Scene, wheel: Package, promised: Release) -> Iterator[Fault]:
    import abi3info  # late: it is CPython's list of the stable ABI, and slow to import

    items = [*abi3info.FUNCTIONS.items(), *abi3info.DATAS.items()]
    since = {symbol.name: (item.added.major, item.added.minor) for symbol, item in items}
    for process in scene.processes:
        binary = process.root
        if re.search(r"\.cpython-3\d", binary.path.name):
            continue
        others = [b for b in process.loaded if scene.owner(b)]
        names = [s.name for s in binary.imports if not s.weak and system.is_python_api(s.name)]
        names = [name for name in names if not any(name in b.export_names for b in others)]
        outside = [name for name in names if name not in since]
        later = [name for name in names if since.get(name, ()) > promised]
        subject, macro = scene.subject(binary), f"Py_LIMITED_API=0x03{promised[1]:02X}0000"
        if outside:
            message = "it uses names that are not in Python's stable ABI, but its wheel is abi3"
            fix = f"Compile with -D{macro} and do without them, or build one wheel for each Python."
            finding = WHEEL_TAG.finding(subject, message, evidence=outside, fix=fix, names=outside)
            yield Fault(finding, (wheel, "unstable"))
        if later:
            needed = max(since[name] for name in later)
            finding = WHEEL_TAG.finding(
                subject,
                f"it needs the stable ABI of Python {dotted(needed)}, but its wheel is abi3 "
                f"from {dotted(promised)} on",
                evidence=[f"{name} is stable since {dotted(since[name])}" for name in later],
                fix=f"Compile with -D{macro} and do without them, or tag the wheel "
                f'cp3{needed[1]}-abi3, with `requires-python = ">={dotted(needed)}"` in '
                "pyproject.toml.",
                names=later,
            )
            yield Fault(finding, (wheel, needed))
