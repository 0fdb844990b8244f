"""What a package that was read alone may have lacked, so that it is read again only for that."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from rattler import RepoDataRecord

from hetval.ecosystems.conda.contents import files_of
from hetval.ecosystems.conda.solver import fetch
from hetval.facts.headers.catalog import is_header
from hetval.model.abi import Snapshot

# `#include`, `#include_next` and `__has_include`. A macro may stand for the name.
_INCLUDE = re.compile(rb"""include(?:_next)?[ \t(]*[<"]([^>"\n]+)""")
_COMPUTED = re.compile(rb"#[ \t]*include[ \t]+[\w\\/]")
_TOOLKITS = re.compile(r"^targets/[^/]+/(?=include/)")


def wanted_files(alone: Snapshot, files: Iterable[Path], root: Path) -> set[str] | None:
    """The paths in a prefix that its headers could include. None if anything might help it."""
    if any(gap.what != "headers" for gap in alone.unchecked):
        return None
    names, folders = set[str](), {"include"}
    for path in (path for path in files if is_header(path, root)):
        if path.is_dir() or not path.exists() or _COMPUTED.search(text := path.read_bytes()):
            return None
        names.update(name.decode(errors="replace") for name in _INCLUDE.findall(text))
        folders.update(map(str, path.relative_to(root).parents))
    return {posixpath.normpath(f"{folder}/{name}") for folder in folders for name in names}


def may_supply(records: Sequence[RepoDataRecord], own: set[str], wanted: set[str] | None) -> bool:
    """Whether the packages of a solution, other than those named `own`, have any of these."""
    if wanted is None:
        return True
    fetch(records)
    others = (record for record in records if record.name.normalized not in own)
    paths = (path for record in others for path in files_of(record))
    return any(path in wanted or _TOOLKITS.sub("", path) in wanted for path in paths)
