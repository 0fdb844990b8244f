"""The specs in a view. It has each one's metadata in .spack/NAME."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from hetval.ecosystems.spack.folders import META, SPEC_FILE
from hetval.ecosystems.spack.installed import Installed, in_prefix
from hetval.ecosystems.spack.prefix import Prefixes, read_spec, reading
from hetval.files import files_under


def read_view(view: Path, prefixes: Prefixes) -> tuple[list[Installed], list[Path]]:
    """Its specs, and the files that none of them brought.

    A link stands for the file in the store. A copy was relocated, and is judged where it lies.
    """
    specs, others = [], set(files_under(view, skip=(META,)))
    for file in sorted(view.glob(f"{META}/*/spec.json")):
        if file.is_symlink():
            prefix = view.joinpath(file.parent, file.readlink()).parents[1]
            names = set(files_under(prefix)) if prefix.is_dir() else set()
        else:
            prefix, names = _installed_files(file.with_name("install_manifest.json"))
        others -= names
        if file.is_symlink() or _is_same(file, prefix / SPEC_FILE):
            specs.append(in_prefix(prefix, prefixes))
        else:
            key, node = next(iter(read_spec(file).items()))
            prefixes.add_copy(key, view, [name for name in names if os.path.lexists(view / name)])
            specs.append(Installed(node, file, partial(prefixes.target, view, file)))
    return specs, [view / name for name in others]


def linked_prefixes(view: Path) -> Iterator[Path]:
    """Those that a view of links leads to."""
    return (file.resolve().parents[1] for file in view.glob(f"{META}/*/spec.json"))


def _installed_files(manifest: Path) -> tuple[Path, set[str]]:
    """The manifest lists the prefix and all that is in it."""
    with reading(manifest):
        paths = list(json.loads(manifest.read_bytes()))
        prefix = os.path.commonpath(paths)
    names = (path.removeprefix(f"{prefix}/") for path in paths if not os.path.isdir(path))
    return Path(prefix), {name for name in names if not name.startswith(("/", f"{META}/"))}


def _is_same(one: Path, other: Path) -> bool:
    return other.exists() and one.samefile(other)
