"""Judge a target by every package rule."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from hetval.analysis.excuses import dormant
from hetval.binary.gpu.fatbin import gpu_code
from hetval.binary.gpu.read import kernels
from hetval.facts.scene import gather
from hetval.findings.labels import labelled
from hetval.findings.ledger import as_faults, settle
from hetval.findings.site import with_site
from hetval.memory import collecting_after
from hetval.model.machine import Machine
from hetval.model.report import Examined, Report, Unchecked
from hetval.model.rule import Result
from hetval.model.scene import Link, Scene
from hetval.model.target import Target
from hetval.policy import Policy
from hetval.progress import activity
from hetval.rules.package import check_scene

_SUPPLIED = "(the user's system)"


def check_target(
    target: Target,
    policy: Policy | None = None,
    *,
    may_be_empty: bool = False,
    confirm: bool = False,
    promised: Sequence[Machine] = (),
) -> Report:
    """The findings for a target. The caller applies the policy's waivers.

    A target without binaries is `incomplete`, unless it `may_be_empty`, as a package of headers.
    With `confirm`, its libraries are loaded and its extensions imported. It is held against its
    own machines and those `promised`.
    """
    target = replace(target, machines=(*target.machines, *promised))
    with collecting_after(0), activity(f"checking {target.label}"):
        scene, held = _held(gather(target, policy.exports if policy else {}), promised)
        results = [*with_site(scene, check_scene(scene)), *scene.excused]
        if aside := scene.aside:
            results += dormant.lower(aside, as_faults([*check_scene(aside), *aside.excused]))
        report = settle(_confirmed(scene, results) if confirm else results)
    if not (scene.binaries or scene.dormant or scene.damaged or scene.aside):
        why = "it holds no ELF or Mach-O binary and no static archive"
        report += Report.of([Unchecked(target.label, "everything", why, not may_be_empty)])
    if target.package and target.package.spec:
        report = labelled(report, target.package.spec, first=True)
    examined = _examined(scene) + (_examined(scene.aside) if scene.aside else ())
    return report + held + Report(binaries=len(examined), examined=examined)


def _held(scene: Scene, promised: Sequence[Machine]) -> tuple[Scene, Report]:
    if not scene.target.machines:
        return scene, Report()
    from hetval.findings.machines import with_promised  # late: most checks name no machine

    return with_promised(scene, promised)


def _confirmed(scene: Scene, results: Iterable[Result]) -> Iterable[Result]:
    from hetval.findings.confirm import confirm  # late: a plain check starts no process

    return confirm(scene, results)


def _examined(scene: Scene) -> tuple[Examined, ...]:
    def found(link: Link) -> str | None:
        if link.found:
            return scene.subject(link.found)
        return None if link.missing else _SUPPLIED

    links = {process.root: process.direct for process in scene.processes}
    examined = {}
    for binary in scene.binaries:
        loads = {link.name: found(link) for link in links.get(binary, ())}
        code = gpu_code(kernels(binary) if binary.format == "gpu" else scene.fatbins(binary))
        examined[binary.path] = Examined(scene.subject(binary), loads, code)
    return tuple(examined.values())
