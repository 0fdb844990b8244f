"""A new wheel is for fewer systems than the old one."""

from collections.abc import Iterator

from hetval.analysis.loading.specs import dotted
from hetval.knowledge.manylinux import Release, glibc_of
from hetval.model.abi import Snapshot
from hetval.model.report import Finding
from hetval.rules.abi.abi_break import ABI_BREAK


def narrowed_tags(old: Snapshot, new: Snapshot) -> Iterator[Finding]:
    """A warning: there an installer takes the old release, or builds the sdist."""
    before, after = _glibc(old), _glibc(new)
    if before and after > before:
        yield ABI_BREAK.finding(
            new.package,
            f"Its tag now asks for glibc {dotted(after)}, and was for {dotted(before)}.",
            evidence=[f"old: {' '.join(old.tags)}", f"new: {' '.join(new.tags)}"],
            fix="Build it in the old manylinux image, or say so in the release notes.",
            severity="warning",
        )


def _glibc(release: Snapshot) -> Release:
    return min(filter(None, (glibc_of(tag.rpartition("-")[2]) for tag in release.tags)), default=())
