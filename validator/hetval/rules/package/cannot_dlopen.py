"""`cannot-dlopen`: it could be linked, but it is opened at run time, and that fails."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from hetval.analysis.loading import roles
from hetval.analysis.loading.plugins import Plugins
from hetval.analysis.python.uses import Uses
from hetval.groups import distinct
from hetval.knowledge import system
from hetval.model.binary import Binary
from hetval.model.report import Finding, Severity
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Process, Scene

CANNOT_DLOPEN = Rule(
    "cannot-dlopen",
    "package",
    "Static TLS, `-z nodlopen` or an executable stack in something that is opened at run time",
    "An extension or a plugin fails with `cannot allocate memory in static TLS block` or `shared "
    "object cannot be dlopen()ed`, for itself or for a library that comes in with it. An "
    "executable stack is a warning unless `--on` names a machine with glibc 2.41 or later, since "
    "only those refuse it. So is any of them "
    "in a library that can be linked instead; in a whole environment that is a note. A library "
    "that replaces `malloc` must be there from the start, and is not reported. An extension whose "
    "entry point has another name than its file is a warning.",
    "Drop the flag or attribute, or link the library into the program.",
)

# What glibc keeps for initial-exec variables of opened libraries (elf/dl-tls.c): 144 bytes for
# each of 4 namespaces and for each of 3 further C libraries, 512 optional, and 144 of slack.
_SPARE_TLS = 1664
_REFUSES_STACK = (2, 41)
_TLS_ALIGNMENT = 64  # of the static block on x86-64; padding to it may leave a little more room


class _Obstacle(NamedTuple):
    message: str
    fix: str
    severity: Severity
    said: str  # in the loader's message


_TLS = _Obstacle(
    "its thread-local variables don't fit in the static TLS block that glibc keeps for dlopen",
    'Compile with -fPIC, and without -ftls-model=initial-exec or tls_model("initial-exec"). '
    "Until then, users must name the library in LD_PRELOAD.",
    "error",
    "static TLS",
)
_FLAG = _Obstacle(
    "the loader is told to refuse dlopen", "Link without -z nodlopen.", "error", "dlopen()ed"
)
_STACK = _Obstacle(
    "it asks for an executable stack, which dlopen refuses since glibc 2.41",
    "Link with -Wl,-z,noexecstack, and give assembly files a .note.GNU-stack section. If nested "
    "functions or Fortran's internal procedures are passed as arguments, compile with "
    "-ftrampoline-impl=heap (GCC 14).",
    "warning",
    "executable stack",
)


def check(scene: Scene) -> Iterator[Fault]:
    """Look at all that comes into a process with each library."""
    plugins, uses = Plugins(scene), Uses(scene)
    for process in scene.processes:
        root = process.root
        if (root.format, root.kind) != ("elf", "library") or _is_there_from_the_start(root):
            continue
        is_sought = (
            scene.target.packager.for_python
            and not roles.is_python_extension(root)
            and uses.is_sought_at_start(root)
        )
        if (other := roles.other_module(root)) or is_sought:
            yield _renamed(scene, root, other, is_sought)
        coming = [binary for binary in process.loaded if not system.is_glibc(binary.name)]
        if any(_obstacles(coming)):
            yield from _judge(plugins, process, coming)


def _judge(plugins: Plugins, process: Process, coming: list[Binary]) -> Iterator[Fault]:
    scene, root = plugins.scene, process.root
    is_opened = roles.is_python_extension(root) or plugins.is_only_opened(root)
    is_doubtful = roles.is_versioned(root) and not roles.is_python_extension(root)
    there = plugins.loaded_before(root) if is_opened else frozenset()
    for obstacle, causes in _obstacles([binary for binary in coming if binary not in there]):
        message, severity = obstacle.message, obstacle.severity
        if not is_opened:
            if root not in causes:
                continue
            message = f"it can be linked, but not opened at run time: {message}"
            severity = "note" if scene.target.is_environment else "warning"
        elif is_doubtful:
            severity = "warning"  # only its folder says that nobody links it
        finding = CANNOT_DLOPEN.finding(
            scene.subject(root),
            message,
            evidence=[f"{scene.subject(binary)} {how}" for binary, how in causes.items()],
            fix=obstacle.fix,
            severity=severity,
        )
        fault = scene.fault if obstacle is _STACK else scene.load_fault  # an old glibc lets it in
        if obstacle is _STACK and not _has_executable_stack(there):
            finding = _on_new_glibc(scene, finding, is_opened and not is_doubtful)
        yield fault(root, finding)._replace(said=obstacle.said)


@functools.lru_cache(maxsize=1)  # the plugins of one host come in a row
def _has_executable_stack(binaries: frozenset[Binary]) -> bool:
    return any(binary.executable_stack for binary in binaries)


def _on_new_glibc(scene: Scene, finding: Finding, is_opened: bool) -> Finding:
    """The risk is a failure on a machine that is known to refuse it."""
    names = tuple(m.name for m in scene.target.machines if (m.glibc or ()) >= _REFUSES_STACK)
    return replace(finding, severity="error", machines=names) if names and is_opened else finding


def _renamed(scene: Scene, extension: Binary, module: str, is_sought: bool) -> Fault:
    """Unless it `is_sought`, it may be opened with ctypes, or under its own name through a link."""
    name = extension.path.name.partition(".")[0]
    finding = CANNOT_DLOPEN.finding(
        scene.subject(extension),
        f"it can't be imported as {name}: it has no PyInit_{name}",
        evidence=[f"it defines PyInit_{module}"] if module else [],
        fix="Give the file and the module in its source one name, and export that function.",
        severity="error" if is_sought else "warning",
    )
    return scene.fault(extension, finding)._replace(said=f"function (PyInit_{name})")


def _obstacles(coming: list[Binary]) -> Iterator[tuple[_Obstacle, dict[Binary, str]]]:
    if refusing := [binary for binary in coming if binary.refuses_dlopen]:
        yield _FLAG, dict.fromkeys(refusing, "is linked with -z nodlopen")
    if stacks := [binary for binary in coming if binary.executable_stack]:
        yield _STACK, dict.fromkeys(stacks, "has no PT_GNU_STACK that forbids execution")
    if _overflows(coming) and _overflows(fixed := _with_static_tls(coming)):
        sizes = {b: f"takes {b.tls.size:,} bytes, aligned to {b.tls.alignment}" for b in fixed}
        yield _TLS, {binary: f"{size}, of {_SPARE_TLS:,}" for binary, size in sizes.items()}


def _overflows(binaries: list[Binary]) -> bool:
    total = sum(binary.tls.size for binary in binaries)
    alignment = max((binary.tls.alignment for binary in binaries), default=0)
    return total >= _SPARE_TLS + _TLS_ALIGNMENT or alignment > _TLS_ALIGNMENT


def _with_static_tls(coming: list[Binary]) -> list[Binary]:
    """One variable at a fixed offset brings in the whole block of the library that defines it."""
    definers = (
        next(
            (other for other in coming if name in other.export_names), binary if not name else None
        )
        for binary in coming
        for name in sorted(binary.static_tls)
    )
    return [binary for binary in distinct(definers) if binary]


def _is_there_from_the_start(library: Binary) -> bool:
    is_allocator = "malloc" in library.exported and not roles.is_python_extension(library)
    return system.is_glibc(library.name) or is_allocator
