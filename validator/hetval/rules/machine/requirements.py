"""What a package's metadata asks of a machine. Its installer refuses it where that is not met."""

from collections.abc import Callable, Iterator

from hetval.analysis.loading.running import Running
from hetval.analysis.loading.specs import dotted, lower_bound, spec_name
from hetval.knowledge import cuda_drivers, manylinux, x86
from hetval.model.machine import Machine
from hetval.model.rule import Fault, Result, Rule
from hetval.model.target import Package
from hetval.rules.machine import cpu, driver_floor, floors
from hetval.rules.package.cpu_baseline import CPU_BASELINE
from hetval.rules.package.version_floor import VERSION_FLOOR

_Check = Callable[[Running, Machine], Iterator[Result]]
_FIX = "Use a build that asks for less. If its code doesn't need that much, lower the requirement."


def check(running: Running, machine: Machine) -> Iterator[Fault]:
    """Only where its binaries don't fail for the same cause."""
    if not (package := running.scene.target.package):
        return
    for rule, of_binaries, why in _unmet(running, package, machine):
        faults = (x for x in of_binaries(running, machine) if isinstance(x, Fault))
        if not any(x.finding.severity == "error" and not x.excused for x in faults):
            finding = rule.finding(package.name, f"it can't be installed there: {why}", fix=_FIX)
            yield Fault(finding, finding.message)


def _unmet(
    running: Running, package: Package, machine: Machine
) -> Iterator[tuple[Rule, _Check, str]]:
    if machine.glibc:
        has = f"but the machine has glibc {dotted(machine.glibc)}"
        if spec := _above(package, "__glibc", machine.glibc):
            yield VERSION_FLOOR, floors.check, f"it requires `{spec}`, {has}"
        platforms = [x for tag in package.tags for x in tag.rpartition("-")[2].split(".")]
        oldest = min(platforms, key=manylinux.glibc_of, default="")
        if manylinux.glibc_of(oldest) > machine.glibc:
            yield VERSION_FLOOR, floors.check, f"its tag is {oldest}, {has}"
    offered = cuda_drivers.offered_by(machine)
    is_known = not cuda_drivers.is_beyond_table(machine)
    if offered and is_known and (spec := _above(package, "__cuda", offered)):
        why = f"it requires `{spec}`, but the machine's driver is for CUDA {dotted(offered)}"
        yield driver_floor.DRIVER_FLOOR, driver_floor.check, why
    declared = running.scene.target.packager.declared_cpu(package)
    if declared and (sets := declared[1] & cpu.lacking(machine) & x86.LEVELS[4] - x86.EVERYWHERE):
        why = f"it requires `{declared[0]}`, but the processor lacks {', '.join(sorted(sets))}"
        yield CPU_BASELINE, cpu.check, why


def _above(package: Package, name: str, has: tuple[int, ...]) -> str:
    specs = (spec for spec in (*package.depends, *package.constrains) if spec_name(spec) == name)
    return next((spec for spec in specs if lower_bound(spec)[:2] > has[:2]), "")
