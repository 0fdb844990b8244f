"""A variant's artifact: a tar of a Spack build cache that holds it and its run-time dependencies.

The layout is Spack's own (version 3): a manifest for each spec names its blobs by SHA-256.
"""

import re
import shutil
import tarfile
from collections.abc import Iterable
from pathlib import Path

from hetval.errors import InputError
from hetval.files import sha256_file

SUFFIX = ".spack.tar"
LAYOUT = "v3/layout.json"
_MANIFEST = re.compile(r"v3/manifests/spec/\w[\w-]*/[^/]+-([a-z2-7]{32})\.spec\.manifest\.json")
_BLOB = re.compile(r"blobs/sha256/[0-9a-f]{2}/([0-9a-f]{64})")


def manifests(cache: Path) -> dict[str, Path]:
    """The specs in a build cache, by hash."""
    files = sorted(cache.glob("v3/manifests/spec/*/*"))
    matches = (_MANIFEST.fullmatch(file.relative_to(cache).as_posix()) for file in files)
    return {match[1]: cache / match[0] for match in matches if match}


def blobs(cache: Path, manifest: Path) -> list[Path]:
    """The files that a manifest names. A signed manifest is not JSON, so it is searched."""
    checksums = re.findall(r'"checksum": *"([0-9a-f]{64})"', manifest.read_text(encoding="utf-8"))
    return [cache / "blobs" / "sha256" / checksum[:2] / checksum for checksum in checksums]


def is_signed(manifest: Path) -> bool:
    """Whether it is wrapped in a signature, good or bad."""
    return manifest.read_bytes().startswith(b"-----BEGIN PGP SIGNED MESSAGE-----")


def pack(cache: Path, bundle: Path) -> None:
    """Write a build cache's specs as one file, whose bytes depend on nothing but theirs."""
    specs = manifests(cache).values()
    files = {cache / LAYOUT, *specs, *(blob for spec in specs for blob in blobs(cache, spec))}
    with tarfile.open(bundle, "w") as archive:
        for file in sorted(files):
            member = tarfile.TarInfo(file.relative_to(cache).as_posix())
            member.size = file.stat().st_size
            with file.open("rb") as content:
                archive.addfile(member, content)


def hashes(bundles: Iterable[Path]) -> set[str]:
    """The specs that these bundles hold."""
    found: set[str] = set()
    for bundle in bundles:
        with tarfile.open(bundle, "r:") as archive:
            matches = map(_MANIFEST.fullmatch, archive.getnames())
            found.update(match[1] for match in matches if match)
    return found


def unpack(bundle: Path, cache: Path) -> None:
    """Add a bundle's specs to a scratch build cache, making sure that they are whole."""
    try:
        with tarfile.open(bundle, "r:") as archive:
            for member in archive:
                blob = _BLOB.fullmatch(member.name)
                known = blob or member.name == LAYOUT or _MANIFEST.fullmatch(member.name)
                content = archive.extractfile(member) if member.type == tarfile.REGTYPE else None
                if not known or content is None:
                    raise InputError(f"{bundle}: {member.name!r} is no part of a build cache")
                file = cache / member.name
                file.parent.mkdir(parents=True, exist_ok=True)
                with file.open("wb") as copy:
                    shutil.copyfileobj(content, copy)
                if blob and sha256_file(file) != blob[1]:
                    raise InputError(f"{bundle} is damaged: {member.name} has other contents")
    except tarfile.TarError as error:
        raise InputError(f"{bundle} is damaged: {error}") from error
    for manifest in manifests(cache).values():
        if not all(blob.is_file() for blob in blobs(cache, manifest)):
            raise InputError(f"{bundle} is damaged: a file of {manifest.name} is missing")
