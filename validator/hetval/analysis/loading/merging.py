"""One cause is one finding, however many files show it."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

from hetval.model.binary import Binary
from hetval.model.report import Finding
from hetval.model.scene import Scene

_MOST_EVIDENCE = 500


def merged(scene: Scene, found: Iterable[tuple[Binary, Finding]]) -> Iterator[Finding]:
    """Join the findings of one package that say the same. The first names the other files."""
    groups: dict[Hashable, list[Finding]] = {}
    for binary, item in found:
        key = (scene.owner(binary), item.rule, item.severity, item.message, item.fix)
        groups.setdefault(key, []).append(item)
    for first, *rest in groups.values():
        evidence = dict.fromkeys(line for item in (first, *rest) for line in item.evidence)
        others = dict.fromkeys(item.subject for item in rest if item.subject != first.subject)
        also = [f"also in {subject}" for subject in others]
        yield replace(first, evidence=(*_capped(list(evidence)), *_capped(also))).shown_by(others)


def _capped(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_EVIDENCE
    return lines if more <= 1 else [*lines[:_MOST_EVIDENCE], f"and {more} more"]
