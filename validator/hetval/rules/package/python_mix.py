"""`python-mix`: a macOS extension brings a second Python into the one that imports it."""

from collections.abc import Iterator

from hetval import patterns
from hetval.analysis.loading.mixes import who_needs
from hetval.analysis.loading.roles import is_python_extension
from hetval.model.binary import Binary
from hetval.model.rule import Fault, Rule
from hetval.model.scene import Process, Scene

PYTHON_MIX = Rule(
    "python-mix",
    "package",
    "A macOS extension links libpython",
    "On macOS an import is bound to the library that it was linked against. An extension that "
    "links libpython so calls that copy, which was never started, and crashes any interpreter "
    "that has Python built in, as conda's has. It is an error where the environment's Python is "
    "such a one, a warning where there is none to look at, and nothing if Python loads that very "
    "library. On Linux the interpreter's own symbols come first.",
    "Link with `-undefined dynamic_lookup` in place of -lpython. In CMake, use Python::Module "
    "rather than Python::Python.",
)

_MARK = "Py_Initialize"
_LIBPYTHON = patterns.lazy(r"(^|/)libpython\d[^/]*\.dylib$|/Python3?\.framework/")
_PREFIX = patterns.lazy(r"(.*)/lib/(python\d\.\d+)t?/")


def check(scene: Scene) -> Iterator[Fault]:
    """Hold what each extension binds to against the Python that it is installed for."""
    for process in scene.processes:
        root = process.root
        if root.format != "macho" or root.kind != "library" or not is_python_extension(root):
            continue
        links = [
            link
            for link in process.links
            if _LIBPYTHON.search(link.name) or (link.found and _MARK in link.found.export_names)
            if not link.missing and any(s.library == link.name for s in link.needer.imports)
        ]
        python = _interpreter(scene, root) if links else None
        if not links or (python and all(link.found in python.members for link in links)):
            continue
        is_static = python and _MARK in python.root.export_names
        whose = f"{scene.subject(python.root)}, which has" if python else "a program that has"
        finding = PYTHON_MIX.finding(
            scene.subject(root),
            f"it calls Python in {links[0].name.rpartition('/')[2]}, and so crashes in {whose} "
            "its own libpython",
            evidence=who_needs(scene, links),
            fix=PYTHON_MIX.remedy,
            severity="error" if is_static else "warning",
        )
        yield scene.fault(root, finding)


def _interpreter(scene: Scene, extension: Binary) -> Process | None:
    if not (match := _PREFIX.match(str(extension.path))):
        return None
    wanted = f"{match[1]}/bin/{match[2]}", extension.machine
    everyone = (*scene.processes, *scene.neighbours())
    return next((p for p in everyone if (str(p.root.path), p.root.machine) == wanted), None)
