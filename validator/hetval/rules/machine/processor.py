"""`wrong-platform`, of a machine that has another processor than the target was built for."""

from collections.abc import Iterator

from hetval.analysis.loading.running import Running
from hetval.knowledge.platforms import NAMES, Platform
from hetval.model.binary import Binary
from hetval.model.machine import Machine
from hetval.model.rule import Fault
from hetval.model.scene import Scene
from hetval.rules.package.wrong_platform import WRONG_PLATFORM

_ALSO_RUNS = {"x86_64": "i386"}


def check(running: Running, machine: Machine) -> Iterator[Fault]:
    """One finding for each platform, whatever packages the files are in."""
    for binary in running.scene.binaries:
        if built_for := _other_platform(binary, machine):
            has = f"has {machine.processor}" if binary.format != "macho" else "runs Linux"
            finding = WRONG_PLATFORM.finding(
                running.scene.subject(binary),
                f"it is built for {built_for}, but the machine {has}",
                fix="Build it on that machine or with a cross compiler, or install the package "
                "for its platform.",
            )
            yield Fault(finding, finding.message)


def fits(scene: Scene, machine: Machine) -> bool:
    """Whether any of the target's code is for this machine, if it has any."""
    code = [binary for binary in scene.binaries if binary.machine in NAMES]
    return not code or not all(_other_platform(binary, machine) for binary in code)


def _other_platform(binary: Binary, machine: Machine) -> Platform | None:
    """Only glibc shows that a machine runs Linux. A Mac may run either processor's code."""
    if binary.format == "macho":
        return Platform("macho", binary.machine) if machine.glibc else None
    if not machine.processor or binary.machine not in NAMES or binary.machine == "arm64":
        return None
    if binary.machine in (machine.processor, _ALSO_RUNS.get(machine.processor)):
        return None
    return Platform(binary.format, binary.machine)
