"""The users' verdicts in, one report out."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from hetval.analysis.abi.floors import new_needs, raised_floors
from hetval.analysis.impact.changes import Changes
from hetval.analysis.symbols.names import listed
from hetval.model.abi import Snapshot
from hetval.model.impact import UNREAD, Action, Verdict
from hetval.model.report import Report, Unchecked
from hetval.rules.release.user_breaks import user_breaks

_TITLES: dict[Action, str] = {
    "rebuild": "Rebuild, in this order:",
    "splice": "Can be spliced, and need no rebuild:",
    "keep": "Can be left alone:",
}
_MOST_REASONS = 3


def title_of(release: Snapshot) -> str:
    """Such as `fmt 11.1.4`."""
    return release.spec or f"{release.package} {release.version}".strip() or release.label


def report_of(verdicts: Sequence[Verdict], new: str) -> Report:
    """An error for each user that breaks, and a gap for each in doubt. They come in order."""
    findings = [user_breaks(user, new) for user in verdicts if user.impact == "breaks"]
    return Report.of([*findings, *(_gap(user) for user in verdicts if user.impact == "unknown")])


def overview(verdicts: Sequence[Verdict]) -> Report:
    """The lists, for the reader and under `details`."""
    lines = []
    for action, title in _TITLES.items():
        names = [_entry(user) for user in verdicts if user.action == action]
        lines += _paragraph(title, names)
    admitting = [user.subject for user in verdicts if user.impact == "breaks" and user.admits_new]
    lines += _paragraph("Broken, with pins that admit the new release today:", admitting)
    counts = Counter(user.impact for user in verdicts)
    tally = f"{counts['breaks']:,} breaks, {counts['unknown']:,} unknown, {counts['safe']:,} safe"
    lines.append(f"Users: {tally}." if verdicts else "None of these uses the library.")
    users = [user._asdict() | {"evidence": list(user.evidence)} for user in verdicts]
    rebuild = [user.subject for user in verdicts if user.action == "rebuild"]
    return Report(summary=tuple(lines), details={"users": users, "rebuild": rebuild})


def library_gaps(changes: Changes) -> Iterator[Unchecked]:
    """What no verdict takes into account."""
    yield from (gap for side in (changes.old, changes.new) for gap in side.unchecked)
    for pair in changes.pairs:
        old, new = pair.old, pair.new
        if not new or old.plugin:
            continue
        has_modules = any(export.header_type for export in old.exports)
        if not (old.shipped and new.shipped) and not (has_modules and not old.shipped):
            why = "without both releases' headers, macros and inline functions can't be compared"
            yield Unchecked(new.path, "what users compiled in", why)
        if needs := [*new_needs(old, new, changes.new), *raised_floors(old, new, changes.new)]:
            why = f"it needs more than before: {listed(needs)}; `hetval check` tells if it loads"
            yield Unchecked(new.path, "its own needs", why)


def _gap(user: Verdict) -> Unchecked:
    more = len(user.evidence) - _MOST_REASONS
    why = "\n".join([*user.evidence[:_MOST_REASONS], *[f"and {more:,} more"] * (more > 0)])
    is_unread = any(f" {UNREAD}: " in line for line in user.evidence)
    return Unchecked(user.subject, "whether it breaks", why, required=is_unread)


def _entry(user: Verdict) -> str:
    if user.impact != "unknown":
        return user.subject
    return f"{user.subject} ({'unknown' if user.action == 'rebuild' else 'waits'})"


def _paragraph(title: str, names: Sequence[str]) -> list[str]:
    """Folded between the names only."""
    text = " ".join(f"{name},".replace(" ", "\0") for name in names).removesuffix(",")
    lines = textwrap.wrap(text, 98, break_long_words=False, break_on_hyphens=False)
    return [title, *("  " + line.replace("\0", " ") for line in lines)] if names else []
