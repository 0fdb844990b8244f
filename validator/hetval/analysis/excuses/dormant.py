"""Binaries that are shipped to be linked against, debugged or parsed, and never loaded."""

import re
from collections.abc import Iterable
from pathlib import Path

from hetval.analysis.excuses.sysroot import IN_SYSROOT, SYSROOT, sysroots
from hetval.knowledge.system import is_other_libc
from hetval.model.binary import Binary
from hetval.model.report import Excused
from hetval.model.rule import Excuse

DORMANT = Excuse(
    "dormant",
    "The file is never loaded: it is a stub, test data or set aside by the installer, to judge by "
    "its folder; or, which is proven, a debug file or built for another system. It is listed as "
    "unchecked too. A live binary that does load one is still reported.",
)

_DEBUG_FILE = "a separate debug file"
FOREIGN = "built for another system"
TEST_DATA = "test data"

_FOLDERS = {
    r"stubs": "a stub, which is linked against but never loaded",
    r"__clobbers__": "set aside by the installer, as another package has a file of that name",
    r"tests?|test[-_]?(data|files|cases|inputs|suite)|fixtures": TEST_DATA,
}


def never_loaded(subject: str, why: str) -> Excused:
    """The excuse for a reason that `Dormancy` gave."""
    excuse = SYSROOT if why == IN_SYSROOT else DORMANT
    return excuse.grant(subject, "loading", why, proven=True)


class Dormancy:
    """Tells why a file is never loaded, or gives an empty string."""

    def __init__(self, root: Path, binaries: Iterable[Binary], platform: tuple[str | None, str]):
        self._root = f"{root}/"
        self._format, self._machine = platform
        libcs = (self._inside(binary.path) for binary in binaries if binary.soname == "libc.so.6")
        self._in_sysroot = sysroots(libcs)

    def of(self, binary: Binary) -> str:
        """By what it is, or where it lies."""
        if binary.kind == "debug":
            return _DEBUG_FILE
        return self.of_path(binary.path) or (FOREIGN if self._is_foreign(binary) else "")

    def of_path(self, path: Path) -> str:
        """By where it lies alone."""
        inside = self._inside(path)
        if self._in_sysroot(inside):
            return IN_SYSROOT
        return next(
            (why for name, why in _FOLDERS.items() if re.search(f"(^|/)({name})/", inside)), ""
        )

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
