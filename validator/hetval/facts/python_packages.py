"""Read the Python sources around an extension."""

import functools
import os
import re
from itertools import takewhile
from pathlib import Path

from hetval.files import files_under
from hetval.model.devfiles import PythonPackage


def top_package(file: Path) -> Path | None:
    """The folder of the top-level package that holds a file. A namespace may lie between them."""
    above = file.parents[:-1]
    inside = takewhile(lambda folder: folder.name.isidentifier(), above)
    packages = [folder for folder in inside if os.path.isfile(folder / "__init__.py")]
    return packages[-1] if packages else None


class PythonPackages:
    """Reads each package once, when it is first asked for."""

    def __init__(self) -> None:
        self._read = functools.cache(_read)

    def __call__(self, file: Path) -> PythonPackage | None:
        """The package that holds a file; for a top-level module, the modules beside it."""
        top = top_package(file)
        package = self._read(top or file.parent, bool(top))
        return package if package.sources else None


def _read(folder: Path, whole: bool) -> PythonPackage:
    names = (n for n in (files_under if whole else os.listdir)(folder) if n.endswith(".py"))
    paths = (folder / name for name in names if not re.search(r"(^|/)(tests?/|conftest)", name))
    readable = (path for path in paths if os.path.isfile(path) and os.access(path, os.R_OK))
    return PythonPackage(folder, {path: path.read_bytes() for path in readable})
