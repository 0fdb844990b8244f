"""Concrete specs with their files, from a build cache or a store. Spack is not needed."""

import gzip
import json
import posixpath
import tarfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from hetval.ecosystems.spack import bundle, versions
from hetval.ecosystems.spack.prefix import META, Node
from hetval.ecosystems.spack.solution import Solution
from hetval.errors import InputError
from hetval.files import sha256_file


class Build:
    """One hash. What takes reading is read when it is first asked for."""

    def __init__(self, name: str, key: str, record: Path):
        self.name, self.hash, self._record = name, key, record

    def __str__(self) -> str:
        return f"{self.name}@{self.version}/{self.hash[:7]}"

    @cached_property
    def spec(self) -> Solution:
        """Its node and those below it."""
        with _reading(self._record):
            spec = Solution(True, json.loads(self._spec_text())["spec"])
            spec.closure(), spec.root["version"], spec.root["arch"], spec.root["parameters"]
        return spec

    @property
    def node(self) -> Node:
        """As in spec.json."""
        return self.spec.root

    @property
    def version(self) -> str:
        """As Spack writes it."""
        return str(self.node["version"])

    @cached_property
    def age(self) -> tuple[versions.Version, int]:
        """Sorts by version, and then by when it was published or installed."""
        return versions.parse(self.version), self._record.stat().st_mtime_ns

    @property
    def identity(self) -> str:
        """What changes when its files do, if anything is known to."""
        return ""

    @cached_property
    def recipe(self) -> str:
        """The package.py that it was built from; empty if it has none."""
        files = sorted(self._record.parent.glob("repos/**/packages/*/package.py"))
        own = (file for file in files if self._is_own_recipe(str(file)))
        return next((file.read_text("utf-8", "replace") for file in own), "")

    def prefix(self, folder: Path, wanted: Callable[[str], bool] = bool) -> Path:
        """Where it is installed. If it isn't, the `wanted` files are unpacked under `folder`."""
        return self._record.parents[1]

    def _spec_text(self) -> bytes:
        return self._record.read_bytes()

    def _is_own_recipe(self, path: str) -> bool:
        folder, file = path.split("/")[-2:]
        return file == "package.py" and folder.replace("_", "-").lstrip("-") == self.name


class _Packed(Build):
    """Its record is a manifest, which names the archive and then the spec."""

    @cached_property
    def _blobs(self) -> list[Path]:
        return bundle.blobs(self._record.parents[4], self._record)

    @property
    def identity(self) -> str:
        return self._blobs[0].name

    @cached_property
    def recipe(self) -> str:
        with self._archive() as archive:
            for member in archive:
                own = f"/{META}/repos/" in member.name and self._is_own_recipe(member.name)
                if own and (content := archive.extractfile(member)):
                    return content.read().decode(errors="replace")
        return ""

    def prefix(self, folder: Path, wanted: Callable[[str], bool] = bool) -> Path:
        prefix = folder / f"{self.name}-{self.hash}"
        with self._archive() as archive:
            marks = (name for name in archive.getnames() if name.endswith(f"/{META}/spec.json"))
            built_at = min(marks, key=len).removesuffix(f"{META}/spec.json")
            moved = (_moved(member, built_at) for member in archive)
            members = [member for member in moved if member and wanted(member.name)]
            archive.extractall(prefix, members, filter="data")
        return prefix

    def _spec_text(self) -> bytes:
        return gzip.decompress(self._verified(1).read_bytes())

    @contextmanager
    def _archive(self) -> Iterator[tarfile.TarFile]:
        with _reading(self._record), tarfile.open(self._verified(0)) as archive:
            yield archive

    def _verified(self, number: int) -> Path:
        if sha256_file(blob := self._blobs[number]) != blob.name:
            raise ValueError(f"{blob.name} has other contents")
        return blob


def in_build_cache(cache: Path) -> list[Build]:
    """Its manifests count, and not its index, which may lag behind them."""
    return [_Packed(file.parent.name, key, file) for key, file in bundle.manifests(cache).items()]


def in_store(root: Path) -> list[Build]:
    """What its database lists as installed, without the externals."""
    with _reading(index := root / ".spack-db" / "index.json"):
        installs = json.loads(index.read_bytes())["database"]["installs"].items()
        return [
            Build(item["spec"]["name"], key, Path(item["path"], META, "spec.json"))
            for key, item in installs
            if item["installed"] and not item["spec"].get("external")
        ]


def _moved(member: tarfile.TarInfo, built_at: str) -> tarfile.TarInfo | None:
    """The member with paths that start at the prefix; nothing if it lies or leads outside."""
    if not member.name.startswith(built_at):
        return None
    name, link = member.name.removeprefix(built_at), member.linkname
    if member.issym():
        folder = posixpath.dirname(f"/{member.name}")
        if not (goal := posixpath.normpath(posixpath.join(folder, link))).startswith(f"/{built_at}"):
            return None
        link = posixpath.relpath(goal, folder)
    return member.replace(name=name, linkname=link.removeprefix(built_at), deep=False)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    broken = (EOFError, tarfile.TarError, zlib.error, gzip.BadGzipFile, FileNotFoundError)
    try:
        yield
    except (*broken, ValueError, LookupError, TypeError, AttributeError, StopIteration) as error:
        raise InputError(f"{file} can't be read: {error!r}") from error
