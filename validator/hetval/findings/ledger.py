"""The one place where faults and excuses become findings. One cause is one finding."""

import posixpath
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from hetval.groups import distinct, group
from hetval.model.report import (
    SEVERITIES,
    Excused,
    Finding,
    Part,
    Report,
    Unchecked,
    capped,
    machines_of,
)
from hetval.model.rule import Fault, Result
from hetval.rules.catalog import all_rules, excuse_named


def settle(results: Iterable[Result]) -> Report:
    """What rules yielded, as a report. Excuses lower their faults; faults of one cause join."""
    faults: list[Fault] = []
    excused: list[Excused] = []
    unchecked: list[Unchecked] = []
    for item in as_faults(results):
        if isinstance(item, Unchecked):
            unchecked.append(item)
        elif isinstance(item, Excused):
            excused.append(item)
        elif not item.excused:
            faults.append(item)
        else:
            excused.append(item.excused)
            if severity := item.excused.leaves:
                faults.append(item._replace(finding=replace(item.finding, severity=severity)))
    causes = group(faults, lambda f: (f.finding.rule, f.finding.severity, f.cause or id(f)))
    findings = tuple(map(_across_files, causes.values()))
    return Report(findings, tuple(unchecked), excused=_excuses(excused))


def as_faults(results: Iterable[Result]) -> Iterator[Fault | Excused | Unchecked]:
    """Every finding as a fault, and every guess too, since only proof silences."""
    for item in results:
        if isinstance(item, Excused) and item.basis == "guess":
            yield _doubt(item)
        else:
            yield Fault(item) if isinstance(item, Finding) else item


def across_variants(report: Report) -> Report:
    """Join equal findings, errors first, and mark as failed the variants that have errors."""
    causes = group(report.findings, lambda f: (f.rule, f.severity, f.subject, f.message))
    findings = sorted(map(_joined, causes.values()), key=lambda f: SEVERITIES.index(f.severity))
    failed = {name for item in report.errors for name in item.variants}
    return replace(
        report,
        findings=tuple(findings),
        unchecked=distinct(report.unchecked),
        excused=_excuses(report.excused),
        summary=distinct(report.summary),
        variants=tuple(
            replace(v, status="failed") if v.id in failed and v.status != "unsolvable" else v
            for v in report.variants
        ),
    )


def _doubt(guess: Excused) -> Fault:
    """The warning for a guess: one for each kind, in the files of one folder."""
    excuse = excuse_named(guess.excuse)
    fix = excuse.fix or all_rules()[guess.what].remedy
    finding = Finding(guess.what, "warning", guess.subject, excuse.risk, guess.evidence, fix)
    loads = guess.what in ("missing-library", "undefined-symbol")
    return Fault(finding, (excuse, posixpath.dirname(guess.subject)), guess, stops_loading=loads)


def _across_files(faults: Sequence[Fault]) -> Finding:
    """The first file's finding, which names the other files."""
    first = faults[0]
    if not first.cause:
        return first.finding
    joined = _joined([fault.finding for fault in faults])
    also = [first.others.format(file) for file in joined.files[1:] if first.others]
    return replace(joined, evidence=(*capped(distinct(joined.evidence)), *capped(also)))


def _joined(findings: Sequence[Finding]) -> Finding:
    if not findings[1:]:
        return findings[0]
    return replace(
        findings[0],
        evidence=distinct(*(item.evidence for item in findings)),
        variants=distinct(*(item.variants for item in findings)),
        machines=machines_of(findings),
        confirmed=next((f.confirmed for f in findings if f.confirmed is not None), None),
        parts=distinct(*map(parts_by_file, findings)),
    ).shown_by(file for item in findings for file in item.files or [item.subject])


def parts_by_file(finding: Finding) -> list[Part]:
    """All that a finding stands for: at least one part in each of its files."""
    own = group(finding.parts, lambda part: part.file)
    return [
        part._replace(file=file)
        for file in finding.files or (finding.subject,)
        for part in [*own.get("", ()), *own.get(file, ())] or [Part()]
    ]


def _excuses(excused: Iterable[Excused]) -> tuple[Excused, ...]:
    """One entry for each subject and excuse."""
    groups = group(excused, lambda x: (x.subject, x.what, x.excuse, x.basis, x.leaves))
    return tuple(
        replace(
            same[0],
            evidence=capped(distinct(*(item.evidence for item in same))),
            variants=distinct(*(item.variants for item in same)),
        )
        for same in groups.values()
    )
