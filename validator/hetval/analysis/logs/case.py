"""What the log rules are given, and how their findings point back at the log."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from hetval.analysis.symbols.evidence import Definitions, Link
from hetval.model.log import BuildLog, Diagnostic, Message
from hetval.model.packager import LOOSE, Packager
from hetval.model.report import Finding
from hetval.model.rule import Rule


@dataclass(frozen=True)
class Case:
    """A log, with what is known of the build that wrote it."""

    log: BuildLog
    packager: Packager = LOOSE
    definitions: Definitions = field(default_factory=Definitions)
    # The text from a line of a named source file onwards; empty if that file wasn't searched.
    source: Callable[[str, int], str] = lambda file, line: ""

    @property
    def is_packaging(self) -> bool:
        """Whether the reader is known to build what failed, rather than just to use it."""
        return self.packager is not LOOSE

    @property
    def link(self) -> Link:
        """The log as the shared diagnosis sees it."""
        return Link(self.log.name, self.packager, log=self.log.name)

    def cite(self, finding: Finding, shown_by: Sequence[Message | Diagnostic]) -> Finding:
        """The finding, led by the first line that shows it."""
        first = min(shown_by, key=lambda item: item.line)
        return replace(
            finding,
            subject=first.file or self.log.name,
            evidence=(quoted(first), *finding.evidence),
            file=self.log.name,
            line=first.line,
            stage=first.stage,
        )

    def finding(
        self,
        rule: Rule,
        shown_by: Sequence[Message | Diagnostic],
        message: str,
        fix: str,
        evidence: Iterable[str] = (),
    ) -> Finding:
        """A finding that cites these lines."""
        return self.cite(rule.finding("", message, fix=fix, evidence=evidence), shown_by)


def quoted(item: Message | Diagnostic) -> str:
    """A line of the log with its number."""
    return f"line {item.line}: {item.quote}"
