"""Which of a wheel's binaries are loaded as soon as its package is imported."""

import functools
import os
import re
from pathlib import Path

from hetval.analysis.loading import roles
from hetval.analysis.loading.specs import spec_name
from hetval.analysis.python.startup import (
    Modules,
    entries,
    is_found_by_import,
    is_importable,
    opens_libraries,
    quotes_library,
)
from hetval.analysis.python.statements import SURE, run_at_import
from hetval.model.binary import Binary
from hetval.model.devfiles import PythonPackage
from hetval.model.scene import Scene
from hetval.model.target import Package


class Uses:
    """For one scene."""

    def __init__(self, scene: Scene):
        self._scene = scene
        self._starts: dict[tuple[Path, int], dict[str, bytes]] = {}
        self._run = functools.cache(run_at_import)
        self.is_named = functools.cache(self._is_named)

    def is_imported_at_start(self, binary: Binary) -> bool:
        """Whether it is an extension that its package can't be imported without."""
        package = self._scene.python_package(binary.path)
        if not package or not is_importable(binary):
            return False
        name = package.module(binary.path)
        return name in self._modules(package) or not package.sources

    def is_sought_at_start(self, library: Binary) -> bool:
        """Whether importing its package is sure to look for a module in this file."""
        package = self._scene.python_package(library.path)
        if not package or not is_found_by_import(library):
            return False
        makes_module = (symbol.name.startswith("PyModule") for symbol in library.imports)
        if library.path.name.startswith("lib") or not any(makes_module):
            return False
        modules, name = self._modules(package), package.module(library.path)
        return name in modules and not modules[name]

    def is_opened_at_start(self, binary: Binary, or_tried: bool = False) -> bool:
        """Whether it is a library that the code which runs then names, and may open.

        With `or_tried`, that code may go on without it.
        """
        package = self._scene.python_package(binary.path)
        if not package or roles.is_python_extension(binary) or not self.is_named(binary):
            return False
        texts = self._modules(package).values()
        if not any(quotes_library(text, binary.path.name) for text in texts):
            return False
        words = self._run(tuple(texts), or_tried)
        return opens_libraries(words) and quotes_library(words, binary.path.name)

    def is_loaded_with(self, wheel: Package, binary: Binary) -> bool:
        """Whether importing a wheel is sure to load a file of its own, or of a dependency's."""
        theirs, owner = self._scene.python_package(binary.path), self._scene.owner(binary)
        if not (theirs and owner) or owner.name not in (wheel.name, *map(spec_name, wheel.depends)):
            return False
        if not (self.is_imported_at_start(binary) or self.is_opened_at_start(binary)):
            return False
        first = min((n for n in wheel.files if n.endswith("/__init__.py")), key=len, default="")
        ours = self._scene.python_package(wheel.root / first) if first else None
        return owner is wheel or bool(ours and self._modules(ours).keys() & entries(theirs))

    def is_mentioned(self, module: Binary) -> bool:
        """Whether any source of its package has an extension's name."""
        package = self._scene.python_package(module.path)
        word = re.compile(rb"\b%s\b" % re.escape(os.fsencode(module.path.name.partition(".")[0])))
        return any(map(word.search, package.sources.values() if package else ()))

    def _is_named(self, library: Binary) -> bool:
        package = self._scene.python_package(library.path)
        texts = package.sources.values() if package else ()
        return any(quotes_library(text, library.path.name) for text in texts)

    def _modules(self, package: PythonPackage) -> dict[str, bytes]:
        """Those that are sure to be imported with its package, and their sources."""
        if (key := (package.folder, id(package.sources))) not in self._starts:
            modules = Modules([package])
            events = (e for entry in entries(package) for e in modules.importing(entry))
            self._starts[key] = {e.module: modules.text(e.module) for e in events if e.kind in SURE}
        return self._starts[key]
