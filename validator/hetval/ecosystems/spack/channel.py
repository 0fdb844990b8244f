"""Publish checked specs to a Spack build cache in a folder.

Each file appears whole or not at all, and only after those that it names: blobs, manifests, and
last the index. So the cache stays installable wherever a publisher is killed.
"""

import hashlib
import os
import shutil
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from hetval.ecosystems.spack import bundle
from hetval.ecosystems.spack.tool import ask, find_spack, isolated, run_spack, spack_error
from hetval.errors import InputError, ToolError, UnavailableError
from hetval.files import publishing_to, replacing, sha256_file
from hetval.model.report import Finding, Report, Unchecked
from hetval.model.variant import Artifact
from hetval.rules.matrix.filename_collision import FILENAME_COLLISION

INDEX = "v3/manifests/index/index.manifest.json"
KEYS = "v3/manifests/key"


class _Spec(NamedTuple):
    cache: Path  # an unpacked bundle
    manifest: Path
    artifact: Artifact | None  # None for a dependency that came along


class Key(NamedTuple):
    """A secret key in Spack's keyring."""

    name: str | None  # none is the only one there


def publish(
    artifacts: Sequence[Artifact], destination: Path, *, dry_run: bool, key: Key | None = None
) -> Report:
    """Add the artifacts' specs to the build cache. A hash that is there is never replaced."""
    if not dry_run:
        find_spack()  # it writes the index
    with (
        tempfile.TemporaryDirectory(prefix="hetval-publish-") as folder,
        nullcontext() if dry_run else publishing_to(destination),
    ):
        scratch = Path(folder)
        specs = _unpacked(artifacts, scratch / "bundles")
        new, same, report = _plan(specs, destination)
        if report.verdict == "fail":
            return report
        if not dry_run:
            # What is there with the files that were checked is signed too, or it can't be used.
            bare = [_copy(file, destination, scratch / "bare") for file in same if key]
            bare = [file for file in bare if not bundle.is_signed(file)]
            if key:
                fingerprint = _sign([*(spec.manifest for spec in new), *bare], key)
                _add_key(fingerprint, destination, scratch)
                report += Report.saying(f"Signed with the key {fingerprint}.")
            for file in bare:
                _add(file, scratch / "bare", destination)
            for cache, manifest, _ in new:
                for file in (cache / bundle.LAYOUT, *bundle.blobs(cache, manifest), manifest):
                    _add(file, cache, destination)
            _update_index(destination, scratch)
            report += Report.of(_unsigned(specs.keys(), destination))
        return report


def _unpacked(artifacts: Sequence[Artifact], folder: Path) -> dict[str, _Spec]:
    """Every spec by hash, each artifact's own after the dependencies that it brings."""
    specs: dict[str, _Spec] = {}
    for number, artifact in enumerate(artifacts):
        cache = folder / str(number)
        cache.mkdir(parents=True)
        # A private copy, which nothing can change after it is verified.
        copy = Path(shutil.copy(artifact.path, cache))
        if sha256_file(copy) != artifact.sha256:
            raise InputError(f"{artifact.path} changed while it was being published")
        bundle.unpack(copy, cache)
        copy.unlink()
        manifests = bundle.manifests(cache)
        if artifact.build not in manifests:
            raise InputError(f"{artifact.path} does not hold /{artifact.build}")
        own = manifests.pop(artifact.build)
        for key, manifest in manifests.items():
            specs.setdefault(key, _Spec(cache, manifest, None))
        specs[artifact.build] = _Spec(cache, own, artifact)
    return specs


def _plan(specs: dict[str, _Spec], destination: Path) -> tuple[list[_Spec], list[Path], Report]:
    """The specs to add, the manifests of those that are there, and the report on all of them."""
    present = bundle.manifests(destination)
    new: dict[str, _Spec] = {}
    same: dict[str, Path] = {}
    differing: list[Finding | Unchecked] = []
    for key, spec in specs.items():
        name = _name(spec.manifest)
        ours = bundle.blobs(spec.cache, spec.manifest)
        if key not in present:
            new[name] = spec
        elif _same_files(ours, bundle.blobs(destination, present[key])):
            same[name] = present[key]
        elif spec.artifact:
            differing.append(_conflict(spec.artifact, present[key]))
        else:  # Spack's hash is all that a dependant asks for
            why = "the build cache has another build of this dependency, which was kept"
            differing.append(Unchecked(name, "the published copy", why))
    report = Report.of(differing)
    if report.verdict != "fail":
        report += Report(details={"published": list(new), "already_there": list(same)})
    return list(new.values()), list(same.values()), report


def _name(manifest: Path) -> str:
    return manifest.name.removesuffix(".spec.manifest.json")


def _conflict(artifact: Artifact, manifest: Path) -> Finding:
    return FILENAME_COLLISION.finding(
        artifact.package,
        "The build cache already has this hash with other files",
        evidence=[str(manifest)],
        fix="A published spec is never replaced. Leave this variant out with `--select`, or "
        "delete that manifest if the published build is bad.",
    )


def _same_files(ours: list[Path], theirs: list[Path]) -> bool:
    """Whether two builds install the same files. Their logs under .spack always differ."""
    if not theirs or not all(blob.is_file() and sha256_file(blob) == blob.name for blob in theirs):
        return False
    return ours[0].name == theirs[0].name or _installed(ours[0]) == _installed(theirs[0])


def _installed(tarball: Path) -> dict[str, object]:
    files: dict[str, object] = {}
    with tarfile.open(tarball) as archive:
        for member in archive:
            if "/.spack/" not in member.name:
                content = archive.extractfile(member) if member.isfile() else None
                checksum = content and hashlib.sha256(content.read()).digest()
                files[member.name] = (member.mode, member.linkname, checksum)
    return files


def _add(file: Path, cache: Path, destination: Path) -> None:
    target = destination / file.relative_to(cache)
    if not target.is_file() or sha256_file(target) != sha256_file(file):
        with replacing(target) as partial:
            shutil.copyfile(file, partial)


def _copy(file: Path, cache: Path, scratch: Path) -> Path:
    _add(file, cache, scratch)
    return scratch / file.relative_to(cache)


def _sign(manifests: Sequence[Path], key: Key) -> str:
    """Have Spack sign these copies. Returns the key's fingerprint."""
    try:
        answer = ask("sign", {"key": key.name, "files": list(map(str, manifests))}, minutes=60)
    except ToolError as error:
        raise InputError(
            f"--sign: Spack could not sign: {error}. `spack gpg list --signing` shows its keys, "
            "and `spack gpg create NAME EMAIL` makes one"
        ) from error
    return str(answer["key"])


def _add_key(fingerprint: str, destination: Path, scratch: Path) -> None:
    """Publish the public key beside those that are there, and last the list of them all."""
    view = scratch / "keys"
    for manifest in destination.glob(f"{KEYS}/*.key.manifest.json"):
        _copy(manifest, destination, view)
    words = ["gpg", "publish", "--update-index", "--directory", str(view), fingerprint]
    _spack(words, scratch, f"publish the key in {destination}")
    for name in (f"{fingerprint}.key", "keys"):
        manifest = view / KEYS / f"{name}.manifest.json"
        for file in (*bundle.blobs(view, manifest), manifest):
            _add(file, view, destination)


def _unsigned(hashes: Iterable[str], destination: Path) -> Iterator[Unchecked]:
    """In a build cache that has a key, users' Spack refuses these."""
    present = bundle.manifests(destination)
    for key in hashes if any(destination.glob(f"{KEYS}/*")) else ():
        if not bundle.is_signed(present[key]):
            why = "it has none, though the build cache has a key; `--sign` signs what was checked"
            yield Unchecked(_name(present[key]), "its signature", why)


def _spack(words: Sequence[str], scratch: Path, purpose: str) -> None:
    try:
        run_spack(words, isolated(scratch / "store", scratch), scratch / "log", minutes=60)
    except ToolError as error:
        why = spack_error(scratch / "log")
        raise UnavailableError(f"Spack could not {purpose}: {why}") from error


def _update_index(destination: Path, scratch: Path) -> None:
    """Spack rewrites an index in place, so it is given a copy of the cache made of links."""
    view = scratch / "view"
    for manifest in bundle.manifests(destination).values():
        for file in (manifest, *bundle.blobs(destination, manifest)):
            link = view / file.relative_to(destination)
            link.parent.mkdir(parents=True, exist_ok=True)
            if not os.path.lexists(link):
                link.symlink_to(file.absolute())
    _spack(["buildcache", "update-index", view.as_uri()], scratch, f"index {destination}")
    for file in (*bundle.blobs(view, view / INDEX), view / INDEX):
        _add(file, view, destination)
