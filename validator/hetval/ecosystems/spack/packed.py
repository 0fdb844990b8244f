"""The specs of a build cache, read and unpacked without Spack. No signature is verified."""

import gzip
import json
import os
import re
import shutil
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from hetval.ecosystems.spack.folders import META
from hetval.errors import InputError, UnavailableError
from hetval.files import sha256_file

_BUILD_INFO = f"{META}/binary_distribution"
_SPEC, _FILES = "application/vnd.spack.spec.", "application/vnd.spack.install."


def spec_in(cache: Path, manifest: Path) -> Path:
    """The file of the concrete spec that a manifest stands for."""
    with _whole(manifest):
        return _blob(cache, manifest, _SPEC)


def unpack(cache: Path, manifest: Path, prefix: Path, prefixes: Mapping[str, Path]) -> None:
    """Install its files in `prefix`, as if it and its dependencies had been built in `prefixes`."""
    import yaml

    with _whole(manifest), tarfile.open(_blob(cache, manifest, _FILES)) as archive:
        name = min((n for n in archive.getnames() if n.endswith(_BUILD_INFO)), key=len)
        try:
            info = yaml.safe_load(archive.extractfile(name) or b"")
        except yaml.YAMLError as error:
            raise ValueError(f"{_BUILD_INFO} is not YAML") from error
        built = info["hash_to_prefix"].items()
        moves = {os.fsencode(old): bytes(prefixes[key]) for key, old in built if key in prefixes}
        links = _extract(archive, name.removesuffix(_BUILD_INFO), prefix)
        for kind in ("binaries", "textfiles"):
            for file in (_inside(prefix, name) for name in info[f"relocate_{kind}"]):
                file.write_bytes(relocated(file.read_bytes(), moves, padded=kind == "binaries"))
        for link, end in links.items():  # last, so that nothing is written through one
            if link.parent.resolve() != link.parent:
                raise ValueError(f"{link.name} lies behind a link")
            link.symlink_to(os.fsdecode(relocated(os.fsencode(end), moves, padded=False)))


def relocated(data: bytes, moves: Mapping[bytes, bytes], *, padded: bool) -> bytes:
    """With new prefixes for old. In a binary, leading slashes make up the length."""

    def moved(match: re.Match[bytes]) -> bytes:
        old, new = match[0], moves[match[0]]
        if padded and len(new) > len(old):
            raise UnavailableError(
                f"a spec that was built in {os.fsdecode(old)} can't be moved to the longer "
                f"{os.fsdecode(new)}: set TMPDIR to a shorter path"
            )
        return new.rjust(len(old), b"/") if padded else new

    longest_first = sorted(moves, key=len, reverse=True)
    return re.sub(b"|".join(map(re.escape, longest_first)), moved, data) if moves else data


def _extract(archive: tarfile.TarFile, top: str, prefix: Path) -> dict[Path, str]:
    """Write the files under `top`. Returns the symbolic links, which are still to be made."""
    links = {}
    for member in archive:
        if not member.name.startswith(top) or member.isdir():
            continue
        file = _inside(prefix, member.name.removeprefix(top))
        file.parent.mkdir(parents=True, exist_ok=True)
        if member.issym():
            links[file] = member.linkname
        elif member.islnk():  # only one of its names is listed for relocation
            file.hardlink_to(_inside(prefix, member.linkname.removeprefix(top)))
        elif content := archive.extractfile(member):
            with file.open("wb") as copy:
                shutil.copyfileobj(content, copy)
            file.chmod(0o755 if member.mode & 0o100 else 0o644)
    return links


def _inside(prefix: Path, name: str) -> Path:
    if name.startswith("/") or ".." in PurePosixPath(name).parts:
        raise ValueError(f"{name} lies outside its prefix")
    return prefix / name


def _blob(cache: Path, manifest: Path, kind: str) -> Path:
    text = manifest.read_text(encoding="utf-8")  # a signature surrounds the JSON
    entries = json.JSONDecoder().raw_decode(text, text.index("{"))[0]["data"]
    checksum: str = {e["mediaType"].startswith(kind): e["checksum"] for e in entries}[True]
    blob = cache / "blobs" / "sha256" / checksum[:2] / checksum
    if not blob.is_file() or sha256_file(blob) != checksum:
        raise ValueError(f"{blob} is missing, or has other contents")
    return blob


@contextmanager
def _whole(manifest: Path) -> Iterator[None]:
    damage = (ValueError, LookupError, TypeError, AttributeError, RecursionError, EOFError)
    try:
        yield
    except (*damage, tarfile.TarError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{manifest} is damaged: {error}") from error
