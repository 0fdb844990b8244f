"""Read one `.whl` file's metadata, and vet it before anything unpacks it.

Source: "Binary distribution format" in the Python Packaging User Guide.
"""

import csv
import io
import posixpath
import struct
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.tags import Tag
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from hetval.cache import cache_dir
from hetval.errors import InputError
from hetval.files import digest, replacing
from hetval.processes import locked

MAX_FILES = 200_000
MAX_PATH = 1024  # bytes
MAX_METADATA = 64 << 20  # one of METADATA, WHEEL and RECORD, or the list of entries
MAX_UNPACKED = 32 << 30
MAX_RATIO = 200  # unpacked size to packed size; real wheels stay under 20
ALWAYS_ALLOWED = 256 << 20  # the ratio applies beyond this

_DAMAGE = (
    *(EOFError, ValueError, RuntimeError, NotImplementedError),
    *(csv.Error, struct.error, zipfile.BadZipFile, zlib.error),
)


class Wheel(NamedTuple):
    """A wheel file that has been vetted."""

    path: Path
    name: str
    version: Version
    tags: frozenset[Tag]
    python: SpecifierSet  # its Requires-Python
    files: tuple[str, ...]
    largest: int  # bytes in its largest file
    metadata: str


def read_wheel(path: Path) -> Wheel:
    """Refuse a wheel that is damaged, too large, or would write outside its folder."""
    try:
        name, version, _, tags = parse_wheel_filename(path.name[:-4] + path.name[-4:].lower())
    except ValueError as error:
        form = "NAME-VERSION-PYTHON-ABI-PLATFORM.whl"
        raise InputError(f"{path} is not named {form}, so no installer takes it") from error
    try:
        with _Bounded(path) as file, zipfile.ZipFile(file) as archive:
            entries = archive.infolist()
            _check_sizes(entries, path.stat().st_size)
            _check_entries(entries)
            python, metadata = _check_metadata(archive, name, version)
    except zipfile.BadZipFile as error:
        raise InputError(f"{path} is cut off, damaged or not a zip archive: {error}") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is not a valid wheel: {error}") from error
    files = tuple(entry.filename for entry in entries)
    largest = max(entry.file_size for entry in entries)
    return Wheel(path.absolute(), name, version, tags, python, files, largest, metadata)


def outline(wheel: Wheel) -> Path:
    """A wheel with its metadata alone, to resolve with: uv would unpack and hash all of it."""
    path = cache_dir("wheels", "outlines", digest(wheel.metadata)) / wheel.path.name
    info = "-".join(path.name.split("-")[:2]) + ".dist-info"
    if not path.exists():
        with (
            locked(path.with_suffix(".lock")),
            replacing(path) as partial,
            zipfile.ZipFile(partial, "w") as file,
        ):
            file.writestr(f"{info}/METADATA", wheel.metadata)
            file.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            file.writestr(f"{info}/RECORD", "")
    return path


class _Bounded(io.FileIO):
    """zipfile reads the whole list of entries at once, before they can be counted."""

    def read(self, size: int | None = -1) -> bytes:
        if size and size > MAX_METADATA:
            raise ValueError(f"its list of files is over the limit of {MAX_METADATA >> 20} MiB")
        return super().read(size)


def _check_sizes(entries: list[zipfile.ZipInfo], packed: int) -> None:
    if len(entries) > MAX_FILES:
        raise ValueError(f"it has more files than the limit, {MAX_FILES:,}")
    size = sum(entry.file_size for entry in entries)
    if size > MAX_UNPACKED:
        raise ValueError(f"it unpacks to more than the limit, {MAX_UNPACKED >> 30} GiB")
    if size > max(ALWAYS_ALLOWED, packed * MAX_RATIO):
        raise ValueError(f"it unpacks to more than the limit, {MAX_RATIO} times its size")


def _check_entries(entries: list[zipfile.ZipInfo]) -> None:
    seen: dict[str, int] = {}
    for entry in entries:
        name = entry.filename
        _check_path(name)
        if seen.setdefault(posixpath.normpath(name), entry.CRC) != entry.CRC:
            raise ValueError(f"it holds two different files named {name!r}")


def _check_path(name: str) -> None:
    if len(name.encode()) > MAX_PATH:
        raise ValueError(f"a path is longer than the limit, {MAX_PATH:,} bytes: {name[:80]!r}")
    if name.startswith(("/", "\\")) or ".." in name.replace("\\", "/").split("/"):
        raise ValueError(f"the path {name!r} leaves its folder")


def _check_metadata(
    archive: zipfile.ZipFile, name: str, version: Version
) -> tuple[SpecifierSet, str]:
    tops = {entry.partition("/")[0] for entry in archive.namelist()}
    folders = sorted(top for top in tops if top.endswith(".dist-info"))
    if len(folders) != 1:
        raise ValueError(f"it has {len(folders) or 'no'} .dist-info folders, and must have one")
    texts = {
        part: _text(archive, f"{folders[0]}/{part}") for part in ("METADATA", "WHEEL", "RECORD")
    }
    rows = [row for row in csv.reader(io.StringIO(texts["RECORD"], newline="")) if row]
    if not rows:
        raise ValueError("its RECORD is empty")
    for row in rows:
        _check_path(row[0])
    fields, _ = parse_email(texts["METADATA"])
    if "name" not in fields or "version" not in fields:
        raise ValueError("its METADATA gives no Name or no Version")
    if (canonicalize_name(fields["name"]), Version(fields["version"]).public) != (
        name,
        version.public,
    ):
        raise ValueError(f"its METADATA is that of {fields['name']} {fields['version']}")
    for line in fields.get("requires_dist", ()):
        Requirement(line)
    return SpecifierSet(fields.get("requires_python", "")), texts["METADATA"]


def _text(archive: zipfile.ZipFile, name: str) -> str:
    if name not in archive.NameToInfo:
        raise ValueError(f"it has no {name}")
    if archive.getinfo(name).file_size > MAX_METADATA:
        raise ValueError(f"{name} is over the limit of {MAX_METADATA >> 20} MiB")
    with archive.open(name) as file:
        return file.read(MAX_METADATA).decode("utf-8-sig", "replace")
