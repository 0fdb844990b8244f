"""`page-size`: segments are aligned for smaller pages than the machine's."""

from collections.abc import Iterator

from hetval.analysis.loading.running import Running
from hetval.model.binary import Binary
from hetval.model.machine import Machine
from hetval.model.report import Severity
from hetval.model.rule import Fault, Rule

PAGE_SIZE = Rule(
    "page-size",
    "package",
    "Its segments are aligned for smaller pages than the machine's",
    "On aarch64 and POWER, the kernel may be built for pages of 16 or 64 KiB. A file that was "
    "linked for 4 KiB fails there with `ELF load command address/offset not page-aligned`, or "
    "crashes as it starts. A library whose segments would fit, but which states a smaller "
    "alignment, is refused only by glibc before 2.35. x86 has one page size, and is not judged.",
    "Link with -Wl,-z,max-page-size=65536. If patchelf rewrites the file, give it "
    "--page-size 65536.",
)
_IGNORES_ALIGNMENT = (2, 35)  # elf/dl-load.c


def check(running: Running, machine: Machine) -> Iterator[Fault]:
    """Hold each segment that is loaded against the machine's pages."""
    if not (page := machine.page_size):
        return
    for root, binaries in running.blamed.items():
        misfits = {b: severity for b in binaries if (severity := _misfit(b, page, machine))}
        if misfits:
            sizes = {binary: min(binary.contents.page_sizes()) >> 10 for binary in misfits}
            finding = PAGE_SIZE.finding(
                running.scene.subject(root),
                f"it needs pages of at most {min(sizes.values())} KiB, but the machine's have "
                f"{page >> 10} KiB",
                evidence=[f"{running.named(b, root)} is aligned to {sizes[b]} KiB" for b in sizes],
                fix=PAGE_SIZE.remedy + running.if_dependency(next(iter(misfits)), root),
                severity="error" if "error" in misfits.values() else "warning",
            )
            yield running.scene.fault(root, finding)


def _misfit(binary: Binary, page: int, machine: Machine) -> Severity | None:
    if binary.kind not in ("executable", "library") or binary.machine in ("x86_64", "i386"):
        return None
    stated, fitting = binary.contents.page_sizes()
    if fitting < page:
        return "error"
    if stated >= page or binary.kind == "executable":  # which the kernel maps
        return None
    if not machine.glibc:
        return "warning"
    return "error" if machine.glibc < _IGNORES_ALIGNMENT else None
