"""What every command returns. Field names are the JSON report's keys: add, never rename."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from hetval.groups import distinct
from hetval.model.variant import Variant

Severity = Literal["error", "warning", "note"]
Verdict = Literal["pass", "fail", "incomplete"]
Change = Literal["none", "compatible", "breaking"]
Basis = Literal["proof", "guess"]
LogStage = Literal["solve", "configure", "compile", "link", "load", "run"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Place(NamedTuple):
    """The line to change."""

    file: str | None = None
    line: int | None = None


NOWHERE = Place()


class Part(NamedTuple):
    """The least of a finding that a waiver can accept."""

    name: str = ""  # a symbol, a type or a needed library
    file: str = ""  # which of the finding's files it is in, if not all
    variant: str = ""  # one that the run lacks, as a waiver would select it
    labels: tuple[str, ...] = ()  # all that a waiver may call that variant


@dataclass(frozen=True)
class Finding:
    """One cause, however many symbols or files show it."""

    rule: str
    severity: Severity
    subject: str
    message: str
    evidence: tuple[str, ...] = ()
    fix: str = ""
    file: str | None = None  # the recipe or log to look at
    line: int | None = None
    variants: tuple[str, ...] = ()  # ids of the variants that show it
    in_base: bool | None = None  # with --changed-since: whether the base had it already
    files: tuple[str, ...] = ()  # all that show it, where several do; the subject is one of them
    confirmed: bool | None = None  # by the real loader, if it was asked
    parts: tuple[Part, ...] = field(default=(), repr=False, compare=False)  # stored, not printed
    machines: tuple[str, ...] = ()  # the names of those that it fails on, if not all
    stage: LogStage | None = None  # at which a log shows it

    def shown_by(self, subjects: Iterable[str]) -> "Finding":
        """The same finding, standing for these files too."""
        files = distinct([self.subject], subjects)
        return replace(self, files=files) if files[1:] else self


@dataclass(frozen=True)
class Unchecked:
    """Something that was not examined, and why."""

    subject: str
    what: str
    why: str
    required: bool = False  # it was asked for, so the verdict can't be `pass`


@dataclass(frozen=True)
class Excused:
    """Something that would fail, and why it was let through."""

    subject: str
    what: str  # the rule that it would break
    excuse: str
    basis: Basis
    evidence: tuple[str, ...] = ()
    leaves: Severity | None = None  # the finding that it remains as, if any
    variants: tuple[str, ...] = ()


@dataclass(frozen=True)
class Examined:
    """A binary as a report draws it: what it loads, and the GPUs that it holds code for."""

    path: str
    loads: Mapping[str, str | None] = field(default_factory=dict)  # needed name -> file found
    gpu_code: tuple[str, ...] = ()  # such as sm_90a and compute_90
    variant: str = ""


@dataclass(frozen=True)
class Report:
    """The outcome of a command, or of one of its steps."""

    findings: tuple[Finding, ...] = ()
    unchecked: tuple[Unchecked, ...] = ()
    binaries: int = 0
    variants: tuple[Variant, ...] = ()
    change: Change | None = None
    summary: tuple[str, ...] = ()  # sentences for the reader: what was selected, what was written
    examined: tuple[Examined, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)  # a command's own JSON keys
    excused: tuple[Excused, ...] = ()
    machines: tuple[Mapping[str, Any], ...] = ()  # held against, each under a description's keys

    @property
    def verdict(self) -> Verdict:
        """`fail` on any error; otherwise `incomplete` if something asked for was not done."""
        if self.errors:
            return "fail"
        return "incomplete" if any(item.required for item in self.unchecked) else "pass"

    @classmethod
    def of(cls, results: Iterable[Finding | Unchecked]) -> "Report":
        """Sort what rules yield into a report."""
        items = list(results)
        return cls(
            findings=tuple(item for item in items if isinstance(item, Finding)),
            unchecked=tuple(item for item in items if isinstance(item, Unchecked)),
        )

    @classmethod
    def incomplete(cls, subject: str, what: str, why: object) -> "Report":
        """Something that was asked for could not be done."""
        return cls(unchecked=(Unchecked(subject, what, str(why), required=True),))

    @classmethod
    def saying(cls, *sentences: str) -> "Report":
        """Only sentences for the reader."""
        return cls(summary=sentences)

    @property
    def errors(self) -> tuple[Finding, ...]:
        """The findings that fail it."""
        return tuple(finding for finding in self.findings if finding.severity == "error")

    def in_variant(self, name: str) -> "Report":
        """The same report, as that of one variant."""
        return replace(
            self,
            findings=tuple(replace(item, variants=(name,)) for item in self.findings),
            excused=tuple(replace(item, variants=(name,)) for item in self.excused),
            examined=tuple(replace(item, variant=name) for item in self.examined),
        )

    def __add__(self, other: "Report") -> "Report":
        """Both reports in one, with the worse of their changes."""
        changes: tuple[Change | None, ...] = (None, "none", "compatible", "breaking")
        return Report(
            findings=self.findings + other.findings,
            unchecked=self.unchecked + other.unchecked,
            binaries=self.binaries + other.binaries,
            variants=self.variants + other.variants,
            change=max(self.change, other.change, key=changes.index),
            summary=self.summary + other.summary,
            examined=self.examined + other.examined,
            excused=self.excused + other.excused,
            machines=self.machines + tuple(m for m in other.machines if m not in self.machines),
            details={**self.details, **other.details},
        )


def machines_of(findings: Sequence[Finding]) -> tuple[str, ...]:
    """Where these fail together. One that names no machine fails on all."""
    names = [finding.machines for finding in findings]
    return distinct(*names) if all(names) else ()


def capped(lines: Sequence[str], most: int = 500) -> tuple[str, ...]:
    """As much evidence as one finding lists."""
    more = len(lines) - most
    return tuple(lines) if more <= 1 else (*lines[:most], f"and {more} more")
