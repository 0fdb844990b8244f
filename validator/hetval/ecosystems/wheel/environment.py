"""What is installed in a virtual environment, or by pip in another manager's environment."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hetval.ecosystems.wheel.folders import VENV_FILE, records_in, sites_in
from hetval.ecosystems.wheel.packager import INSTALLED
from hetval.ecosystems.wheel.records import as_packages, clobbers, read_record
from hetval.ecosystems.wheel.systems import OWN_PYTHON, System
from hetval.files import files_under, paths_in
from hetval.model.target import Clobber, Package, Target


def environment_target(root: Path, sites: Sequence[Path], label: str) -> Target:
    """Every file of a virtual environment, or of a site-packages by itself."""
    settings = _settings(root / VENV_FILE)
    shared = _base_sites(settings, sites[0])
    packages, clobbered = _installed(records_in(sites), root)
    outer = [p for site in shared for p in _installed(records_in([site]), site.parents[2])[0]]
    names = {package.name for package in packages}
    outer = [package for package in outer if package.name not in names]
    python = _python_of(sites[0])

    def environment() -> Iterator[str]:
        yield from [str(python)] if python else ()
        yield from (f"{package.root}/{name}" for package in outer for name in package.files)

    return Target(
        label,
        INSTALLED,
        root,
        paths_in(root, files_under(root)),
        (*outer, *packages),
        environment=environment,
        clobbers=clobbered,
        python=python,
    )


def with_guests(target: Target, folders: Sequence[Path]) -> Target:
    """The same environment, with the packages that pip added to it."""
    packages, clobbered = _installed(folders, target.root, guests=True)
    return replace(
        target,
        packages=(*target.packages, *packages),
        clobbers=(*clobbered, *_over_hosts(target.packages, packages)),
        python=_python_of(folders[0].parent),
    )


def _installed(
    folders: Sequence[Path], root: Path, guests: bool = False
) -> tuple[list[Package], tuple[Clobber, ...]]:
    """An installer has held the tags against this machine already."""
    records = list(map(read_record, folders))
    version = re.search(r"/python3\.(\d+)t?/[^/]+$", str(folders[0].parent)) if folders else None
    system = System((3, int(version[1])) if version else OWN_PYTHON)
    packages = [
        replace(package, platform="", tags=(), packager=INSTALLED if guests else None)
        for package in as_packages(records, root, system)
    ]
    return packages, tuple(clobbers(records, packages))


def _over_hosts(hosts: Sequence[Package], guests: Sequence[Package]) -> Iterator[Clobber]:
    """pip uninstalls what it replaces, so a host that has lost its own record is no victim."""
    libraries = {name: guest for guest in guests for name in guest.files if ".so" in name}
    for host in hosts:
        shared = libraries.keys() & host.files
        records = [name for name in host.files if shared and re.search(r"-info/\w", name)]
        if not records or any(os.path.exists(host.root / name) for name in records):
            for name in sorted(shared):
                yield Clobber(host.root / name, (host, libraries[name]), ())


def _python_of(site: Path) -> Path | None:
    """A link to an interpreter that is gone leaves none."""
    if site.name != "site-packages" or len(site.parents) < 4:
        return None
    names = (site.parent.name, "python3", "python")
    programs = (site.parents[2] / "bin" / name for name in names)
    return next((path.resolve() for path in programs if os.path.isfile(path)), None)


def _settings(path: Path) -> dict[str, str]:
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    pairs = (line.partition("=") for line in text.splitlines())
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def _base_sites(settings: dict[str, str], site: Path) -> list[Path]:
    """Those of the Python that it was made from, if it sees them."""
    if settings.get("include-system-site-packages", "").lower() != "true":
        return []
    sites = sites_in(Path(settings.get("home", "/")).resolve().parent)
    return [other for other in sites if other.parent.name == site.parent.name]
