"""A library is its own package's plugin."""

from collections.abc import Iterator, Sequence

from hetval.model.report import Finding, capped
from hetval.model.rule import Excuse, Fault

PRIVATE_PLUGIN = Excuse(
    "private-plugin",
    "A library broke, or is gone, that lies in a folder below the one that the headers describe, "
    "and that has no symbol in those headers. Its own package opens it, and changes with it.",
    "What seems to be a plugin of its own package changed. Programs that link to it break.",
    "Make sure that no other package links to it.",
)


def as_plugin(errors: Sequence[Finding]) -> Iterator[Fault]:
    """All of a plugin's breaks as one warning, which the plugins of a release share."""
    for first in errors[:1]:
        lines = capped([f"{first.subject}: {error.message}" for error in errors])
        parts = tuple(part for error in errors for part in error.parts)
        excuse, rule, subject = PRIVATE_PLUGIN, first.rule, first.subject
        finding = Finding(rule, "error", subject, excuse.risk, lines, excuse.fix, parts=parts)
        yield Fault(finding, excuse, excuse.grant(subject, rule, *lines), others="")
