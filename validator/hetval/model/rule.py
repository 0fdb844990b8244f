"""Rules and excuses, each with the one explanation that `hetval rules` and the docs print."""

import functools
import json
from collections.abc import Hashable, Iterable, Sequence
from typing import Literal, NamedTuple

from hetval.groups import distinct
from hetval.model.report import NOWHERE, Excused, Finding, Part, Place, Severity, Unchecked

Stage = Literal["matrix", "build", "package", "release"]


class Rule(NamedTuple):
    """Define one at the top level of any module under `hetval.rules`, and it is listed."""

    name: str
    stage: Stage
    summary: str  # one line
    explanation: str  # a paragraph: what fails for the user, and what is not reported
    remedy: str

    def finding(
        self,
        subject: str,
        message: str,
        *,
        fix: str,
        evidence: Iterable[str] = (),
        severity: Severity = "error",
        place: Place = NOWHERE,
        names: Iterable[str] = (),
    ) -> Finding:
        """An error will fail for a user; a risk is a warning. A waiver can match the `names`."""
        shown, parts = tuple(evidence), tuple(map(Part, names))
        return Finding(
            self.name, severity, subject, message, shown, fix, place.file, place.line, parts=parts
        )


class Excuse(NamedTuple):
    """Define one at the top level of a module in `hetval.analysis.excuses`, and it is listed."""

    name: str
    explanation: str  # what is let through, and when that is proven
    # The warning that a guess leaves, where the rule has worded none.
    risk: str = "it was let through on a guess"
    fix: str = ""

    def grant(
        self,
        subject: str,
        what: str,
        *evidence: str,
        proven: bool = False,
        leaves: Severity | None = None,
    ) -> Excused:
        """Let a fault against the rule `what` through, or lower it to what it `leaves`.

        Only proof does either: a guess always leaves a warning.
        """
        if proven:
            return Excused(subject, what, self.name, "proof", evidence, leaves)
        return Excused(subject, what, self.name, "guess", evidence, "warning")


class Fault(NamedTuple):
    """What a rule saw in one file, before `findings.ledger` has made a finding of it."""

    finding: Finding
    cause: Hashable = None  # one rule's faults that share a cause become one finding
    excused: Excused | None = None
    others: str = "also in {}"  # how the evidence names each further file, if it does
    stops_loading: bool = False  # so loading the file here would confirm or refute it
    said: str = ""  # words of the loader's message, if that holds none of the finding's names


Result = Finding | Fault | Excused | Unchecked  # what a rule yields


def waiver_for(
    rule: str, subject: str, variants: Sequence[str] = (), parts: Sequence[Part] = ()
) -> str:
    """The waiver for just these variants and parts, as an item of hetval.yaml's list."""
    text = functools.partial(json.dumps, ensure_ascii=False)
    fields = [f"rule: {rule}", f"subject: {text(subject)}"]
    if variants:
        fields.append(f"variant: {text(distinct(variants))}")
    if parts and all(part.name for part in parts):
        fields.append(f"match: {text(distinct(part.name for part in parts))}")
    return f"{{{', '.join(fields)}, reason: WHY}}"
