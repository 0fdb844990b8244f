"""Binaries that are shipped to be linked against, debugged or parsed, and never loaded."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from hetval import patterns
from hetval.analysis.excuses import sysroot
from hetval.knowledge.system import is_other_libc
from hetval.model.binary import Binary
from hetval.model.report import Excused, Finding
from hetval.model.rule import Excuse, Fault, Result
from hetval.model.scene import Scene

DORMANT = Excuse(
    "dormant",
    "The file is never loaded. That is proven for a debug file, one for another system, and one "
    "that the installer set aside; they are listed as unchecked too. A stub or test data, to judge "
    "by its folder's name, is checked, and its errors remain a warning. A live binary that does "
    "load one is still reported.",
)

FOREIGN = "built for another system"
_DEBUG_FILE = "a separate debug file"
_SET_ASIDE = "set aside by the installer, as another package has a file of that name"
_IN_SYSROOT = "part of a sysroot, which is linked against but never loaded"
PROVEN = (FOREIGN, _DEBUG_FILE, _SET_ASIDE, _IN_SYSROOT)

_NAMED_SYSROOT = "in a folder named as a sysroot"
_IN_OTHER_ROOT = "in a tree that has a C library of its own"
_FOLDERS = {
    _SET_ASIDE: patterns.lazy(r"(^|/)__clobbers__/"),
    _NAMED_SYSROOT: sysroot.NAMED,
    "in a folder named for stubs": patterns.lazy(r"(^|/)stubs/"),
    "in a folder named for test data": patterns.lazy(
        r"(^|/)(tests?|test[-_]?(data|files|cases|inputs|suite)|fixtures)/"
    ),
}


def never_loaded(subject: str, what: str, why: str) -> Excused:
    """The excuse for a reason that `Dormancy` gave."""
    excuse = sysroot.SYSROOT if why in (_IN_SYSROOT, _NAMED_SYSROOT, _IN_OTHER_ROOT) else DORMANT
    return excuse.grant(subject, what, why, proven=why in PROVEN)


def lower(aside: Scene, results: Iterable[Result]) -> Iterator[Fault]:
    """What would stop files that may be dormant, as one warning for each rule and reason."""
    reasons = {aside.subject(path): why for path, why in aside.doubts.items()}
    for fault in results:
        if not isinstance(fault, Fault) or not _may_fail(fault):
            continue
        item = fault.finding
        if not (why := reasons.get(item.subject)):
            continue
        if why == _IN_OTHER_ROOT and _lacks_everywhere(aside, item):
            yield fault
            continue
        message = f"it may fail, but lies {why}, so it may never be loaded from there"
        fix = f"Nothing, if it is not. Otherwise: {item.fix}"
        finding = replace(item, message=message, evidence=(f"{item.subject}: {item.message}",))
        excused = never_loaded(item.subject, item.rule, why)
        yield Fault(replace(finding, fix=fix), why, excused, others="")


def _may_fail(fault: Fault) -> bool:
    return fault.excused.basis == "guess" if fault.excused else fault.finding.severity == "error"


def _lacks_everywhere(scene: Scene, finding: Finding) -> bool:
    """Whether it would fail with its tree as the root too."""
    here = {path.name for path in scene.target.files}
    return finding.rule == "missing-library" and any(p.name not in here for p in finding.parts)


class Dormancy:
    """Tells why a file is never loaded, or may not be, or gives an empty string."""

    def __init__(self, root: Path, binaries: Iterable[Binary], platform: tuple[str | None, str]):
        self._root = f"{root}/"
        self._format, self._machine = platform
        named = ((self._inside(binary.path), binary.soname) for binary in binaries)
        self._other_roots, self._sysroots = sysroot.trees(named)

    def of(self, binary: Binary) -> str:
        """By what it is, or where it lies."""
        why = self.of_path(binary.path)
        if binary.kind == "debug":
            return _DEBUG_FILE
        if why not in PROVEN and self._is_foreign(binary):
            return FOREIGN
        if why or binary.rpath or binary.runpath:  # a bundle finds its libraries where it lies
            return why
        return _IN_OTHER_ROOT if self._inside(binary.path).startswith(self._other_roots) else ""

    def of_path(self, path: Path) -> str:
        """By where it lies alone."""
        inside = self._inside(path)
        if inside.startswith(self._sysroots):
            return _IN_SYSROOT
        return next((why for why, folder in _FOLDERS.items() if folder.search(inside)), "")

    def _inside(self, path: Path) -> str:
        text = str(path)
        return text.removeprefix(self._root) if text.startswith(self._root) else path.name

    def _is_foreign(self, binary: Binary) -> bool:
        if binary.kind in ("archive", "object"):  # they are judged without a loader
            return False
        if binary.kind == "other" or self._format not in (None, binary.format):
            return True
        if binary.format == "macho":  # it needs nothing of this machine
            return self._format is not None and binary.machine != self._machine
        needs = () if "libc.so.6" in binary.needed else (binary.interpreter, *binary.needed)
        return binary.machine != self._machine or any(map(is_other_libc, needs))
