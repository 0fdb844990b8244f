"""Read one `.conda` or `.tar.bz2` file, and vet it before anything unpacks it."""

import bisect
import bz2
import contextlib
import hashlib
import json
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar, cast

import msgspec
import zstandard

from hetval.cache import cache_dir
from hetval.errors import InputError
from hetval.files import sha256_file

if TYPE_CHECKING:
    from rattler import RepoDataRecord

Shape = TypeVar("Shape")

SUFFIXES = (".conda", ".tar.bz2")

MAX_FILES = 200_000
MAX_PATH = 1024  # bytes; macOS allows no more
MAX_METADATA = 64 << 20  # one file in info/, or one tar header
MAX_UNPACKED = 32 << 30
MAX_RATIO = 200  # unpacked size to packed size; real packages stay under 30
ALWAYS_ALLOWED = 512 << 20  # the ratio applies beyond this

# The installer takes paths from these too, not only from the archive's own names.
_PATH_LISTS = ("info/index.json", "info/paths.json", "info/files", "info/link.json")
_DAMAGE = (
    *(EOFError, OSError, ValueError, RuntimeError, NotImplementedError),
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, zstandard.ZstdError),
)


class _Index(msgspec.Struct):
    name: str
    version: str
    build: str
    python_site_packages_path: Any = None  # any empty value means none


class _Link(msgspec.Struct):
    noarch: dict[str, Any] = {}


class _Entry(msgspec.Struct):
    _path: str


class _Paths(msgspec.Struct):
    paths: list[_Entry]


def is_package(path: Path) -> bool:
    """Whether the name is that of a conda package."""
    return path.name.endswith(SUFFIXES)


def read_info(path: Path, *names: str) -> dict[str, bytes]:
    """Those of the named files under `info/` that exist. A `.conda`'s payload is not read."""
    found: dict[str, bytes] = {}
    wanted = {f"info/{name}": name for name in names}
    with _reading(path):
        for tar, member in _members(path, "info"):
            name = wanted.get(posixpath.normpath(member.name))
            if name and member.isfile():
                found[name] = _content(tar, member)
            if len(found) == len(wanted):
                break
    return found


def read_json(path: Path, name: str) -> dict[str, Any]:
    """A JSON file under `info/`, such as `index.json`; empty if the package has none."""
    with _reading(path):
        return _decode(read_info(path, name), name, dict[str, Any])


def run_exports(path: Path) -> dict[str, tuple[str, ...]]:
    """The package's run exports by kind: `weak`, `strong`, `weak_constrains` and so on."""
    with _reading(path):
        name = "run_exports.json"
        return stated_exports(_decode(read_info(path, name), name, object))


def stated_exports(stated: object) -> dict[str, tuple[str, ...]]:
    """The same from the data of a run_exports.json. Malformed data is a `ValueError`."""
    if isinstance(stated, list):  # CEP 34: a bare list is the weak ones
        stated = {"weak": stated}
    kinds = _convert(stated, "run_exports.json", dict[str, Any])
    kinds.pop("schema_version", None)
    return _convert(kinds, "run_exports.json", dict[str, tuple[str, ...]])


def record_for(path: Path) -> "RepoDataRecord":
    """The vetted package as a record for `Solver.solve(extra=...)` and `install`.

    rattler's cache is keyed by name, version and build. The record's SHA-256 is what makes it
    unpack again when it holds another file of that name.
    """
    from rattler import RepoDataRecord

    from hetval.ecosystems.conda.waiting import wait_for

    vet(path)
    try:
        record = wait_for(RepoDataRecord.from_package_archive(path.absolute()))
    except Exception as error:  # rattler's errors share no base class
        raise InputError(f"{path} is not a valid conda package: {error}") from error
    with path.open("rb") as file:
        record.md5 = hashlib.file_digest(file, "md5").digest()
    return record


def unpack(path: Path, folder: Path) -> None:
    """Vet the package and unpack it into a new folder, with its prefix placeholders intact."""
    from rattler.package_streaming import extract

    vet(path)
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):  # a link that is already there could lead out of it
        raise InputError(f"cannot unpack {path.name}: {folder} is not empty")
    try:
        extract(path, folder)
    except OSError as error:
        raise InputError(f"{path} could not be unpacked: {error}") from error


def vet(path: Path) -> None:
    """Refuse a package that is damaged, too large, or would write outside its folder.

    A link may point anywhere, as those of `external` builds do; nothing may be written through
    one. The answer is remembered by the file's SHA-256.
    """
    passed = cache_dir("vetted") / sha256_file(path)
    if passed.exists():
        return
    kinds: dict[str, bytes] = {}
    info: dict[str, bytes] = {}
    with _reading(path):
        for tar, member in _members(path, "info", "pkg"):
            name = _inside(member.name)
            if not (member.isfile() or member.isdir() or member.issym() or member.islnk()):
                raise ValueError(f"{member.name!r} is a device or a pipe")
            if member.islnk() and kinds.get(_inside(member.linkname)) not in tarfile.REGULAR_TYPES:
                raise ValueError(f"{member.name!r} is a hard link to a file that it doesn't hold")
            if name in kinds and tarfile.SYMTYPE in (kinds[name], member.type):
                raise ValueError(f"{member.name!r} would be written through a link")
            kinds[name] = member.type
            if name in _PATH_LISTS:
                info[name.removeprefix("info/")] = _content(tar, member)
        _refuse_writing_through_links(kinds)
        for listed in _listed_paths(info):
            if _inside(listed) not in kinds:
                raise ValueError(f"it lists {listed!r} but doesn't hold it")
    passed.touch()


def _refuse_writing_through_links(kinds: dict[str, bytes]) -> None:
    names = sorted(kinds)
    for link in (name for name in names if kinds[name] == tarfile.SYMTYPE):
        first = bisect.bisect(names, f"{link}/")
        if link == "." or (first < len(names) and names[first].startswith(f"{link}/")):
            raise ValueError(f"files would be written through the link {link!r}")


def _listed_paths(info: dict[str, bytes]) -> list[str]:
    """The files that the installer will link. The other names that it makes paths of are vetted."""
    if "index.json" not in info:
        raise ValueError("it has no info/index.json")
    index = _decode(info, "index.json", _Index)
    scripts = _decode(info, "link.json", _Link).noarch.get("entry_points") or []
    if not isinstance(scripts, str | dict):  # as a recipe may have given them
        scripts = _convert(scripts, "link.json", list[str])
    for word in (index.name, index.version, index.build, *scripts):
        if "/" in word:
            raise ValueError(f"{word!r} in its metadata would lead out of its folder")
    _inside(_convert(index.python_site_packages_path or ".", "index.json", str))
    if "paths.json" not in info:
        return [line for line in info.get("files", b"").decode().splitlines() if line]
    return [entry._path for entry in _decode(info, "paths.json", _Paths).paths]


def _inside(name: str) -> str:
    if len(name.encode(errors="replace")) > MAX_PATH:
        raise ValueError(f"it holds a path of over {MAX_PATH:,} bytes")
    if name.startswith("/") or ".." in name.split("/"):
        raise ValueError(f"{name!r} would be written outside its folder")
    return posixpath.normpath(name)


def _decode(info: dict[str, bytes], name: str, shape: type[Shape]) -> Shape:
    text = info.get(name, b"{}")
    if text.count(b",") > 10 * MAX_FILES:  # each value takes far more memory than its text
        raise ValueError(f"info/{name} has more entries than {MAX_FILES:,} files would need")
    return _convert(json.loads(text), name, shape)  # msgspec's own parser refuses a BOM or NaN


def _convert(value: object, name: str, shape: type[Shape]) -> Shape:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise ValueError(f"its metadata in info/{name} is malformed: {error}") from error


def _content(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    if not member.isfile() or member.size > MAX_METADATA:
        raise ValueError(f"{member.name} is not a plain file of at most {MAX_METADATA >> 20} MiB")
    return cast(IO[bytes], tar.extractfile(member)).read()


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is cut off or corrupt: {error}") from error
    except _DAMAGE as error:
        raise InputError(f"{path} is not a valid conda package: {error}") from error


def _members(path: Path, *parts: str) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """Every entry of a `.conda`'s named parts, or of a whole `.tar.bz2`, within the limits."""
    limit = min(MAX_UNPACKED, max(ALWAYS_ALLOWED, MAX_RATIO * path.stat().st_size))
    files = size = 0
    for stream in _tar_streams(path, parts):
        source = _Forward(stream, limit)
        with tarfile.open(fileobj=cast(IO[bytes], source), mode="r:") as tar:
            while member := tar.next():
                tar.members.clear()  # type: ignore[attr-defined]  # it would keep every header
                files, size = files + 1, size + member.size
                if files > MAX_FILES:
                    raise ValueError(f"it holds more than {MAX_FILES:,} files")
                source.refuse_beyond(size)
                yield tar, member
        while source.read(1 << 20):  # the checksums are at the end
            pass


def _tar_streams(path: Path, parts: tuple[str, ...]) -> Iterator[IO[bytes]]:
    if not path.name.endswith(".conda"):
        with bz2.open(path) as stream:
            yield stream
        return
    with zipfile.ZipFile(path) as outer:
        tars = [name for name in outer.namelist() if name.endswith(".tar.zst")]
        if sorted(name.partition("-")[0] for name in tars) != ["info", "pkg"]:
            raise ValueError("it must hold one info-*.tar.zst and one pkg-*.tar.zst")
        for name in sorted(outer.namelist()):
            with outer.open(name) as packed:  # this checks the entry's header
                if name in tars and name.startswith(parts):
                    decompressor = zstandard.ZstdDecompressor()
                    yield decompressor.stream_reader(packed, read_across_frames=True)


class _Forward:
    """A decompressed stream as `tarfile` wants it: it seeks only forward, and not without end."""

    def __init__(self, stream: IO[bytes], limit: int):
        self._stream, self._limit, self._position = stream, limit, 0

    def refuse_beyond(self, size: int) -> None:
        if size > self._limit:
            raise ValueError(f"it unpacks to over {self._limit >> 20:,} MiB, the limit at its size")

    def read(self, size: int) -> bytes:
        if not 0 <= size <= MAX_METADATA:
            raise ValueError(f"it has a tar header of over {MAX_METADATA >> 20} MiB")
        data = self._stream.read(size)
        self._position += len(data)
        self.refuse_beyond(self._position)
        return data

    def seek(self, position: int) -> None:
        if position < self._position:
            raise ValueError("its tar entries overlap")
        while self._position < position:
            if not self.read(min(position - self._position, 1 << 20)):
                raise EOFError("a file in it ends early")

    def tell(self) -> int:
        return self._position
