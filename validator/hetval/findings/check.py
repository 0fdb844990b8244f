"""Judge a target by every package rule."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hetval.analysis.excuses import dormant
from hetval.binary.gpu.fatbin import gpu_code
from hetval.binary.gpu.read import kernels
from hetval.facts.scene import gather
from hetval.findings.labels import labelled
from hetval.findings.ledger import as_faults, settle
from hetval.findings.site import with_site
from hetval.memory import collecting_later
from hetval.model.machine import Machine
from hetval.model.report import Examined, Report, Unchecked
from hetval.model.rule import Fault, Result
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
    if guests := _guests(target):
        own = set(guests.files)
        files = tuple(file for file in target.files if file not in own)
        hosts = replace(target, files=files, environment=guests.environment)
        report = _judged(guests, None, True, confirm, promised)
        report = report if report.binaries else replace(report, unchecked=())
        return (
            _judged(hosts, policy, may_be_empty or report.binaries > 0, confirm, promised) + report
        )
    return _judged(target, policy, may_be_empty, confirm, promised)


def _guests(target: Target) -> Target | None:
    """The files that another package manager put into an environment, to be judged its way."""
    guests = [package for package in target.packages if package.packager]
    if not guests or not guests[0].packager:
        return None
    files = tuple(file for file in target.files if target.owner(file) in guests)
    return replace(
        target, packager=guests[0].packager, files=files, environment=lambda: map(str, target.files)
    )


def _judged(
    target: Target,
    policy: Policy | None,
    may_be_empty: bool,
    confirm: bool,
    promised: Sequence[Machine],
) -> Report:
    with collecting_later(), activity(f"checking {target.label}"):
        scene, held = _held(gather(target, policy.exports if policy else {}), promised)
        results = [*with_site(scene, check_scene(scene)), *scene.excused]
        if aside := scene.aside:
            results += dormant.lower(aside, as_faults([*check_scene(aside), *aside.excused]))
        if target.packager.for_python:
            results = _without_spares(scene, results)
        report = settle(_advised(scene, _confirmed(scene, results) if confirm else results))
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


def _without_spares(scene: Scene, results: Iterable[Result]) -> list[Result]:
    from hetval.analysis.excuses.spare_file import lower_spares  # late: only wheels have them

    return list(lower_spares(scene, as_faults(results)))


def _advised(scene: Scene, results: Iterable[Result]) -> Iterator[Result]:
    """The packager's last word on each fix. One that an excuse has worded stays."""
    for item in as_faults(results):
        if isinstance(item, Fault) and not item.excused and item.finding.confirmed is not False:
            item = item._replace(finding=scene.target.packager.advise(scene, item.finding))
        yield item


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
