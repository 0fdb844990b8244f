"""Install a wheel, with nothing but what it declares, for a short while."""

import os
import re
import sys
import tempfile
import venv
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename

from hetval.cache import cache_dir
from hetval.ecosystems import indexes
from hetval.ecosystems.wheel import folders
from hetval.ecosystems.wheel.archive import Wheel, outline, read_wheel
from hetval.ecosystems.wheel.packager import WheelPackager
from hetval.ecosystems.wheel.records import as_packages, clobbers, read_record
from hetval.ecosystems.wheel.systems import OWN_PYTHON, System, is_readable, system_for
from hetval.ecosystems.wheel.uv import Pin, Uv
from hetval.errors import InputError, UnavailableError, UnsolvableError
from hetval.files import digest, paths_in
from hetval.groups import group
from hetval.model.packager import LOOSE
from hetval.model.target import Target
from hetval.progress import say

_UNREAD = "only wheels for Linux with glibc and for macOS are read"


class Order(NamedTuple):
    """One wheel that is chosen, and how to install it."""

    uv: Uv
    name: str
    extras: frozenset[str]
    source: str  # what follows its name in a requirement
    tags: frozenset[Tag]
    wheel: Wheel | None  # if it is a file here

    @property
    def requirement(self) -> str:
        """As uv is asked for it."""
        extras = f"[{','.join(sorted(self.extras))}]" if self.extras else ""
        return f"{self.name}{extras}{self.source}"

    def solve(self, *more: str, oldest: bool = False) -> list[Pin]:
        """It and its dependencies, with `more` requirements."""
        light = self._replace(source=f" @ {outline(self.wheel).as_uri()}") if self.wheel else self
        return self.uv.solve([light.requirement, *more], oldest=oldest)


@contextmanager
def wheel_target(
    text: str, others: Sequence[str], platform: str | None, alone_if_need_be: bool
) -> Iterator[Target]:
    """The wheel that a file or requirement stands for, in an environment of its own.

    The `others` that are named with it outrank the indexes.
    """
    file, extras = folders.file_and_extras(text)
    wheel = None if folders.is_requirement(text) else read_wheel(Path(file))
    if wheel and not is_readable(wheel.tags):
        if not others[1:]:
            raise UnavailableError(_UNREAD)
        yield Target(text, LOOSE, Path(text), (), unread=_UNREAD)
        return
    beside = _wheels_among([other for other in others if other != text])
    order = order_for(wheel or text, beside, platform)
    order = order._replace(extras=order.extras.union(map(canonicalize_name, extras)))
    with _prefix(order.name) as root:
        _install_alone(order, root)
        try:
            order, unsolved = _add_dependencies(order, beside, root), ""
        except (UnavailableError, UnsolvableError) as error:
            unsolved = f"the dependencies of {order.name} can't be installed from wheels: {error}"
            if not alone_if_need_be:
                raise UnavailableError(unsolved) from error
        yield replace(_target(order, root, text, beside), unsolved=unsolved)


@contextmanager
def unpacked_target(text: str, others: Sequence[str], platform: str | None) -> Iterator[Target]:
    """A wheel's own files, or those of a folder's wheels, for the system of the `others`."""
    beside = _wheels_among([other for other in others if other != text])
    if os.path.isdir(text):
        chosen: Sequence[Wheel | str] = _one_of_each(Path(text), beside, platform)
    else:
        chosen = [
            text
            if folders.is_requirement(text)
            else read_wheel(Path(folders.file_and_extras(text)[0]))
        ]
    orders = [order_for(one, beside, platform, alone=True) for one in chosen]
    with _prefix(orders[0].name) as root:
        for order in orders:
            _install_alone(order, root)
        target = _target(orders[0], root, text)
        if orders[1:]:
            files = paths_in(root, (name for one in target.packages for name in one.files))
            target = replace(target, files=files, package=None)
        yield target


@contextmanager
def installed(order: Order, more: Sequence[str] = (), alone: bool = False) -> Iterator[Target]:
    """An order again: by itself, or with its dependencies and `more` requirements."""
    with _prefix(order.name) as root:
        _install_alone(order, root)
        if not alone:
            order.uv.install([order.requirement, *more], root)
        yield _target(order, root, order.name)


def order_for(
    wanted: Wheel | str, beside: Sequence[Wheel], platform: str | None, alone: bool = False
) -> Order:
    """Choose the system, and for a requirement the wheel."""
    if isinstance(wanted, Wheel):
        if not is_readable(wanted.tags):
            raise InputError(f"{wanted.path.name}: {_UNREAD}")
        return _of_file(wanted, frozenset(), Uv(_system_of(wanted, platform)))
    requirement = parse_requirement(wanted)
    return resolved(requirement, Uv(system_like(beside, platform)), alone)


def resolved(requirement: Requirement, uv: Uv, alone: bool) -> Order:
    """The wheel that an installer would take."""
    name, extras = (
        canonicalize_name(requirement.name),
        frozenset(map(canonicalize_name, requirement.extras)),
    )
    if not uv.system.is_known_to_uv:
        raise UnavailableError(f"uv can't resolve for {uv.system.machine} here: name a wheel file")
    pins: list[Pin] = []
    with suppress(UnsolvableError):  # then it is reported as one whose dependencies are not there
        pins = [] if alone else uv.solve([str(requirement)])
    try:
        pins = pins or uv.solve([str(requirement)], alone=True)
    except UnsolvableError as error:
        raise InputError(f"there is no wheel of {requirement} for {uv.system}: {error}") from error
    if not (pin := next((pin for pin in pins if pin.name == name), None)):
        raise InputError(f"the marker of {requirement} leaves it out")
    if pin.local:
        return _of_file(read_wheel(pin.local), extras, uv)
    source = f" @ {requirement.url}" if requirement.url else f"=={pin.version}"
    return Order(uv, name, extras, source, parse_wheel_filename(pin.file)[3], None)


def parse_requirement(text: str) -> Requirement:
    """That of `pypi:REQUIREMENT`."""
    try:
        return Requirement(text.strip()[len(folders.SCHEME) :].strip())
    except InvalidRequirement as error:
        why = str(error).partition("\n")[0]
        raise InputError(
            f"{text!r} is no requirement such as pypi:NAME[EXTRA]==1.0: {why}"
        ) from error


def system_like(beside: Sequence[Wheel], platform: str | None) -> System:
    """That of the wheel files that are named with a requirement, if they agree."""
    version = indexes.given().python_version
    readable = (wheel for wheel in beside if is_readable(wheel.tags))
    systems = {system_for(wheel.tags, wheel.python, platform, version) for wheel in readable}
    return systems.pop() if len(systems) == 1 else system_for((), SpecifierSet(), platform, version)


def _system_of(wheel: Wheel, platform: str | None) -> System:
    version = indexes.given().python_version
    system = system_for(wheel.tags, wheel.python, platform, version)
    own = system_for(wheel.tags, wheel.python, None, None)
    if wheel.tags.isdisjoint(system.tags()) and not wheel.tags.isdisjoint(own.tags()):
        asked = " on ".join(filter(None, [version and f"Python {version}", platform]))
        raise InputError(f"{wheel.path.name} is not for {asked}")
    return system


def _of_file(wheel: Wheel, extras: frozenset[str], uv: Uv) -> Order:
    """uv takes no file for another processor or a free-threaded Python, but under another name."""
    path = wheel.path
    is_refused = not uv.system.is_known_to_uv or wheel.tags.isdisjoint(uv.system.tags())
    if is_refused or uv.system.release > 40 or not re.fullmatch(r"[^#?]*\.whl", str(path)):
        name = f"{wheel.name.replace('-', '_')}-{wheel.version}-py3-none-any.whl"
        path = cache_dir("wheels", "links", digest(wheel.path)) / name
        with suppress(FileExistsError):
            path.symlink_to(wheel.path)
    return Order(
        uv, wheel.name, extras, f" @ {path.as_uri()}", wheel.tags, wheel._replace(path=path)
    )


def _wheels_among(names: Sequence[str]) -> list[Wheel]:
    """A bad one is refused in its own turn."""
    paths = [
        p for n in names for p in (folders.wheels_in(Path(n)) if os.path.isdir(n) else [Path(n)])
    ]
    found = []
    for path in paths:
        with suppress(InputError):
            found += [read_wheel(path)] if folders.is_wheel(path) and path.is_file() else []
    return found


def _fitting(wheels: Sequence[Wheel], system: System) -> dict[str, list[Wheel]]:
    """By name, those that install there: the newest first, and of one version the best."""
    ranks = {tag: rank for rank, tag in enumerate(system.tags())}
    usable = [wheel for wheel in wheels if not wheel.tags.isdisjoint(ranks)]
    usable.sort(key=lambda wheel: min(ranks.get(tag, len(ranks)) for tag in wheel.tags))
    return group(sorted(usable, key=lambda w: w.version, reverse=True), lambda wheel: wheel.name)


def _one_of_each(folder: Path, beside: Sequence[Wheel], platform: str | None) -> list[Wheel]:
    """A release has one wheel of each project for one system."""
    wheels = list(map(read_wheel, folders.wheels_in(folder)))
    system = system_like(beside or wheels, platform)
    if not (fitting := _fitting(wheels, system) or _fitting(wheels, system_like(wheels, platform))):
        raise InputError(
            f"{folder} has wheels for several systems: give --python-version and --platform"
        )
    for name, same in fitting.items():
        if same[0].version != same[-1].version:
            raise InputError(f"{folder} has several versions of {name}: name one wheel")
    return [same[0] for same in fitting.values()]


@contextmanager
def _prefix(name: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix=f"{name}-", dir=cache_dir("work")) as folder:
        yield Path(folder).resolve()


def _install_alone(order: Order, root: Path) -> None:
    if not (wheel := order.wheel):
        order.uv.install([order.requirement], root, alone=True)
        return
    try:
        order.uv.unpack(wheel.path, root, wheel.largest)
    except (UnavailableError, UnsolvableError) as error:
        if "No space left" in str(error):
            raise UnavailableError(str(error)) from error
        detail = str(error).rpartition("hint: ")[2]
        is_damaged = re.search("zip|extract|exited with|too large", str(error))
        why = "is damaged, or a file in it is larger than it declares"
        raise InputError(
            f"{wheel.path.name} {why if is_damaged else 'is refused'}: {detail}"
        ) from error


def _add_dependencies(order: Order, beside: Sequence[Wheel], root: Path) -> Order:
    """One that requires nothing needs no index, so this works offline."""
    (record,) = map(read_record, folders.records_in(folders.sites_in(root)))
    if unknown := sorted(order.extras.difference(record.extras)):
        has = ", ".join(record.extras) or "none"
        raise InputError(f"{order.name} has no extra {unknown[0]!r}; it has {has}")
    system = order.uv.system
    if not as_packages([record], root, system, _asked(order))[0].depends:
        return order
    if not system.is_known_to_uv:
        raise UnavailableError(f"uv can't resolve for {system.machine} here")
    siblings = (same[0] for name, same in _fitting(beside, system).items() if name != order.name)
    preferred = [f"{wheel.name} @ {wheel.path.as_uri()}" for wheel in siblings]
    pins: list[Pin] = []
    with suppress(UnsolvableError):  # they hide the indexes' other versions
        if preferred:
            among = order._replace(uv=Uv(system, preferred))
            pins, order = among.solve(), among
    pins = pins or order.solve()
    for pin in pins:
        if pin.local and pin.name != order.name:
            read_wheel(pin.local)
    say(f"Installing {order.name} and {len(pins) - 1} dependencies")
    order.uv.install([order.requirement], root)
    return order


def _asked(order: Order) -> list[tuple[str, str]]:
    return [(order.name, extra) for extra in order.extras]


def _target(order: Order, root: Path, label: str, beside: Sequence[Wheel] = ()) -> Target:
    system = order.uv.system
    site = _site_for(system, root)
    tags = tuple(sorted(map(str, order.tags)))
    records = [read_record(folder) for folder in folders.records_in([site])]
    records = [r._replace(tags=tags if r.name == order.name else ()) for r in records]
    packages = as_packages(records, root, system, _asked(order))
    own = next(package for package in packages if package.name == order.name)
    is_here = not system.kind and system.python == OWN_PYTHON
    if is_here:  # for --confirm
        venv.create(root, symlinks=True)
    is_stable = any(tag.abi.startswith("abi3") for tag in order.tags)
    is_for_this = is_here and not is_stable and not order.tags.isdisjoint(system.tags())
    python = Path(sys.executable).resolve() if is_for_this else None

    def environment() -> Iterator[str]:
        yield from [str(python)] if python else ()
        yield from (f"{root}/{name}" for package in packages for name in package.files)

    return Target(
        label,
        WheelPackager(order, beside),
        root,
        paths_in(root, own.files),
        tuple(packages),
        own,
        environment=environment,
        clobbers=tuple(clobbers(records, packages)),
        python=python,
        site=site,
    )


def _site_for(system: System, root: Path) -> Path:
    """uv names the folder after the Python that runs it. An RPATH may spell out the wheel's."""
    (site,) = folders.sites_in(root)
    wanted = site.parent.with_name(f"python{system.version}")
    return site.parent.rename(wanted) / site.name
