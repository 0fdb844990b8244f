"""A rule's name and its one explanation, which `hetval rules` and the docs both print."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from hetval.model.report import Finding, Severity

Stage = Literal["matrix", "build", "package", "release"]


@dataclass(frozen=True)
class Rule:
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
        file: str | None = None,
        line: int | None = None,
    ) -> Finding:
        """A finding of this rule. An error will fail for a user; a risk is a warning."""
        return Finding(self.name, severity, subject, message, tuple(evidence), fix, file, line)
