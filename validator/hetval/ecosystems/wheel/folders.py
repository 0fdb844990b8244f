"""Tell wheels, folders of them and Python environments by their names and layout."""

import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from hetval.binary.read import LIBRARY_NAME
from hetval.files import files_under
from hetval.model.target import Target

SCHEME = "pypi:"
VENV_FILE = "pyvenv.cfg"


def is_requirement(text: str) -> bool:
    """Whether it is `pypi:REQUIREMENT`, and not a conda channel's `pypi::NAME`."""
    start = text.lstrip().lower()
    return start.startswith(SCHEME) and not start.startswith(f"{SCHEME}:")


def is_wheel(name: str | Path) -> bool:
    """Whether it is named as a wheel."""
    return str(name).lower().endswith(".whl")


def file_and_extras(text: str) -> tuple[str, list[str]]:
    """As pip takes `FILE.whl[a,b]`."""
    match = re.fullmatch(r"(.*\.whl)\[([\w., -]*)\]", text)
    return (match[1], re.findall(r"[\w.-]+", match[2])) if match else (text, [])


def wheels_in(folder: Path) -> list[Path]:
    """The wheels of a folder such as `dist`, which has no library beside them."""
    paths = sorted(folder.iterdir()) if os.access(folder, os.R_OK) else []
    if any(LIBRARY_NAME.search(f"/{path.name}") for path in paths):
        return []
    return [path for path in paths if is_wheel(path) and path.is_file()]


def wheels_under(folder: Path) -> tuple[list[Path], list[Path]]:
    """The wheels at any depth, and the other files. Python's bundled pip alone doesn't count."""
    names = sorted(files_under(folder))
    wheels = {name for name in names if is_wheel(name) and os.path.isfile(folder / name)}
    if all("/" in name and name.endswith("-none-any.whl") for name in wheels):
        return [], []
    return [folder / n for n in sorted(wheels)], [folder / n for n in names if n not in wheels]


def sites_in(prefix: Path) -> list[Path]:
    """A prefix's site-packages, each once though `lib64` or `python3.1` may be a link."""
    found = {site.resolve() for site in prefix.glob("lib*/p[y]*/site-packages")}
    return sorted(site for site in found if site.is_relative_to(prefix))


def sites_of(root: Path) -> list[Path]:
    """Those of a virtual environment; or the folder itself, if pip installed into it."""
    if os.path.isfile(root / VENV_FILE):
        return sites_in(root)
    is_plain = root.name != "site-packages" or not _prefix_around(root, "conda-meta")
    return [root] if is_plain and any(root.glob("*.dist-info/INSTALLER")) else []


def records_in(sites: Iterable[Path]) -> list[Path]:
    """The `.dist-info` folders."""
    return [path.parent for site in sites for path in sorted(site.glob("*.dist-info/METADATA"))]


def foreign_records(target: Target) -> list[Path]:
    """Those in another package manager's environment that none of its packages brought."""
    if not (target.is_environment and target.packager.self_contained):
        return []
    records = records_in(sites_in(target.root))
    owned = {name for p in target.packages if records for name in p.files if "-info/" in name}
    return [r for r in records if f"{r.relative_to(target.root)}/METADATA" not in owned]


def environment_around(folder: Path) -> Callable[[], Iterable[str]] | None:
    """What lists the files of the virtual environment that a folder lies in."""
    root = _prefix_around(folder, VENV_FILE)
    return (lambda: sorted(f"{root}/{name}" for name in files_under(root))) if root else None


def _prefix_around(folder: Path, mark: str) -> Path | None:
    return next((up for up in (folder, *folder.parents[:-1]) if os.path.exists(up / mark)), None)
