"""Put a finding's fix in a wheel's terms: a line for pyproject.toml, or a `pip install`."""

import os
import re
import shlex
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion

from hetval.analysis.loading.roles import is_python_extension
from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems import indexes
from hetval.ecosystems.wheel import folders
from hetval.ecosystems.wheel.archive import Wheel, read_wheel
from hetval.ecosystems.wheel.packager import WheelPackager
from hetval.errors import InputError
from hetval.groups import distinct
from hetval.knowledge.providers import library_stem
from hetval.knowledge.system import cuda_major, is_python_api
from hetval.knowledge.wheels import wheel_of
from hetval.model.binary import Binary
from hetval.model.report import Finding
from hetval.model.scene import Link, Process, Scene
from hetval.model.target import Package
from hetval.rules.package.file_clobber import repair

_SKEWS = ("undefined-symbol", "string-abi", "version-floor")
_MIXES = ("cuda-mix", "mpi-mix", "openmp-mix")
_RETAG = "Tag the wheel for its binaries' platform, or build them for that of its tag."
_NO_LIBPYTHON = "Don't link libpython, which many Pythons lack. In CMake, use Python::Module."
_OTHER_PYTHON = (
    "This Python lacks those names: build it with the headers of the one that it is for."
)
_AGREE = "In pyproject.toml, require builds of those two that agree."
_REBUILD = "--force-reinstall --no-deps --no-build-isolation --no-binary :all:"


def advised(packager: WheelPackager, scene: Scene, finding: Finding) -> Finding:
    """The finding, with the wheels to blame or to install where those can be told."""
    if finding.rule == "wrong-platform":
        return replace(finding, fix=_RETAG)
    process = scene.by_subject.get(finding.subject)
    if not process or not (owner := scene.owner(process.root)):
        is_wheels = finding.rule in _MIXES and packager.order
        return replace(finding, fix=_AGREE) if is_wheels else finding
    case, names = _Case(packager, scene, process, owner), {part.name for part in finding.parts}
    if any(name.startswith("libpython3") for name in names):
        return replace(finding, fix=_NO_LIBPYTHON)
    if finding.rule == "undefined-symbol" and names and all(map(is_python_api, names)):
        return replace(finding, fix=_OTHER_PYTHON)
    if finding.rule == "undeclared-dependency" and "from outside" in finding.message:
        return replace(finding, fix=_to_declare(min(names), wheel_of(min(names)), owner))
    if link := next((link for link in process.missing if link.name in names), None):
        return finding if link.path else replace(finding, fix=case.find(link, finding.fix))
    if finding.rule == "undefined-symbol" and (shadow := case.shadowed(finding)):
        return shadow
    if finding.rule in _SKEWS and (other := case.skewed(finding, names)):
        return case.rebuilt(finding, other)
    return replace(finding, fix=case.unmixed(finding)) if finding.rule in _MIXES else finding


class _Case:
    def __init__(self, packager: WheelPackager, scene: Scene, process: Process, owner: Package):
        self._packager, self._scene, self._process, self._owner = packager, scene, process, owner
        self._installed = {package.name: package for package in scene.target.packages}
        self._is_for_packager = bool(packager.order)

    def find(self, link: Link, usual: str) -> str:
        """How a library that is not found gets there."""
        name, user = link.name.rpartition("/")[2], self._scene.owner(link.needer) or self._owner
        for clobber in self._scene.target.clobbers:
            if clobber.is_gone and clobber.path.name == name:
                wheel = clobber.writers[0]
                again = _pip("--force-reinstall --no-deps", f"{wheel.name}=={wheel.version}")
                return f"{wheel.name} installed it, and it was removed: run {again}."
        if holder := self._holder(f"/{name}"):
            return usual if holder is self._owner else f"{usual} {self._load_first(holder)}"
        wheel_name = self._wheel_with(link, user)
        rival = self._holder(f"/lib{library_stem(name)}.so.")
        if rival and rival is not user and wheel_name in ("", rival.name):
            return f"{rival.name} {rival.version} has another. {self._other_release(user, rival)}"
        if self._is_for_packager:
            return _to_declare(name, wheel_name, user)
        absent = [spec for spec in user.depends if spec_name(spec) not in self._installed]
        same = [spec for spec in absent if spec_name(spec) == wheel_name]
        if wanted := same or ([wheel_name] if wheel_name else absent):
            return f"Run {_pip('', *wanted)}."
        return f"Install the wheel, or the system's package, that has {name}."

    def shadowed(self, finding: Finding) -> Finding | None:
        """Another wheel has loaded its library of the same name as this wheel's own."""
        scene = self._scene
        own = {binary.soname for binary in scene.binaries if scene.owner(binary) is self._owner}
        for link in self._process.direct:
            other = scene.owner(link.found) if link.found and link.name in own else None
            if other and other is not self._owner:
                message = f"it gets {other.name}'s {link.name}, which is loaded first, not its own"
                fix = "Give the bundled library a name of its own, as `auditwheel repair` does."
                return replace(finding, message=message, fix=fix)
        return None

    def skewed(self, finding: Finding, names: Collection[str]) -> Package | None:
        """The other wheel whose library it loads, and that should have had the names."""
        owners = ((binary, self._scene.owner(binary)) for binary in self._process.loaded)
        linked = {binary: owner for binary, owner in owners if owner and owner is not self._owner}
        if "because it is not linked" in finding.message or not linked:
            return None
        said = finding.message.rpartition("which it loads, ")[2]
        versioned = {s.library for s in self._process.root.imports if s.name in names}
        named = [binary for binary in linked if binary.name in versioned or binary.name in said]
        if named or finding.rule != "undefined-symbol":
            return linked[named[0]] if named else None
        likely = [binary for binary in linked if _has_kin(binary, min(names, default=""))]
        direct = {linked[link.found] for link in self._process.direct if link.found in linked}
        return linked[likely[0]] if likely else direct.pop() if len(direct) == 1 else None

    def rebuilt(self, finding: Finding, other: Package) -> Finding:
        """Say which wheel it was not built for."""
        loaded = {binary.path for binary in self._process.loaded}
        for clobber in self._scene.target.clobbers if not self._is_for_packager else ():
            if clobber.path in loaded and other in clobber.writers:
                message = f"{finding.message}; {clobber.path.name} was overwritten"
                return replace(finding, message=message, fix=repair(self._scene, clobber))
        message = f"{finding.message}; it was built for another {other.name} than {other.version}"
        fix = self._other_release(self._owner, other)
        if finding.rule == "string-abi":
            fix = f"{finding.fix.partition(', or rebuild')[0]}, as {other.name} is. {fix}"
        return replace(finding, message=message, fix=fix)

    def unmixed(self, finding: Finding) -> str:
        """The wheels that disagree are those whose files the evidence names."""
        files = [line.rpartition(" needs ")[0] for line in finding.evidence if " needs " in line]
        homes = [home for home in (self._scene.target.site, self._scene.target.root) if home]
        owners = (self._scene.owner(home / file) for file in files for home in homes)
        others = distinct(owner.name for owner in owners if owner and owner is not self._owner)
        if not others:
            return finding.fix
        if self._is_for_packager:
            return f'{finding.fix} In pyproject.toml, require the matching build of "{others[0]}".'
        return (
            f"Use builds of {self._owner.name} and {others[0]} that agree: run `pip uninstall "
            f"{shlex.quote(others[0])}`, then `pip install` its build for the same one."
        )

    def _other_release(self, user: Package, other: Package) -> str:
        if self._is_for_packager:
            return (
                "In pyproject.toml, require the release that it was built against, as "
                f'"{other.name}==VERSION", or build it against {other.name} {other.version}.'
            )
        specs = [spec for spec in user.depends if spec_name(spec) == other.name]
        if unmet := [spec for spec in specs if not _admits(spec, other.version)]:
            return f"{user.name} doesn't admit that release: run {_pip('', *unmet)}."
        upgrade, rebuild = _pip("--upgrade", user.name, other.name), _pip(_REBUILD, user.name)
        return f"Get releases that belong together, with {upgrade}, or build it, with {rebuild}."

    def _load_first(self, holder: Package) -> str:
        others = (p.root for p in (*self._scene.processes, *self._scene.neighbours()))
        can_load = any(self._scene.owner(b) is holder and is_python_extension(b) for b in others)
        how = f"import {holder.name}" if can_load else "open it with ctypes"
        first = f"Or {how} before this file is loaded."
        if holder.name in map(spec_name, self._owner.depends):
            return first
        return f'{first} In pyproject.toml, add "{holder.name}" to `dependencies`.'

    def _holder(self, part: str) -> Package | None:
        packages = self._installed.values()
        return next((one for one in packages if any(part in name for name in one.files)), None)

    def _wheel_with(self, link: Link, user: Package) -> str:
        """A wheel file at hand, a well-known one, or the package that the RPATH leads to."""
        name = link.name.rpartition("/")[2]
        for wheel in (*self._packager.beside, *_linked_wheels()):
            if wheel.name != user.name and name in map(os.path.basename, wheel.files):
                return wheel.name
        if known := wheel_of(name, self._cuda()):
            return known
        site = f"{user.site}/"
        paths = (path for path in map(os.path.normpath, link.tried) if path.startswith(site))
        tops = (path.removeprefix(site).partition("/")[0] for path in paths)
        absent = (top for top in tops if top.isidentifier() and not os.path.exists(site + top))
        return canonicalize_name(next(absent, ""))

    def _cuda(self) -> str:
        majors = [cuda_major(link.name) for link in self._process.links]
        majors += re.findall(r"-cu(?:da)?(1\d)", " ".join([self._owner.name, *self._installed]))
        return next(filter(None, majors), "")


def _to_declare(library: str, wheel: str, user: Package) -> str:
    if not wheel:
        return (
            f"Bundle {library} with `auditwheel repair`, or add a wheel that has it to "
            "`dependencies` in pyproject.toml."
        )
    fix = f'In pyproject.toml, add "{wheel}" to `dependencies`.'
    for extra, texts in user.extras.items():
        if any(canonicalize_name(Requirement(text).name) == wheel for text in texts):
            return f"{fix} Now only the extra `{extra}` brings it."
    return fix


def _linked_wheels() -> Iterator[Wheel]:
    for folder in filter(os.path.isdir, indexes.given().find_links):
        for path in filter(folders.is_wheel, sorted(Path(folder).iterdir())):
            with suppress(InputError, OSError):
                yield read_wheel(path)


def _has_kin(library: Binary, name: str) -> bool:
    """Whether it exports names of the same C++ namespace, or with the same first word."""
    if scope := re.match(r"_Z[A-Z]*(\d{1,3})", name):
        start = name[scope.start(1) : scope.end() + int(scope[1])]
        kin = re.compile(rf"_Z[A-Z]*{re.escape(start)}")
    else:
        kin = re.compile(re.escape("".join(re.findall(r"^_*[A-Z]*[a-z]*", name)) or name))
    return any(map(kin.match, library.export_names))


def _admits(spec: str, version: str) -> bool:
    with suppress(InvalidVersion):
        return Requirement(spec).specifier.contains(version, prereleases=True)
    return True


def _pip(flags: str, *specs: str) -> str:
    words = ["pip install", flags, *(shlex.quote(spec.replace(" ", "")) for spec in specs)]
    return f"`{' '.join(filter(None, words))}`"
