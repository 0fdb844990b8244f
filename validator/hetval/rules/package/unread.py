"""`corrupt-binary`, and an account of the files that no rule looked at."""

from collections.abc import Iterator
from pathlib import Path

from hetval.analysis.loading.dormant import FOREIGN, TEST_DATA
from hetval.model.binary import CorruptBinaryError
from hetval.model.report import Finding, Unchecked
from hetval.model.rule import Rule
from hetval.model.scene import Scene

CORRUPT_BINARY = Rule(
    "corrupt-binary",
    "package",
    "A binary is truncated, or its tables contradict each other",
    "The loader refuses such a file, or crashes on it. A file with a shared library's name that "
    "is empty or has lost its header counts too. Test data is not reported.",
    "Build or copy the file again, and look for a full disk or a tool that rewrote it.",
)


def check(scene: Scene) -> Iterator[Finding | Unchecked]:
    """Report what could not be read, and list what is never loaded."""
    for path, error in scene.damaged.items():
        if isinstance(error, CorruptBinaryError):
            message = f"it is truncated or corrupt: {error.reason}"
            yield CORRUPT_BINARY.finding(scene.subject(path), message, fix=CORRUPT_BINARY.remedy)
        else:
            yield Unchecked(scene.subject(path), "everything", str(error), required=True)
    supplied = {link.name for p in scene.processes for link in p.direct if link.system}
    if scene.target.unsolved:
        what = "libraries and symbols"
        yield Unchecked(scene.target.label, what, scene.target.unsolved, required=True)
    elif names := sorted(name.rpartition("/")[2] for name in supplied):
        why = f"the user's system supplies {', '.join(names[:6])}{' and others' * bool(names[6:])}"
        yield Unchecked(scene.target.label, "symbols of system libraries", why)
    by_reason: dict[str, list[Path]] = {}
    examined = {binary.path for binary in scene.binaries}  # a fat file may be so in part
    for path, reason in scene.dormant.items():
        if path not in examined:
            by_reason.setdefault(reason, []).append(path)
    for reason, (first, *rest) in by_reason.items():
        subject = scene.subject(first) + (f" and {len(rest)} more" if rest else "")
        was_asked = len(scene.target.files) == 1 or (
            reason in (FOREIGN, TEST_DATA) and not scene.target.package
        )
        yield Unchecked(subject, "loading", reason, required=was_asked and not scene.binaries)
