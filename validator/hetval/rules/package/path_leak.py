"""`path-leak`: a path that exists only on the build machine is still in use."""

import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hetval.analysis.build_paths import BuildFolders, Use, may_leak
from hetval.analysis.excuses.idle_text import IDLE_TEXT, without_idle
from hetval.knowledge.providers import provider_of_library
from hetval.model.devfiles import BuildFile
from hetval.model.report import Severity
from hetval.model.rule import Fault, Result, Rule
from hetval.model.scene import Process, Scene

PATH_LEAK = Rule(
    "path-leak",
    "package",
    "A build folder or CUDA's `stubs` in an RPATH, a build path that a `.pc`, CMake or wrapper "
    "file uses, or a duplicate Mach-O RPATH",
    "The loader takes the stub of `libcuda` before the driver's, and CUDA then fails to start. "
    "A build folder is gone on a user's machine, so a compiler or library named there is not "
    "found. macOS 15.4 and later refuse a binary that lists one RPATH twice. A leftover that does "
    "no harm yet, such as an unused RPATH or an extra `-L`, is a warning. Paths in "
    "comments, in records of how the package was built and in debug information are not reported. "
    "Among loose files, a folder that exists and is merely named `build` is a warning.",
    "Link against stubs with `-L` alone, set the RPATH when installing, and rewrite build paths "
    "in installed files to `$PREFIX` or to a bare program name.",
)


class _Cause(NamedTuple):
    message: str
    fix: str
    severity: Severity


_MOST_USES = 50  # of one file
_RELINK = "Link with `-L` alone and give the installed binary an RPATH inside the prefix."
_STUBS_FIX = "Use the stubs folder with `-L` or `-Wl,-rpath-link`, never with `-rpath`."
_REWRITE = "Rewrite it to the install prefix, or to a bare `-l` flag or program name, on install."

_STUBS = _Cause("has CUDA's stubs in its RPATH, ahead of the real libraries", _STUBS_FIX, "error")
_IDLE_STUBS = _Cause(
    "has CUDA's stubs in its RPATH; a libcuda.so.1 put there would hide the driver",
    _STUBS_FIX,
    "warning",
)
_LOADS = _Cause("loads a library from a build folder, through its RPATH", _RELINK, "error")
_MAY_LOAD = _Cause("loads a library from a folder named like a build folder", _RELINK, "warning")
_SEARCHES = _Cause("has a build folder in its RPATH", _RELINK, "warning")
_DUPLICATE = _Cause(
    "lists an RPATH twice, which dyld refuses since macOS 15.4",
    "Pass each `-rpath` once, or remove one with `install_name_tool -delete_rpath`.",
    "error",
)
_INSTALL_NAME = _Cause(
    "is named after its build folder, where programs linked against it will look for it",
    "Link with `-install_name @rpath/NAME`, or `-soname NAME` on Linux.",
    "error",
)
_BREAKS = _Cause("makes consumers' builds use a path in a build folder", _REWRITE, "error")
_INTERPRETER = _Cause(
    "can't start, because its interpreter is in a build folder",
    "Make its first line `#!/usr/bin/env NAME`, or name the installed interpreter.",
    "error",
)
_MISLEADS = _Cause("points consumers' builds at a build folder", _REWRITE, "warning")


def check(scene: Scene) -> Iterator[Result]:
    """Look at every RPATH, and at the files that consumers' builds read."""
    folders = BuildFolders(scene.target)
    leaks = [
        (process.root.path, cause, path)
        for process in scene.processes
        for cause, path in _in_binary(scene, process, folders)
    ]
    known: dict[tuple[str, str], list[Use]] = {}  # one wrapper often has several names
    for text in (text for text in scene.build_files if may_leak(text)):
        live = without_idle(text)
        if (key := (live.kind, live.text)) not in known:
            known[key] = _uses(live, folders)
        uses = known[key]
        leaks += [(text.path, _cause_of(use), str(use)) for use in uses]
        if live != text and not uses[_MOST_USES - 1 :]:
            subject, proven = scene.subject(text.path), text.kind == "script"
            idle = (use for use in _uses(text, folders) if use not in uses)
            yield from (
                IDLE_TEXT.grant(subject, PATH_LEAK.name, str(u), proven=proven) for u in idle
            )
    for file, cause, detail in leaks:
        subject = scene.subject(file)
        finding = PATH_LEAK.finding(
            subject,
            cause.message,
            evidence=[f"{subject}: {detail}"],
            fix=cause.fix,
            severity=cause.severity,
        )
        yield Fault(finding, (scene.owner(file), cause), others="")


def _uses(file: BuildFile, folders: BuildFolders) -> list[Use]:
    from hetval.analysis.build_uses import uses_in  # late: its patterns are slow to compile

    return list(islice(uses_in(file, folders), _MOST_USES))


def _cause_of(use: Use) -> _Cause:
    if not use.fatal:
        return _MISLEADS
    return _INTERPRETER if use.flag == "#!" else _BREAKS


def _in_binary(
    scene: Scene, process: Process, folders: BuildFolders
) -> Iterator[tuple[_Cause, str]]:
    binary = process.root
    if binary.soname.startswith("/") and folders.holds(binary.soname):
        yield _INSTALL_NAME, binary.soname
    seen = set()
    for entry in binary.runpath or binary.rpath:
        if entry in seen and binary.format == "macho":
            yield _DUPLICATE, entry
        seen.add(entry)
        folder = os.path.normpath(entry)
        if os.path.basename(folder) == "stubs" and (cause := _stubs(process, folder, folders)):
            yield cause, entry
        elif folder.startswith("/") and folders.holds(folder):
            paths = (os.path.normpath(link.path) for link in process.links if link.found)
            names = {os.path.basename(path) for path in paths if os.path.dirname(path) == folder}
            # A library that the target ships a copy of was not meant to be taken from there.
            sure = not folders.is_guess(folder) or any(b.name in names for b in scene.binaries)
            yield (_LOADS if sure else _MAY_LOAD) if names else _SEARCHES, entry


def _stubs(process: Process, folder: str, folders: BuildFolders) -> _Cause | None:
    """Other software has folders of this name too."""
    owners = ((link, provider_of_library(link.name)) for link in process.links)
    cuda = [link for link, owner in owners if owner and owner.family == "cuda"]
    if not cuda and not re.search(r"(?i)cuda|nvidia|targets/", folder):
        return None
    used = any(link.found and "/stubs/" in link.path for link in cuda)
    # What a folder outside the package holds on a user's machine can't be known.
    outside = folder.startswith("/") and not folders.is_installed(folder)
    return _STUBS if used or outside else _IDLE_STUBS
