"""A channel's own list of its packages' run exports (CEP 12), which holds its patches."""

import functools
import io
import json
import re
import shutil
import threading
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
import zstandard
from rattler import RepoDataRecord

from hetval.cache import cache_dir
from hetval.ecosystems.conda.network import Network
from hetval.errors import UnavailableError
from hetval.files import digest, file_url_path
from hetval.progress import say

_NAMES = ("run_exports.json.zst", "run_exports.json")
_LOCK = threading.Lock()


class _Table(msgspec.Struct, rename={"conda": "packages.conda"}):
    """Entries stay undecoded, since a channel may have a million."""

    packages: dict[str, msgspec.Raw] = {}
    conda: dict[str, msgspec.Raw] = {}


def listed_exports(record: RepoDataRecord) -> object:
    """What its channel says that it exports; `None` if the channel doesn't say."""
    if not record.channel:
        return None
    indexed = json.loads(record.to_json()).get("run_exports")
    folder = f"{record.channel.rstrip('/')}/{record.subdir}"
    with _LOCK:
        if indexed is not None and _is_sharded(folder):  # which spares a large download
            return indexed
        entry = _entries(folder, _stamp(folder)).get(record.file_name)
    found = msgspec.json.decode(entry) if entry else None
    return found.get("run_exports") if isinstance(found, dict) else indexed


def forget_patches() -> None:
    """Ask the servers again."""
    _entries.cache_clear()


@functools.cache
def _is_sharded(folder: str) -> bool:
    """Whether a server's records come from shards (CEP 16), which hold the patches too."""
    try:
        return not file_url_path(folder) and bool(_read(f"{folder}/repodata_shards.msgpack.zst"))
    except UnavailableError:
        return False


def _stamp(folder: str) -> object:
    """What changes when a local channel is patched."""
    path = file_url_path(folder)
    files = (path / name for name in _NAMES) if path else ()
    return tuple((f.stat().st_mtime_ns, f.stat().st_size) for f in files if f.is_file())


@functools.cache
def _entries(folder: str, stamp: object) -> Mapping[str, msgspec.Raw]:
    for name in _NAMES:
        try:
            if (data := _read(f"{folder}/{name}")) is None:
                continue
            if name.endswith(".zst"):
                data = zstandard.ZstdDecompressor().stream_reader(io.BytesIO(data)).readall()
            table = msgspec.json.decode(data, type=_Table)
            return table.packages | table.conda
        except (UnavailableError, OSError, msgspec.DecodeError, zstandard.ZstdError) as error:
            # rattler-build, too, goes on with what the packages say.
            say(f"A channel's {name} is left out, being unreadable: {error}")
    return {}


def _read(url: str) -> bytes | None:
    """A server's file is kept only for a run that is offline."""
    file = file_url_path(url) or cache_dir("run-exports") / digest(url)
    if not (file_url_path(url) or (network := Network()).settings.offline):
        with TemporaryDirectory(dir=cache_dir("work")) as folder:
            try:
                network.download({(fresh := Path(folder, "file")): url})
                shutil.move(fresh, file)
            except UnavailableError as error:
                if not re.search(r"\(40[34] ", str(error)):  # object stores say 403 for "absent"
                    raise
                file.unlink(missing_ok=True)
    return file.read_bytes() if file.is_file() else None
