"""Files under a package's `info/`, read where possible without downloading the package."""

import asyncio
import contextlib
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import rattler
from filelock import FileLock
from rattler import RepoDataRecord

from hetval import stored
from hetval.cache import cache_dir
from hetval.ecosystems.conda import package
from hetval.ecosystems.conda.solver import local_file
from hetval.errors import UnavailableError
from hetval.files import digest, write_json


def info_of(record: RepoDataRecord, *names: str) -> dict[str, str]:
    """The text of those that it has."""
    if file := local_file(record):
        return _decoded(package.read_info(file, *names))
    saved = cache_dir("package-info") / f"{digest(record.url, record.sha256, names)}.json"
    if not saved.exists():
        try:
            found = asyncio.run(_download(record.url, names))
        except Exception as error:  # rattler's errors share no base class
            raise UnavailableError(f"{record.file_name} could not be read: {error}") from error
        with FileLock(saved.parent / "lock"):
            write_json(saved, _decoded(found))
    return stored.load(saved, dict[str, str])


def _decoded(files: Mapping[str, bytes]) -> dict[str, str]:
    return {name: data.decode("utf-8-sig", "replace") for name, data in files.items()}


async def _download(url: str, names: Sequence[str]) -> dict[str, bytes]:
    from rattler.package_streaming import PackageArchive, download_to_path

    with contextlib.suppress(Exception):  # its ranged reader rejects some valid archives
        archive = await PackageArchive.from_url(rattler.Client(), url)
        found = await archive.read_files(f"info/{name}" for name in names)
        return {name: data for name in names if (data := found[f"info/{name}"]) is not None}
    with tempfile.TemporaryDirectory(dir=cache_dir("work")) as folder:
        file = Path(folder, "package.conda" if url.endswith(".conda") else "package.tar.bz2")
        await download_to_path(rattler.Client(), url, file)
        return package.read_info(file, *names)
