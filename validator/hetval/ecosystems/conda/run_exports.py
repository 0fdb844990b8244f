"""The run exports of published packages, read where possible without downloading them."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence

import msgspec
import rattler
from filelock import FileLock
from rattler import RepoDataRecord

from hetval.cache import cache_dir
from hetval.ecosystems.conda import package
from hetval.ecosystems.conda.patches import listed_exports
from hetval.ecosystems.conda.solver import fetch, local_file, unpacked
from hetval.files import digest, write_json

Exports = Mapping[str, Sequence[str]]
KINDS = ("weak", "strong", "noarch", "weak_constrains", "strong_constrains")


def exports_of(record: RepoDataRecord) -> Exports:
    """A package's run exports by kind, as its channel has patched them."""
    listed = listed_exports(record)
    if isinstance(listed, list):  # CEP 34: a bare list is the weak ones
        listed = {"weak": listed}
    if isinstance(listed, dict):
        with contextlib.suppress(msgspec.ValidationError):
            kinds = {kind: listed[kind] for kind in KINDS if kind in listed}
            return msgspec.convert(kinds, dict[str, list[str]])
    return own_exports(record)


def own_exports(record: RepoDataRecord) -> Exports:
    """Those that it was built with, which are all that conda-build reads."""
    if file := local_file(record):
        return package.run_exports(file)
    saved = cache_dir("run-exports") / f"{digest(record.url, record.sha256)}.json"
    if not saved.exists():
        with FileLock(saved.parent / "lock"):
            write_json(saved, _download(record))
    return msgspec.json.decode(saved.read_bytes(), type=dict[str, list[str]])


def _download(record: RepoDataRecord) -> Exports:
    try:
        found = asyncio.run(rattler.RunExportsJson.from_remote_url(rattler.Client(), record.url))
    except Exception:  # rattler's errors share no base class
        # Its ranged reader rejects some valid archives, which it can still unpack whole.
        fetch([record])
        file = unpacked(record) / "info/run_exports.json"
        found = rattler.RunExportsJson.from_path(file) if file.exists() else None
    return {kind: getattr(found, kind) for kind in KINDS} if found else {}
