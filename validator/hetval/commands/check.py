"""`hetval check`."""

import glob
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from hetval import ecosystems
from hetval.commands import Location, Paths, command, texts
from hetval.ecosystems.targets import open_target, packages_in
from hetval.errors import InputError, UnavailableError
from hetval.files import refuse_misspelt
from hetval.findings.check import check_target
from hetval.findings.waivers import unused_waivers, waive
from hetval.knowledge.nvidia import parse_archs
from hetval.model.report import Excused, Finding, Report, Unchecked
from hetval.model.target import Claims, Target
from hetval.model.trial import REAL_LOADER
from hetval.policy import FILE_NAME, Policy, Waiver, load_policy
from hetval.rules.catalog import all_rules


@command
def check(
    target: Location,
    *more: Location,
    channels: Paths = (),
    platform: str | None = None,
    policy: Location | None = None,
    ld_library_path: bool = False,
    lower_bounds: bool = False,
    cuda: str | None = None,
    compiler: str | None = None,
    mpi: str | None = None,
    gpu_arch: str | None = None,
    fortran: str | None = None,
    confirm: bool = False,
) -> Report:
    """Check binaries, folders, prefixes, packages or specs, each by itself.

    Only `confirm` runs their code.
    """
    targets, channels = texts([target, *more]), texts(channels)
    rules, report = _policy(policy, targets), Report()
    if cuda is not None and cuda.lower() != "none" and not cuda.replace(".", "").isdecimal():
        raise InputError(f"--cuda takes a version, such as 12.9, or none; not {cuda!r}")
    archs = parse_archs(gpu_arch, bare="real") if gpu_arch is not None else None
    if gpu_arch and not archs and gpu_arch.lower() not in ("none", "off"):
        raise InputError(f"--gpu-arch {gpu_arch!r} names no architecture: list them, as in '80;90'")
    asked = {
        "cuda": cuda,
        "mpi": mpi,
        "compiler": compiler,
        "GPU architectures": gpu_arch,
        REAL_LOADER: confirm,
    }
    folders = _library_path() if ld_library_path else ()
    names, remainders = _expanded(targets)
    for text in [*names, *remainders]:
        try:
            with (
                nullcontext(remainders[text])
                if text in remainders
                else open_target(text, channels, platform, partial=True, among=names)
            ) as opened:
                promised = opened.claims.gpu_archs if archs is None else archs
                claims = Claims(cuda and cuda.lower(), compiler, mpi, promised, fortran)
                opened = replace(opened, claims=claims, library_path=folders)
                several = bool(names[1:] or remainders)
                part = _insisting(
                    _judged(opened, rules, several, confirm, text in remainders), asked
                )
                if lower_bounds and not (text in remainders or opened.unread):
                    part += ecosystems.named(opened.packager.name).lower_bounds(opened, channels)
                report += (_labelled(part, opened.label) if several else part) + _summary(opened)
        except UnavailableError as error:
            report += Report.incomplete(text, "everything", error)
    if rules.waivers:
        report = _waived(report, rules, targets)
    return report + Report.saying(f"Applied {rules.path}.") if rules.path else report


def _expanded(targets: Sequence[str]) -> tuple[list[str], dict[str, Target]]:
    """The targets, with each folder's packages in its place, and the rest of such folders."""
    names, remainders = list[str](), dict[str, Target]()
    for text in targets:
        packages, rest = packages_in(text)
        names += packages or [text]
        remainders |= {text: rest} if rest else {}
    # `lib/*.so*` names a library once for each link to it.
    return list({os.path.realpath(text): text for text in names}.values()), remainders


def _judged(target: Target, policy: Policy, several: bool, confirm: bool, rest: bool) -> Report:
    """Among several packages, some hold only headers or only dependencies."""
    if target.unread:
        return Report.of([Unchecked(target.label, "everything", target.unread)])
    may_be_empty = rest or (several and target.package is not None)
    promises = None if rest or not target.files else policy
    report = check_target(target, promises, may_be_empty=may_be_empty, confirm=confirm)
    is_idle = rest and not (report.binaries or report.findings) and report.verdict == "pass"
    return Report() if is_idle else report


def _policy(given: Location | None, targets: Sequence[str]) -> Policy:
    only = Path(targets[0] if len(targets) == 1 else ".")
    homes = (only.parent if os.path.isfile(only) else only, Path())
    for home in homes if given is None else ():
        refuse_misspelt(home, [FILE_NAME], None if os.path.isdir(home) else ())
    beside = (home / FILE_NAME for home in homes if os.path.isfile(home / FILE_NAME))
    path = next(beside, None) if given is None else Path(given)
    return load_policy(path, all_rules()) if path else Policy()


def _library_path() -> tuple[str, ...]:
    text = os.environ.get("LD_LIBRARY_PATH", "").replace(";", ":")
    return tuple(map(os.path.abspath, text.split(":"))) if text else ()


def _insisting(report: Report, asked: Mapping[str, object]) -> Report:
    """A claim that the user made was asked for, so leaving it unchecked is no pass."""
    gaps = (replace(gap, required=True) if asked.get(gap.what) else gap for gap in report.unchecked)
    return replace(report, unchecked=tuple(gaps))


def _summary(target: Target) -> Report:
    own = target.package
    return Report.saying(f"Checked {own.name} {own.version} {own.build}.") if own else Report()


_Entry = TypeVar("_Entry", Finding, Excused)


def _labelled(report: Report, label: str) -> Report:
    """With several targets, two may hold a file of one name."""

    def labelled(item: _Entry) -> _Entry:
        if item.subject == label:
            return item
        return replace(item, evidence=(*item.evidence, f"in {label}"))

    findings, excused = map(labelled, report.findings), map(labelled, report.excused)
    return replace(report, findings=tuple(findings), excused=tuple(excused))


def _waived(report: Report, policy: Policy, targets: Sequence[str]) -> Report:
    """A subject may start at the policy's folder, of which the targets may be only a part.

    A waiver for a file that was left out is not unused, and nor is one for a variant.
    """
    home = Path(policy.path or "").resolve().parent
    paths = [Path(target).resolve() for target in targets]
    roots = (path if path.is_dir() else path.parent for path in paths)
    prefixes = [f"{root.relative_to(home)}/" for root in roots if home in root.parents]

    def rebased(waiver: Waiver) -> Waiver:
        prefix = max(filter(waiver.subject.startswith, prefixes), key=len, default="")
        return replace(waiver, subject=waiver.subject.removeprefix(prefix))

    def is_for_others(waiver: Waiver) -> bool:
        files = ((home / name).resolve() for name in glob.iglob(waiver.subject, root_dir=home))
        return any(not any(map(file.is_relative_to, paths)) for file in files)

    own = [waiver for waiver in policy.waivers if not waiver.variant]
    report = waive(report, {"": replace(policy, waivers=tuple(map(rebased, own)))})
    decided = tuple(rebased(waiver) for waiver in own if not is_for_others(waiver))
    return report + unused_waivers(report, replace(policy, waivers=decided), ["package"])
