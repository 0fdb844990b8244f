"""What the formats for people share: findings grouped by cause, and variants put into words."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from hetval.groups import distinct, group
from hetval.model.report import SEVERITIES, Excused, Finding, Report, Unchecked, machines_of
from hetval.model.variant import AXES, Variant

CHANGES = {
    "none": "The ABI is unchanged.",
    "compatible": "The ABI changed compatibly: programs built against the old release still work.",
    "breaking": "The ABI broke: programs built against the old release may not work.",
}

# Control characters, line separators, direction overrides, and what UTF-8 or XML can't hold.
_UNPRINTABLE = "[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


class Cause(NamedTuple):
    """Findings that differ only in where they show."""

    finding: Finding  # the first of them, for what they share
    subjects: tuple[str, ...]
    evidence: tuple[str, ...]
    locations: tuple[str, ...]  # file:line
    variants: tuple[str, ...]
    machines: tuple[str, ...]


class Gap(NamedTuple):
    """Subjects that were left unchecked for one reason."""

    what: str
    why: str
    required: bool
    subjects: tuple[str, ...]


def printable(text: str) -> str:
    """The text with its control characters spelled out. Newlines and tabs stay."""
    if text.isprintable():  # nearly always, and the pattern is slow to compile
        return text
    return re.sub(_UNPRINTABLE, lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str, limit: int = 2000) -> str:
    """Printable text on a single line of at most about `limit` characters."""
    line = printable(text[:limit]).replace("\n", " ").replace("\t", " ")
    return line + "..." if len(text) > limit else line


def count(number: int, noun: str, plural: str = "") -> str:
    """Such as `1 error` and `2 errors`."""
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def some(items: Sequence[str], most: int) -> str:
    """The first items, and how many more there are."""
    rest = len(items) - most
    return ", ".join(items[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def message(finding: Finding) -> str:
    """What it says, and whether the real loader agrees. A refuted one says so itself."""
    return finding.message + (" [confirmed by the real loader]" if finding.confirmed else "")


def causes(findings: Iterable[Finding]) -> list[Cause]:
    """One entry for each cause: errors first, and new ones before those that the base had."""
    groups = group(
        findings, lambda f: (f.severity, f.rule, f.message, f.fix, bool(f.in_base), f.confirmed)
    )
    return sorted(
        map(_cause, groups.values()),
        key=lambda cause: (bool(cause.finding.in_base), SEVERITIES.index(cause.finding.severity)),
    )


def _cause(same: list[Finding]) -> Cause:
    subjects = distinct(item.subject for item in same)
    if len(subjects) == 1 or len({item.evidence for item in same}) == 1:
        blocks = dict.fromkeys(item.evidence for item in same)
        evidence = next(iter(blocks)) if len(blocks) == 1 else distinct(*blocks)
    else:
        evidence = distinct(_placed(item, line) for item in same for line in item.evidence)
    return Cause(
        same[0],
        subjects,
        tuple(line for entry in evidence for line in printable(entry).split("\n")),
        distinct(location(item) for item in same if item.file),
        distinct(*(item.variants for item in same)),
        machines_of(same),
    )


def _placed(finding: Finding, line: str) -> str:
    """A line of evidence that names its file, once."""
    named = line.startswith(tuple(f"{file}: " for file in finding.files or [finding.subject]))
    return line if named else f"{finding.subject}: {line}"


def location(finding: Finding) -> str:
    """`file:line`, as editors take it."""
    return f"{finding.file}:{finding.line}" if finding.line else finding.file or ""


def gaps(unchecked: Iterable[Unchecked]) -> list[Gap]:
    """One entry for each reason, those that keep the run from passing first."""
    ordered = sorted(unchecked, key=lambda item: not item.required)
    groups = group(ordered, lambda item: (item.what, item.why, item.required))
    return [Gap(*key, distinct(item.subject for item in same)) for key, same in groups.items()]


def excuses(excused: Iterable[Excused]) -> dict[str, list[str]]:
    """A heading for each excuse and basis, and a line for each piece of its evidence."""

    def heading(item: Excused) -> str:
        outcome = f"is a {item.leaves}" if item.leaves else "is let through"
        return f"{item.excuse} ({item.basis}): {item.what} {outcome}"

    return {
        title: [f"{item.subject}: {line}" for item in same for line in item.evidence]
        for title, same in group(excused, heading).items()
    }


def totals(report: Report) -> str:
    """Such as `2 errors, 1 warning; 12 binaries examined; 3 checks not done`."""
    severities = Counter(cause.finding.severity for cause in causes(report.findings))
    found = ", ".join(count(severities[name], name) for name in SEVERITIES if severities[name])
    parts = [found or "no findings"]
    if report.variants:
        statuses = Counter(variant.status for variant in report.variants)
        tally = ", ".join(f"{number:,} {status}" for status, number in statuses.most_common())
        parts.append(f"{count(len(report.variants), 'variant')} ({tally})")
    if report.binaries:
        parts.append(f"{count(report.binaries, 'binary', 'binaries')} examined")
    if report.unchecked:
        parts.append(f"{count(len(report.unchecked), 'check')} not done")
    return "; ".join(parts)


def axis_label(axis: str, value: str) -> str:
    """A variant's value on one axis, as it is said: `CUDA 13.0`, `no MPI`, `gcc`."""
    if axis == "cuda":
        return "no CUDA" if value == "none" else f"CUDA {value}"
    if value == "none" and axis in AXES:
        return "no MPI" if axis == "mpi" else f"no {axis}"
    return value if axis in AXES else f"{axis}={value}"


def distinguishing_keys(variants: Sequence[Variant]) -> list[str]:
    """The platform and the keys that it takes, beside the four axes, to tell the variants apart."""
    chosen: list[str] = []
    names = [tuple(variant.value(axis) for axis in AXES) for variant in variants]
    own = {key for variant in variants for key in variant.keys}
    for key in ["platform", *sorted(own - {*AXES, "platform"})]:
        longer = [(*name, item.value(key)) for name, item in zip(names, variants, strict=True)]
        if len(set(longer)) > len(set(names)):
            chosen.append(key)
            names = longer
    return chosen


class Matrix:
    """A run's variants, ready to be described."""

    def __init__(self, variants: Sequence[Variant]) -> None:
        self.by_id = {variant.id: variant for variant in variants}
        self.keys = distinguishing_keys(variants)
        self.varying = [
            axis
            for axis in (*AXES, *self.keys)
            if len({variant.value(axis) for variant in variants}) > 1
        ]

    def describe(self, ids: Sequence[str]) -> str:
        """What the variants have in common, such as `6 variants, all CUDA 13.0`."""
        if len(ids) <= 1 or not self.by_id.keys() >= set(ids):
            return some(ids, 3)
        if len(ids) == len(self.by_id):
            return f"all {count(len(ids), 'variant')}"
        shared = []
        for axis in self.varying:
            values = {self.by_id[name].value(axis) for name in ids}
            if len(values) == 1 and (value := values.pop()) is not None:
                shared.append(re.sub("^no ", "without ", axis_label(axis, value)))
            elif axis in ("cuda", "mpi") and "none" not in values and self._some_without(axis):
                shared.append(f"with {axis.upper()}")
        if not shared:
            return f"{count(len(ids), 'variant')}: {some(ids, 3)}"
        return f"{count(len(ids), 'variant')}, all {', '.join(shared)}"

    def _some_without(self, axis: str) -> bool:
        return any(variant.value(axis) == "none" for variant in self.by_id.values())
