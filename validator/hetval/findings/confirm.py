"""Hold what the rules predict against what the real loader does."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hetval.analysis.excuses.optional_module import OPTIONAL_MODULE
from hetval.analysis.excuses.optional_plugin import OPTIONAL_PLUGIN
from hetval.analysis.excuses.real_load import refuted
from hetval.analysis.loading.plugins import Plugins
from hetval.facts.trials.run import try_all
from hetval.findings.ledger import as_faults
from hetval.groups import group
from hetval.knowledge import system
from hetval.model.report import Excused, Unchecked
from hetval.model.rule import Fault, Result
from hetval.model.scene import Process, Scene
from hetval.model.trial import REAL_LOADER, Trial
from hetval.rules.catalog import all_rules
from hetval.rules.package.load_failed import failed

# A failed import disproves any other excuse. These expect one, in a package that imports.
_OPTIONAL = (OPTIONAL_MODULE.name, OPTIONAL_PLUGIN.name)


def confirm(scene: Scene, results: Iterable[Result]) -> Iterator[Result]:
    """The results, each confirmed or refuted if it can be, and the failures that none foresaw."""
    items = list(as_faults(results))
    faults = [item for item in items if isinstance(item, Fault)]
    binaries = {scene.subject(process.root): process.root for process in scene.processes}
    testable = [f for f in faults if (f.stops_loading or f.said) and f.finding.subject in binaries]
    trials = try_all(
        scene,
        doubted={binaries[fault.finding.subject] for fault in testable},
        opened={binaries[fault.finding.subject] for fault in testable if fault.said},
    )
    by_subject = {scene.subject(binary): trial for binary, trial in trials.items()}
    held = []
    for item in items:
        own = by_subject.get(item.finding.subject) if isinstance(item, Fault) else None
        held.append(
            _held(scene, item, own) if isinstance(item, Fault) and isinstance(own, Trial) else item
        )
    yield from held
    raised = [item for item in held if isinstance(item, Fault) and not item.excused]
    case = _Failures(
        scene, [*faults, *raised], [item for item in items if isinstance(item, Excused)]
    )
    for process in scene.processes:
        if trial := trials.get(process.root):
            yield from case.unforeseen(process, trial)


def _held(scene: Scene, fault: Fault, trial: Trial) -> Fault:
    if trial.loaded:
        return refuted(fault, trial, scene.target) if fault.stops_loading else fault
    if not _foresees(fault, trial, traced=True):
        return fault
    finding = replace(fault.finding, confirmed=True)
    is_optional = trial.in_package and fault.excused and fault.excused.excuse in _OPTIONAL
    if trial.method == "import" and not is_optional and _foresees(fault, trial):
        evidence = (*finding.evidence, f"importing it fails: {_last_line(scene, trial)}")
        fix = all_rules()[finding.rule].remedy if finding.fix.startswith("Nothing") else finding.fix
        finding = replace(finding, severity="error", evidence=evidence, fix=fix)
        return fault._replace(finding=finding, excused=None)
    return fault._replace(finding=finding)


def _foresees(fault: Fault, trial: Trial, traced: bool = False) -> bool:
    """Whether the fault names something that the loader complains of."""
    item = fault.finding
    if fault.said:
        return any(fault.said in line for line in trial.said)
    if fault.stops_loading:
        names = {part.name for part in item.parts} or _words(item.evidence)
    else:  # the name alone would not show that it is about loading
        names = _words([item.message]) if item.rule == "version-floor" else set()
    return not names.isdisjoint(trial.complaints(traced))


def _words(lines: Iterable[str]) -> set[str]:
    return {word for line in lines for word in re.split(r"[\s,;]+", line)}


def _last_line(scene: Scene, trial: Trial) -> str:
    return "".join(trial.said[-1:]).replace(f"{scene.target.root}/", "")


class _Failures:
    def __init__(self, scene: Scene, faults: Sequence[Fault], excused: Sequence[Excused]):
        self._scene, self._faults, self._plugins = scene, faults, Plugins(scene)
        self._own = group(faults, lambda fault: fault.finding.subject)
        self._borrowers = {item.subject for item in excused}
        self._borrowers |= {fault.finding.subject for fault in faults if fault.stops_loading}

    def unforeseen(self, process: Process, trial: Trial | str) -> Iterator[Result]:
        """An error, unless a finding, an excuse or this machine accounts for the failure."""
        subject = self._scene.subject(process.root)
        if isinstance(trial, str):
            yield Unchecked(subject, REAL_LOADER, trial)
        elif trial.loaded or self._is_reported(subject, trial):
            return
        elif self._lacks_others_module(process, trial):
            why = f"the Python that was found for it has no module {trial.lacks_module}"
            yield Unchecked(subject, REAL_LOADER, why)
        elif why := self._not_here(process, trial):
            yield Unchecked(subject, "loading", why)
        else:
            yield failed(self._plugins, process.root, trial)

    def _lacks_others_module(self, process: Process, trial: Trial) -> bool:
        """Loose files come without their dependencies."""
        is_own = trial.lacks_module.partition(".")[0] in process.root.path.parts
        return bool(trial.lacks_module) and not (is_own or self._scene.target.packager.owns_files)

    def _is_reported(self, subject: str, trial: Trial) -> bool:
        """A warning about another file doesn't account for a package that can't be imported."""
        if any(_foresees(fault, trial, traced=True) for fault in self._own.get(subject, ())):
            return True
        causes = (fault for fault in self._faults if _foresees(fault, trial))
        return any(
            trial.method != "import"
            or trial.in_package
            or not (fault.excused and fault.excused.excuse in _OPTIONAL)
            for fault in causes
        )

    def _not_here(self, process: Process, trial: Trial) -> str:
        """Why it need not load by itself, or on this machine."""
        scene, lacks = self._scene, trial.complaints()
        supplied = {link.name for link in process.links if link.system}
        if any(name in supplied or system.is_driver(name) for name in lacks):
            return "it needs a library of the user's system, which this machine lacks"
        if scene.target.packager.self_contained and any(n.startswith("GLIBC_") for n in lacks):
            return "it needs a newer glibc than this machine's"
        if trial.in_package and any("circular import" in line for line in trial.said):
            return "it is opened, but can be imported only through another module"
        if scene.target.unsolved:
            return "its dependencies are not installed"
        borrows = not self._borrowers.isdisjoint(map(scene.subject, process.loaded))
        if lacks and borrows and trial.method != "import":
            return "it loads only within a host or a user, so it was not loaded for real"
        return ""
