"""Apply hetval.yaml's waivers, and report those that no longer apply."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from hetval import patterns
from hetval.analysis.symbols.names import bare, demangle
from hetval.findings.ledger import parts_by_file
from hetval.groups import distinct, group
from hetval.model.machine import Machine
from hetval.model.report import Finding, Part, Place, Report, capped
from hetval.model.rule import Stage, waiver_for
from hetval.model.variant import Variant
from hetval.policy import Policy, Waiver
from hetval.rules.catalog import all_rules
from hetval.rules.unused_waiver import UNUSED_WAIVER

_WAIVED = " [waived: "
_FUNCTION = patterns.lazy(r"(.+?)\((?:[^()]|\([^()]*+\))*+\)[ a-z&]*")
_STOPPED = ("unsolvable", "failed", "blocked", "incomplete")


def waive(report: Report, policies: Mapping[str, Policy], matrix: Sequence[Variant] = ()) -> Report:
    """Turn waived findings into notes. Applying it again changes nothing.

    `policies` is by variant id. A finding of no variant is held against its package's, or all.
    """
    every = distinct(*(policy.waivers for policy in policies.values()))
    variants = (*report.variants, *matrix)
    labels = {variant.id: variant.labels for variant in variants}
    by_package = {v.package: policies[v.id].waivers for v in variants if v.id in policies}

    def by_variant(finding: Finding) -> Iterator[Finding]:
        unplaced = by_package.get(finding.subject, every)

        def outcome(name: str) -> Finding:
            waivers = policies.get(name, Policy()).waivers if name else unplaced
            return _waived(finding, waivers, labels.get(name, (name,)))

        for result, names in group(finding.variants or ("",), outcome).items():
            yield replace(result, variants=tuple(filter(None, names)))

    if not every:
        return report
    return replace(report, findings=tuple(f for one in report.findings for f in by_variant(one)))


def unused_waivers(
    report: Report, policy: Policy, stages: Collection[Stage], ids: Collection[str] = ()
) -> Report:
    """An error for each waiver that matches nothing, though these stages could have shown it.

    `ids` are the variants that the policy is for.
    """
    stopped = any(variant.status in _STOPPED for variant in report.variants)
    if stopped or any(gap.required for gap in report.unchecked):
        return Report()
    labels = {"": (), **{v.id: v.labels for v in report.variants if v.id in ids}}
    decided = (waiver for waiver in policy.waivers if all_rules()[waiver.rule].stage in stages)
    return Report.of(f for one in decided for f in _if_unused(one, policy, report, labels))


def _if_unused(
    waiver: Waiver, policy: Policy, report: Report, labels: Mapping[str, Sequence[str]]
) -> Iterator[Finding]:
    shown = [
        (part, labels[name])
        for finding in report.findings
        if finding.rule == waiver.rule
        for name in labels.keys() & (finding.variants or [""])
        for part in parts_by_file(finding)
    ]
    unseen = any(_like(gap.subject, waiver.subject) for gap in report.unchecked)
    if not unseen and not any(_covers(waiver, *item) for item in shown):
        places = sorted({_described(part, [waiver]) for part, _ in shown})
        yield UNUSED_WAIVER.finding(
            waiver.subject,
            f"The waiver of {waiver.rule} matches no finding.",
            evidence=capped([f"{waiver.rule} was found in {place}" for place in places]),
            fix=UNUSED_WAIVER.remedy,
            place=Place(policy.path, waiver.line),
        )


def promised_machines(policy: Policy, labels: Sequence[str] = ()) -> list[Machine]:
    """Those for a variant with these labels. With none, those for every variant."""
    return [
        machine
        for machine, selectors in policy.machines
        if not selectors or any(_selects(one, labels) for one in selectors)
    ]


def suggested_waivers(report: Report) -> Iterator[str]:
    """The narrowest waiver for each error in each of its files. Some fixes hold their own."""
    for error in report.errors:
        if error.rule != UNUSED_WAIVER.name and not any(part.variant for part in error.parts):
            variants = error.variants if len(error.variants) < len(report.variants) else ()
            for file, parts in group(parts_by_file(error), lambda part: part.file).items():
                yield waiver_for(error.rule, file, variants, parts)


def unwaived(message: str) -> str:
    """A finding's message without its waivers' reasons."""
    return message.partition(_WAIVED)[0]


def _waived(finding: Finding, waivers: Sequence[Waiver], labels: Sequence[str]) -> Finding:
    """A finding is waived only if each of its parts is."""
    waivers = [waiver for waiver in waivers if waiver.rule == finding.rule]
    if not waivers or (finding.severity == "note" and _WAIVED in finding.message):
        return finding
    reasons = {
        part: next((waiver.reason for waiver in waivers if _covers(waiver, part, labels)), None)
        for part in parts_by_file(finding)
    }
    left = [part for part, reason in reasons.items() if reason is None]
    if len(left) == len(reasons):
        return finding
    if left:
        lines = capped(distinct(f"not waived in {_described(part, waivers)}" for part in left))
        return replace(finding, evidence=distinct(lines, finding.evidence))
    remark = f"{_WAIVED}{'; '.join(distinct(map(str, reasons.values())))}]"
    return replace(finding, severity="note", message=finding.message + remark)


def _covers(waiver: Waiver, part: Part, labels: Sequence[str]) -> bool:
    if not _like(part.file, waiver.subject):
        return False
    if waiver.variant and not any(_selects(one, part.labels or labels) for one in waiver.variant):
        return False
    if not waiver.match:
        return True
    names, globs = _spellings(part.name), map(_with_pointers, waiver.match)
    exact = not names.isdisjoint(waiver.match)
    return exact or any(fnmatchcase(name, glob) for glob in globs for name in names)


def _selects(selector: str, labels: Sequence[str]) -> bool:
    """Each word must fit a label. As with `--select`, `cuda=12` takes in 12.9."""
    words = selector.lower().replace("mpi=nompi", "mpi=none").replace(",", " ").split()
    labels = [label.lower() for label in labels]
    return all(
        any(_like(label, word) or ("=" in word and _like(label, f"{word}.*")) for label in labels)
        for word in words
    )


def _spellings(name: str) -> set[str]:
    """Mangled, demangled, and without its parameters or the `struct` before it."""
    text = demangle(name)
    plain = text[5:-1] if text.startswith("type(") else bare(text)
    instance = found[1] if (found := _FUNCTION.fullmatch(text)) and text != name else ""
    return {name, text, instance, plain, plain.rpartition(" ")[2]} - {""}


def _with_pointers(glob: str) -> str:
    """In `put(char *)` and `Box<char*>` the star is C++'s."""
    name, bracket, parameters = glob.partition("(")
    name = re.sub(r"(?<=[\w*>]) ?\*(?=\**[>,])", "[*]", name)
    return name + bracket + re.sub(r"(?<=[\w*>]) ?\*", "[*]", parameters)


def _like(text: str, glob: str) -> bool:
    return text == glob or fnmatchcase(text, glob)


def _described(part: Part, waivers: Sequence[Waiver]) -> str:
    """The part, in as much detail as these waivers have."""
    narrow = any(waiver.match or waiver.variant for waiver in waivers)
    detail = narrow and (demangle(part.name) or part.variant)
    return f"{part.file}: {detail}" if detail else part.file
