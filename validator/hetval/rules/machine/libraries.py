"""`missing-library`, of what a target leaves to a machine that lacks it: the driver, an MPI."""

from collections.abc import Iterator
from dataclasses import replace

from hetval.analysis.loading.running import Running
from hetval.knowledge import mpi, system
from hetval.model.machine import Machine
from hetval.model.rule import Fault
from hetval.model.scene import Link, Process
from hetval.rules.package import missing_library
from hetval.rules.package.missing_library import MISSING_LIBRARY


def check(running: Running, machine: Machine) -> Iterator[Fault]:
    """Take those libraries away and ask the rule again, so that all of its excuses apply."""
    scene, absent = running.scene, _absent(running, machine)
    if not absent:
        return

    def there(process: Process) -> Process:
        links = (Link(x.needer, x.name, None) if x in absent else x for x in process.links)
        return replace(process, links=tuple(links))

    names = {link.name for link in absent}
    for fault in missing_library.check(
        replace(scene, processes=tuple(map(there, scene.processes)))
    ):
        if (name := fault.finding.parts[0].name) in names:
            through = [line for line in fault.finding.evidence if line.startswith("needed by ")]
            family = mpi.family_of_library(name) if name not in machine.libraries else None
            what = mpi.TITLES[family] if family else name
            others = [title for x, title in mpi.NAMES.items() if x in (machine.mpi or ())]
            has = f"only {' and '.join(others)}" if family and others else "none"
            finding = replace(
                fault.finding,
                rule=MISSING_LIBRARY.name,
                message=f"it takes {what} from the machine, which has {has}",
                evidence=(
                    f"{name} is not found there",
                    *through,
                    *(fault.excused.evidence if fault.excused else ()),
                ),
                fix=_fix(name, machine),
            )
            yield Fault(finding, (finding.message, finding.fix), fault.excused)


def _absent(running: Running, machine: Machine) -> set[Link]:
    binaries = (binary for same in running.blamed.values() for binary in same)
    return {
        x
        for binary in binaries
        for x in running.from_machine(binary)
        if system.is_on(machine, x.name) is False
    }


def _fix(name: str, machine: Machine) -> str:
    if system.is_driver(name):
        return "Run it on a machine with NVIDIA's driver, or open that library with dlopen."
    if not (family := mpi.family_of_library(name)):
        return f"Install {name} there, or ship it on the RPATH."
    others = set(machine.mpi or ()) - {family}
    offered = " or ".join(title for other, title in mpi.NAMES.items() if other in others)
    return (
        f"If a module has {mpi.TITLES[family]} there, load it before `hetval machine`. Otherwise "
        f"use a build {f'for {offered}, or one ' if offered else ''}that brings its own MPI."
    )
