"""`libc-mismatch`: a program brings its own glibc, and another's loader starts it."""

import re
from collections.abc import Iterator

from hetval.knowledge import system
from hetval.model.binary import Binary
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Scene

LIBC_MISMATCH = Rule(
    "libc-mismatch",
    "package",
    "A bundled C library is of another glibc than the loader that starts the program",
    "The loader and libc.so.6 share private structures, so a pair from two releases crashes or "
    "lacks a `GLIBC_PRIVATE` symbol before `main`. A copy of this machine's own release works "
    "here and on few other machines, and is a warning. A library can't bring a libc.so.6 at all: "
    "it is judged with the one that its process has already.",
    "Don't bundle glibc; build against the oldest release that you support. Or ship its loader "
    "too, and link with -Wl,--dynamic-linker.",
)


def check(scene: Scene) -> Iterator[Fault]:
    """Compare each program's libc with the one that came with its loader."""
    for process in scene.processes:
        root = process.root
        libc = next((b for b in process.loaded if b.soname == system.LIBC), None)
        if root.kind != "executable" or not libc or not system.is_usual_loader(root.interpreter):
            continue
        usual = next((b for b in scene.c_library() if b.soname == system.LIBC), libc)
        if libc is not usual:
            ours, theirs = _release(libc), _release(usual)
            how = "works only with that build" if ours == theirs else f"this one is {theirs}"
            finding = LIBC_MISMATCH.finding(
                scene.subject(root),
                f"it brings its own glibc {ours}, but is started by the machine's loader: {how}",
                evidence=[f"it loads {scene.subject(libc)}", f"its loader is {root.interpreter}"],
                fix=LIBC_MISMATCH.remedy,
                severity="warning" if ours == theirs else "error",
            )
            yield scene.fault(root, finding)


def _release(libc: Binary) -> str:
    """As its banner gives it."""
    text = libc.section(".rodata")
    match = re.search(rb"release version (\d+\.\d+)", text.data) if text else None
    return match[1].decode() if match else "of an unknown release"
