"""The packages in a builder's output folder, a channel or any other folder."""

import os
import re
from pathlib import Path

_PACKAGE = re.compile(r".+\.conda|.+-[^-]+-[^-]+\.tar\.bz2")
# What the builders keep beside their products: downloads, rejects and work folders.
_SCRATCH = re.compile(r"src_cache|pkg_cache|build_cache|broken|bld|test|.+_\d{13}")


def packages_under(folder: Path) -> tuple[list[Path], list[Path]]:
    """The package files at any depth, and the other files."""

    def refuse(error: OSError) -> None:
        raise error

    packages: list[Path] = []
    others: list[Path] = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        is_output = any(re.fullmatch(r"noarch|(linux|osx|win)-\w+", name) for name in folders)
        scratch = {name for name in folders if is_output and _SCRATCH.fullmatch(name)}
        folders[:] = sorted(set(folders) - scratch - {".git", "src_cache", "pkg_cache"})
        for file in (Path(parent, name) for name in sorted(names)):
            (packages if _is_package(file) else others).append(file)
    return packages, others


def _is_package(file: Path) -> bool:
    """Source archives have such names too. A damaged package counts, so that it is refused."""
    if not (_PACKAGE.fullmatch(file.name) and file.is_file()):
        return False
    if file.suffix == ".conda":
        return True
    from hetval.ecosystems.conda.package import read_info  # late: most folders have no package

    return bool(read_info(file, "index.json"))
