"""Publish checked specs to a Spack build cache in a folder.

Each file appears whole or not at all, and only after those that it names: blobs, manifests, and
last the index. So the cache stays installable wherever a publisher is killed.
"""

import hashlib
import os
import shutil
import tarfile
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from hetval.ecosystems.spack import bundle
from hetval.ecosystems.spack.tool import find_spack, isolated, run_spack, spack_error
from hetval.errors import InputError, ToolError, UnavailableError
from hetval.files import replacing, sha256_file
from hetval.model.report import Finding, Report, Unchecked
from hetval.model.variant import Artifact
from hetval.rules.matrix.filename_collision import FILENAME_COLLISION

INDEX = "v3/manifests/index/index.manifest.json"


class _Spec(NamedTuple):
    cache: Path  # an unpacked bundle
    manifest: Path
    artifact: Artifact | None  # None for a dependency that came along


def publish(artifacts: Sequence[Artifact], destination: Path, *, dry_run: bool) -> Report:
    """Add the artifacts' specs to the build cache. A hash that is there is never replaced."""
    if not dry_run:
        find_spack()  # it writes the index
    with tempfile.TemporaryDirectory(prefix="hetval-publish-") as scratch:
        specs = _unpacked(artifacts, Path(scratch) / "bundles")
        if dry_run:
            return _plan(specs, destination)[1]
        destination.mkdir(parents=True, exist_ok=True)
        with FileLock(destination / ".hetval.lock"):
            new, report = _plan(specs, destination)
            if report.verdict != "fail":
                for cache, manifest, _ in new:
                    for file in (cache / bundle.LAYOUT, *bundle.blobs(cache, manifest), manifest):
                        _add(file, cache, destination)
                _update_index(destination, Path(scratch))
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


def _plan(specs: dict[str, _Spec], destination: Path) -> tuple[list[_Spec], Report]:
    """The specs to add, and the report on all of them."""
    present = bundle.manifests(destination)
    new: dict[str, _Spec] = {}
    same: list[str] = []
    differing: list[Finding | Unchecked] = []
    for key, spec in specs.items():
        name = spec.manifest.name.removesuffix(".spec.manifest.json")
        ours = bundle.blobs(spec.cache, spec.manifest)
        if key not in present:
            new[name] = spec
        elif _same_files(ours, bundle.blobs(destination, present[key])):
            same.append(name)
        elif spec.artifact:
            differing.append(_conflict(spec.artifact, present[key]))
        else:  # Spack's hash is all that a dependant asks for
            why = "the build cache has another build of this dependency, which was kept"
            differing.append(Unchecked(name, "the published copy", why))
    report = Report.of(differing)
    if report.verdict != "fail":
        report += Report(details={"published": list(new), "already_there": same})
    return list(new.values()), report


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


def _update_index(destination: Path, scratch: Path) -> None:
    """Spack rewrites an index in place, so it is given a copy of the cache made of links."""
    view, log = scratch / "view", scratch / "log"
    for manifest in bundle.manifests(destination).values():
        for file in (manifest, *bundle.blobs(destination, manifest)):
            link = view / file.relative_to(destination)
            link.parent.mkdir(parents=True, exist_ok=True)
            if not os.path.lexists(link):
                link.symlink_to(file.absolute())
    try:
        config = isolated(scratch / "store", scratch)
        run_spack(["buildcache", "update-index", view.as_uri()], config, log, minutes=60)
    except ToolError as error:
        raise UnavailableError(
            f"Spack could not index {destination}: {spack_error(log)}"
        ) from error
    for file in (*bundle.blobs(view, view / INDEX), view / INDEX):
        _add(file, view, destination)
