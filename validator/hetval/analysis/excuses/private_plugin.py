"""A library is its own package's plugin."""

from collections.abc import Sequence

from hetval.model.report import Finding, capped
from hetval.model.rule import Excuse, Fault

PRIVATE_PLUGIN = Excuse(
    "private-plugin",
    "A library broke, or is gone, that lies in a folder below the one that the headers describe, "
    "and that has no symbol in those headers. Its own package opens it, and changes with it.",
    "What seems to be a plugin of its own package changed. Programs that link to it break.",
    "Make sure that no other package links to it.",
)


def as_plugin(findings: Sequence[Finding]) -> Fault:
    """All that was found in a plugin as one warning, which the plugins of a release share."""
    excuse, rule, subject = PRIVATE_PLUGIN, findings[0].rule, findings[0].subject
    lines = capped(
        [f"{subject}: {item.message} {''.join(item.evidence[:1])}".strip() for item in findings]
    )
    parts = tuple(part for item in findings for part in item.parts)
    finding = Finding(rule, "error", subject, excuse.risk, lines, excuse.fix, parts=parts)
    return Fault(finding, excuse, excuse.grant(subject, rule, *lines), others="")
