"""Read the Python sources around an extension."""

import functools
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from pathlib import Path

from hetval import patterns
from hetval.files import files_under
from hetval.model.devfiles import PythonPackage
from hetval.model.target import Package, Target

_TESTS = patterns.lazy(r"(^|/)(tests?/|conftest)")


def top_package(file: Path) -> Path | None:
    """The folder of the top-level package that holds a file. A namespace may lie between them."""
    above = file.parents[:-1]
    inside = takewhile(lambda folder: folder.name.isidentifier(), above)
    packages = [folder for folder in inside if os.path.isfile(folder / "__init__.py")]
    return packages[-1] if packages else None


class PythonPackages:
    """Lists each package once, when it is first asked for."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._in_folder, self._of_wheel = functools.cache(_in_folder), functools.cache(_of_wheel)

    def __call__(self, file: Path) -> PythonPackage | None:
        """The wheel or package that holds a file; for a top-level module, the modules beside it."""
        top, owner = top_package(file), self._target.owner(file)
        if owner and owner.site:
            return PythonPackage(top or file.parent, self._of_wheel(owner), owner.site, True)
        sources = self._in_folder(top or file.parent, bool(top))
        site = top.parent if top else file.parent
        return PythonPackage(top or file.parent, sources, site) if sources else None


class _Sources(Mapping[Path, bytes]):
    def __init__(self, paths: Iterable[Path]):
        self._texts: dict[Path, bytes | None] = dict.fromkeys(paths)

    def __getitem__(self, path: Path) -> bytes:
        if (text := self._texts[path]) is None:
            is_readable = os.path.isfile(path) and os.access(path, os.R_OK)
            text = self._texts[path] = path.read_bytes() if is_readable else b""
        return text

    def __contains__(self, path: object) -> bool:
        return path in self._texts

    def __iter__(self) -> Iterator[Path]:
        return iter(self._texts)

    def __len__(self) -> int:
        return len(self._texts)


def _in_folder(folder: Path, whole: bool) -> _Sources:
    names = (n for n in (files_under if whole else os.listdir)(folder) if n.endswith(".py"))
    return _Sources(folder / name for name in names if not _TESTS.search(name))


def _of_wheel(wheel: Package) -> _Sources:
    """A .pth file is run when Python starts."""
    names = (name for name in wheel.files if name.endswith((".py", ".pth")))
    return _Sources(wheel.root / name for name in names if not _TESTS.search(name))
