"""What `import PACKAGE` does, in order, and what a package's source says of libraries."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from hetval import patterns
from hetval.analysis.loading import roles
from hetval.analysis.python.statements import SURE, Kind, Step, steps_of
from hetval.groups import distinct
from hetval.knowledge.providers import library_stem
from hetval.model.binary import Binary
from hetval.model.devfiles import PythonPackage
from hetval.model.scene import Scene

_OPENS = patterns.lazy(
    rb"\b(CDLL|PyDLL|cdll|pydll|LoadLibrary|load_(op_)?library|dlopen|load_nvidia_dynamic_lib)\b"
)
_USUAL_ENDING = patterns.lazy(r"\w+(\.(cpython-[\w-]+|abi3))?\.so")


class Event(NamedTuple):
    """An import or a call, and the source file that it stands in."""

    kind: Kind
    module: str
    file: Path | None  # none for the user's own import


class Modules:
    """The Python modules of some packages, by name."""

    def __init__(self, packages: Iterable[PythonPackage]):
        self._files: dict[str, tuple[Path, PythonPackage]] = {}
        for package in {id(package.sources): package for package in packages}.values():
            for path in package.sources:
                self._files.setdefault(package.module(path), (path, package))

    def text(self, module: str) -> bytes:
        """Its source; empty if it is not one of these."""
        path, package = self._files.get(module, (None, None))
        return package.sources[path] if path and package else b""

    def steps(self, module: str) -> Sequence[Step]:
        """Its own statements."""
        if module not in self._files:
            return ()
        is_package = self._files[module][0].name == "__init__.py"
        return (
            steps_of(self.text(module), module if is_package else module.rpartition(".")[0]) or ()
        )

    def importing(self, module: str) -> Iterator[Event]:
        """All that is met in the modules that are sure to be run. It is read only when asked."""
        seen: set[str] = set()
        stack = [_events([Step("plain", module)], None)]
        while stack:
            if (event := next(stack[-1], None)) is None:
                stack.pop()
            elif event.module not in seen:
                yield event
                if event.kind in SURE:
                    seen.add(event.module)
                    if found := self._files.get(event.module):
                        stack.append(_events(self.steps(event.module), found[0]))


def _events(steps: Iterable[Step], file: Path | None) -> Iterator[Event]:
    """A module's packages are imported before it."""
    for kind, module in steps:
        if module or kind == "call":
            for name in accumulate(module.split("."), "{}.{}".format):
                yield Event(kind, name, file)


def is_importable(binary: Binary) -> bool:
    """Whether `import` would find it by itself, and its package need not choose it."""
    return is_found_by_import(binary) and roles.is_python_extension(binary)


def is_found_by_import(binary: Binary) -> bool:
    """Whether its name is that of a module, for the Python in whose folder it lies."""
    return bool(_USUAL_ENDING.fullmatch(binary.path.name)) and not is_for_other_python(binary)


def is_for_other_python(binary: Binary) -> bool:
    """Whether its name has another version than its folder."""
    named = re.findall(r"\.cpython-3(\d+)|/python3\.(\d+)t?/", str(binary.path))
    return len({"".join(version) for version in named}) > 1


def is_in_site(scene: Scene, library: Binary) -> bool:
    """Whether a wheel installed it among its modules, so that it is opened by Python."""
    owner = scene.owner(library)
    return bool(owner and owner.site and library.path.is_relative_to(owner.site))


def entries(package: PythonPackage) -> Sequence[str]:
    """What a user imports on the way to a file: its package, or else any beside it."""
    if package.folder / "__init__.py" in package.sources:
        return [package.module(package.folder / "__init__.py")]
    names = (package.module(path) for path in package.sources if path.suffix == ".py")
    return distinct(name.partition(".")[0] for name in sorted(names))[:20]


def opens_libraries(text: bytes) -> bool:
    """Whether a source has a word for opening a library."""
    return bool(_OPENS.search(text))


def names_library(text: bytes, library: str) -> bool:
    """Whether a source has the library's name, with or without its prefix and its ending."""
    stem = os.fsencode(library_stem(library).partition(".")[0])
    return stem in text and bool(
        re.search(rb"(?<![a-z_])(lib)?%s(?![a-z_])" % re.escape(stem), text)
    )


def quotes_library(text: bytes, library: str) -> bool:
    """Likewise, at the end of a string or a path."""
    stem = os.fsencode(library_stem(library).partition(".")[0])
    return stem in text and bool(re.search(rb"""["'/](lib)?%s["'.*{]""" % re.escape(stem), text))


def imported_by(package: PythonPackage) -> set[str]:
    """The top-level names that any of its files imports."""
    return {
        os.fsdecode(name)
        for text in package.sources.values()
        for name in re.findall(rb"(?m)^[ \t]*(?:import|from)[ \t]+(\w+)", text)
    }
