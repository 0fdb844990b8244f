"""Files under a package's `info/`, read where possible without downloading the package."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import rattler
from filelock import FileLock
from rattler import RepoDataRecord

from hetval import stored
from hetval.cache import cache_dir
from hetval.ecosystems.conda import package
from hetval.ecosystems.conda.network import Network, file_in
from hetval.ecosystems.conda.solver import local_file, unpacked
from hetval.errors import InputError, UnavailableError
from hetval.files import digest, write_json


def info_of(record: RepoDataRecord, *names: str) -> dict[str, str]:
    """The text of those that it has."""
    if file := local_file(record):
        return _decoded(package.read_info(file, *names))
    saved = cache_dir("package-info") / f"{digest(record.url, record.sha256, names)}.json"
    if not saved.exists():
        found = _download(record, names)
        with FileLock(saved.parent / "lock"):
            write_json(saved, _decoded(found))
    return stored.load(saved, dict[str, str])


def _decoded(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: data.decode("utf-8-sig", "replace") for name, data in files.items()}


def _download(record: RepoDataRecord, names: Sequence[str]) -> dict[str, bytes]:
    from rattler.package_streaming import PackageArchive

    async def by_ranges(client: rattler.Client) -> dict[str, bytes]:
        archive = await PackageArchive.from_url(client, record.url)
        found = await archive.read_files(f"info/{name}" for name in names)
        return {name: data for name in names if (data := found[f"info/{name}"]) is not None}

    if (info := unpacked(record) / "info").is_dir():
        return {name: (info / name).read_bytes() for name in names if (info / name).is_file()}
    if (found := (network := Network()).glimpse(by_ranges)) is not None:
        return found
    with tempfile.TemporaryDirectory(dir=cache_dir("work")) as folder:
        network.download({(file := file_in(Path(folder), record)): record})
        try:
            return package.read_info(file, *names)
        except InputError as error:
            raise UnavailableError(f"{record.file_name} could not be read: {error}") from error
