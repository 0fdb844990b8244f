"""`version-floor`, of the machine's glibc and the compilers' runtimes that it supplies."""

from collections.abc import Iterator
from typing import NamedTuple

from hetval.analysis.loading.running import Running
from hetval.analysis.loading.specs import dotted
from hetval.groups import group
from hetval.knowledge import system
from hetval.knowledge.symbol_versions import floor_of, split_version
from hetval.model.binary import Binary
from hetval.model.machine import Machine, Release
from hetval.model.rule import Fault
from hetval.rules.package.version_floor import VERSION_FLOOR, symbols_of, using

_GLIBC = "glibc"


class _Excess(NamedTuple):
    library: str
    has: str
    release: Release
    version: str
    binary: Binary


def check(running: Running, machine: Machine) -> Iterator[Fault]:
    """One finding for each binary and library, on the newest version that it needs."""
    for root, binaries in running.blamed.items():
        excess = (item for binary in binaries for item in _excess(running, binary, machine))
        for same in group(excess, lambda item: item.library).values():
            yield _too_old(running, root, same)


def _excess(running: Running, binary: Binary, machine: Machine) -> Iterator[_Excess]:
    for link in running.from_machine(binary):
        newest = {split_version(has)[0]: has for has in machine.libraries.get(link.name) or ()}
        for version in binary.versions_needed.get(link.name, ()):
            if machine.glibc and system.is_glibc(link.name):
                floor = floor_of(link.name, version)
                if floor and floor.release > machine.glibc:
                    has = f"has glibc {dotted(machine.glibc)}"
                    yield _Excess(_GLIBC, has, floor.release, version, binary)
            elif newest:
                family, release = split_version(version)
                if family in newest and release > split_version(newest[family])[1]:
                    has = f"has a {link.name} that goes up to {newest[family]}"
                    yield _Excess(link.name, has, release, version, binary)


def _too_old(running: Running, root: Binary, excess: list[_Excess]) -> Fault:
    worst = max(excess, key=lambda item: item.release)
    evidence: list[str] = []
    names: list[str] = []
    for binary, own in group(excess, lambda item: item.binary).items():
        versions = {item.version for item in own}
        if binary is not root:
            evidence.append(f"{running.named(binary, root)} needs {', '.join(sorted(versions))}")
        evidence += symbols_of(binary, versions)
        names += [symbol.name for symbol in using(binary, versions)]
    fix = "Build it against that glibc or an older one: with a sysroot, or in a container."
    if worst.library != _GLIBC:
        fix = f"Ship a newer {worst.library} on its RPATH, or build with the machine's compiler."
    finding = VERSION_FLOOR.finding(
        running.scene.subject(root),
        f"it needs {worst.version}, but the machine {worst.has}",
        evidence=evidence,
        fix=fix + running.if_dependency(worst.binary, root),
        names=names,
    )
    return running.scene.fault(root, finding)
