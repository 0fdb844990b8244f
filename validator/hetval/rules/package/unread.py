"""`corrupt-binary`, and an account of the files that no rule looked at."""

from collections.abc import Iterator

from hetval.analysis.excuses.dormant import FOREIGN, never_loaded
from hetval.analysis.excuses.system_library import SYSTEM_LIBRARY
from hetval.analysis.platforms import misfits
from hetval.groups import group
from hetval.knowledge import system
from hetval.model.binary import CorruptBinaryError
from hetval.model.report import Unchecked
from hetval.model.rule import Result, Rule
from hetval.model.scene import Scene

CORRUPT_BINARY = Rule(
    "corrupt-binary",
    "package",
    "A binary is truncated, or its tables contradict each other",
    "The loader refuses such a file, or crashes on it. A file with a shared library's name that "
    "is empty or has lost its header counts too. In a folder named for test data it is a warning.",
    "Build or copy the file again, and look for a full disk or a tool that rewrote it.",
)


def check(scene: Scene) -> Iterator[Result]:
    """Report what could not be read, and list what is never loaded."""
    for path, error in scene.damaged.items():
        if isinstance(error, CorruptBinaryError):
            message = f"it is truncated or corrupt: {error.reason}"
            yield CORRUPT_BINARY.finding(scene.subject(path), message, fix=CORRUPT_BINARY.remedy)
        else:
            yield Unchecked(scene.subject(path), "everything", str(error), required=True)
    for path, kind in scene.packed.items():
        yield Unchecked(scene.subject(path), "everything", f"it is {kind}", kind.is_package)
    yield from _supplied(scene)
    yield from _dormant(scene)


def _supplied(scene: Scene) -> Iterator[Result]:
    links = [link for process in scene.processes for link in process.direct if link.system]
    for link in links:
        if link.needer.format == "elf" and not system.is_glibc(link.name):
            subject, why = scene.subject(link.needer), f"the user's system supplies {link.name}"
            yield SYSTEM_LIBRARY.grant(subject, "missing-library", why, proven=True)
    supplied = {link.name for link in links}
    if scene.target.unsolved:
        what = "libraries and symbols"
        yield Unchecked(scene.target.label, what, scene.target.unsolved, required=True)
    elif names := sorted(name.rpartition("/")[2] for name in supplied):
        why = f"the user's system supplies {', '.join(names[:6])}{' and others' * bool(names[6:])}"
        yield Unchecked(scene.target.label, "symbols of system libraries", why)


def _dormant(scene: Scene) -> Iterator[Result]:
    examined = {binary.path for binary in scene.binaries}  # a fat file may be so in part
    examined |= {misfit.binary.path for misfit in misfits(scene) if not misfit.doubt}
    paths = (path for path in scene.dormant if path not in examined)
    for reason, (first, *rest) in group(paths, scene.dormant.__getitem__).items():
        yield from (never_loaded(scene.subject(path), "loading", reason) for path in (first, *rest))
        subject = scene.subject(first) + (f" and {len(rest)} more" if rest else "")
        was_asked = len(scene.target.files) == 1 or (reason == FOREIGN and not scene.target.package)
        yield Unchecked(subject, "loading", reason, required=was_asked and not scene.binaries)
