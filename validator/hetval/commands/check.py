"""`hetval check`."""

import glob
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Unpack

from hetval import ecosystems
from hetval.commands import Location, Paths, command, texts
from hetval.ecosystems import indexes
from hetval.ecosystems.indexes import IndexOptions
from hetval.ecosystems.targets import Expanded, expand, open_target
from hetval.errors import InputError, UnavailableError
from hetval.files import refuse_misspelt
from hetval.findings.check import check_target
from hetval.findings.labels import among_specs, labelled
from hetval.findings.ledger import across_variants
from hetval.findings.waivers import promised_machines, unused_waivers, waive
from hetval.knowledge.gpus import parse_archs
from hetval.model.machine import Machine
from hetval.model.report import Report, Unchecked
from hetval.model.target import Claims, Target
from hetval.model.trial import REAL_LOADER
from hetval.policy import FILE_NAME, Policy, Waiver, load_policy
from hetval.rules.catalog import all_rules

_Opening = Callable[[], AbstractContextManager[Target]]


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
    on: Paths = (),
    **wheels: Unpack[IndexOptions],
) -> Report:
    """Check binaries, folders, prefixes, stores, packages or specs, each by itself.

    Only `confirm` runs their code. `on` names the machines that they are to run on.
    """
    targets, channels = texts([target, *more]), texts(channels)
    rules = _policy(policy, targets)
    machines, promises = machines_for(texts(on), rules)
    if cuda is not None and cuda.lower() != "none" and not cuda.replace(".", "").isdecimal():
        raise InputError(f"--cuda takes a version, such as 12.9, or none; not {cuda!r}")
    archs = parse_archs(gpu_arch) if gpu_arch is not None else None
    if gpu_arch and not archs and gpu_arch.lower() not in ("none", "off"):
        raise InputError(f"--gpu-arch {gpu_arch!r} names no architecture: list them, as in '80;90'")
    asked = {
        "cuda": cuda,
        "mpi": mpi,
        "compiler": compiler,
        "GPU architectures": gpu_arch,
        REAL_LOADER: confirm,
    }
    path = library_path()
    searched, ignored = (path, ()) if ld_library_path else ((), path)

    def judged(label: str, opening: _Opening, several: bool, rest: bool = False) -> Report:
        try:
            with opening() as opened:
                promised = opened.claims.gpu_archs if archs is None else archs
                claims = Claims(cuda and cuda.lower(), compiler, mpi, promised, fortran)
                opened = replace(opened, claims=claims, library_path=searched, ignored_path=ignored)
                opened = replace(opened, machines=machines)
                part = _insisting(_judged(opened, rules, several, confirm, rest, promises), asked)
                if lower_bounds and not (rest or opened.unread):
                    part += ecosystems.named(opened.packager.name).lower_bounds(opened, channels)
                return _attributed(part, opened, several)
        except UnavailableError as error:
            return Report.incomplete(label, "everything", error)

    with indexes.using(**wheels), ExitStack() as stack:
        groups = [expand(text, channels, stack) for text in _each_once(targets)]
        report = _each(groups, judged, partial(open_target, channels=channels, platform=platform))
    if rules.waivers:
        report = _waived(report, rules, targets)
    return report + Report.saying(f"Applied {rules.path}.") if rules.path else report


def machines_for(
    on: Sequence[str], policy: Policy
) -> tuple[tuple[Machine, ...], tuple[Machine, ...]]:
    """Those that were asked about, and the others that are promised."""
    if not (on or policy.machines):
        return (), ()
    from hetval.facts.machine import resolved  # late: most checks name no machine
    from hetval.machines.read import machines_from

    given = [machine for text in on for machine in machines_from(text)]
    every, asked = resolved([*given, *promised_machines(policy)]), {one.name for one in given}
    return every[: len(asked)], every[len(asked) :]


def _each_once(texts: Iterable[str]) -> list[str]:
    """`lib/*.so*` names a library once for each link to it."""
    return list({os.path.realpath(text): text for text in texts}.values())


def _each(
    groups: Sequence[Expanded],
    judged: Callable[..., Report],
    open_named: Callable[..., AbstractContextManager[Target]],
) -> Report:
    """Every package by itself. What the packages of one store have in common is said once."""
    report, names = Report(), _each_once(name for one in groups for name in one.names)
    several = len(names) + sum(len(one.installed) + bool(one.rest) for one in groups) > 1
    waiting = set(names)
    for one in groups:
        for name in filter(waiting.__contains__, one.names):
            waiting.remove(name)
            report += judged(name, partial(open_named, name, partial=True, among=names), several)
        parts = [judged(label, _lasting(part), several) for label, part in one.installed.items()]
        together = sum(parts, Report())
        report += across_variants(replace(together, summary=())) if parts[1:] else together
        if one.rest:
            report += judged(one.rest.label, partial(nullcontext, one.rest), several, rest=True)
        report += Report.saying(*one.summary)
    return report


def _lasting(opener: Callable[[], Target]) -> _Opening:
    return lambda: nullcontext(opener())


def _judged(
    target: Target,
    policy: Policy,
    several: bool,
    confirm: bool,
    rest: bool,
    machines: Sequence[Machine],
) -> Report:
    """Among several packages, some hold only headers or only dependencies."""
    if target.unread:
        return Report.of([Unchecked(target.label, "everything", target.unread)])
    may_be_empty = rest or (several and target.package is not None)
    promises = None if rest or not target.files else policy
    report = check_target(
        target, promises, may_be_empty=may_be_empty, confirm=confirm, promised=machines
    )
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


def library_path() -> tuple[str, ...]:
    text = os.environ.get("LD_LIBRARY_PATH", "").replace(";", ":")
    return tuple(map(os.path.abspath, text.split(":"))) if text else ()


def _insisting(report: Report, asked: Mapping[str, object]) -> Report:
    """A claim that the user made was asked for, so leaving it unchecked is no pass."""
    gaps = (replace(gap, required=True) if asked.get(gap.what) else gap for gap in report.unchecked)
    return replace(report, unchecked=tuple(gaps))


def _attributed(report: Report, target: Target, several: bool) -> Report:
    """With several targets, two may hold a file of one name."""
    own = target.package
    if several and own and own.spec:  # its findings name it already
        shared = {one.spec for one in target.packages} | {one.spec for one in target.externals}
        report = among_specs(report, own.spec, {target.label, *shared})
    elif several:
        report = labelled(report, target.label)
    return report + _summary(target)


def _summary(target: Target) -> Report:
    own = target.package
    return Report.saying(f"Checked {own.name} {own.version} {own.build}.") if own else Report()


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
