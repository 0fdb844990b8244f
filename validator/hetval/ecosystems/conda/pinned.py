"""Give conda-build exactly the packages that hetval solved, already unpacked.

conda-build solves each environment several times, and reads every channel's whole index to do
it. Against a channel of only the solved packages that takes no time, what is built is what the
build key describes, and parallel builds share no folder that conda writes to.
"""

import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from rattler import RepoDataRecord

from hetval.ecosystems.conda.index import index_entry, repodata
from hetval.ecosystems.conda.package import read_json, record_for
from hetval.ecosystems.conda.solver import PLATFORM, fetch, local_file, unpacked
from hetval.files import write_json


def pinned_channel(
    solutions: Iterable[Sequence[RepoDataRecord]], folder: Path, package_cache: Path
) -> str:
    """Index the solved packages in `folder`, lay them out as conda's caches, and return the URL.

    A cache holds one package of a name, so each subdir has its own under `package_cache`.
    """
    listed: dict[str, dict[str, Any]] = defaultdict(dict)
    for solution in solutions:
        fetch(solution)
        for record in solution:
            entry = index_entry(record)
            listed[record.subdir][record.file_name] = entry
            subdir = folder / record.subdir
            subdir.mkdir(parents=True, exist_ok=True)
            source = unpacked(record)
            if file := local_file(record):  # conda unpacks these for itself
                shutil.copyfile(file, subdir / record.file_name)
            elif not (view := _cache(package_cache / record.subdir) / source.name).exists():
                _link_children(source, view, but="info")
                _link_children(source / "info", view / "info", but="repodata_record.json")
                entry = entry | {"channel": subdir.as_uri(), "fn": record.file_name}
                entry["url"] = (subdir / record.file_name).as_uri()
                (view / "info/repodata_record.json").write_text(json.dumps(entry))
    for name in {PLATFORM, "noarch", *listed}:
        write_json(folder / name / "repodata.json", repodata(name, listed[name]))
    return folder.as_uri()


def package_caches(folder: Path) -> str:
    """CONDA_PKGS_DIRS for what `pinned_channel` laid out. conda writes to the first."""
    own = _cache(folder / "downloads")
    return ",".join(map(str, [own, *sorted(set(folder.iterdir()) - {own})]))


def _cache(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "urls.txt").touch()  # how conda knows a cache
    return folder


def local_channel(packages: Iterable[Path], folder: Path) -> Path:
    """Copy packages into a channel's layout, for the builder to index."""
    (folder / "noarch").mkdir(parents=True, exist_ok=True)
    for package in packages:
        subdir = folder / Path(read_json(package, "index.json").get("subdir", "noarch")).name
        subdir.mkdir(exist_ok=True)
        shutil.copyfile(package, subdir / package.name)
    return folder


def indexed_channel(packages: Iterable[Path], folder: Path) -> str:
    """The URL of a new channel of just these packages."""
    return pinned_channel([[record_for(package) for package in packages]], folder, folder)


def path(tools: Path) -> dict[str, str]:
    """A PATH on which a builder finds its own patchelf and the like, after the user's tools."""
    return {"PATH": f"{os.environ.get('PATH', os.defpath)}{os.pathsep}{tools}"}


def _link_children(source: Path, view: Path, but: str) -> None:
    """conda ignores a package folder that is a link, but follows the links inside one."""
    view.mkdir()
    for child in source.iterdir():
        if child.name == but:
            continue
        if child.is_dir() and not child.is_symlink():
            (view / child.name).symlink_to(child)
        else:
            shutil.copy2(child, view / child.name, follow_symlinks=False)
