"""Bundles, and what publishing them would do. The manifest is one that Spack wrote."""

import hashlib
import io
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from hetval.ecosystems.spack import bundle, channel
from hetval.errors import InputError
from hetval.files import sha256_file
from hetval.model.variant import Artifact
from tests.support.recipes import write

MANIFEST = Path(__file__).with_name("recorded") / "manifest.json"
LEAF, RUNTIME = "a" * 32, "b" * 32


def tar(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def build_cache(folder, leaf="code", runtime="code", log="built on Monday"):
    write(folder, {bundle.LAYOUT: '{"signing": "gpg"}'})
    for name, key, code in (("leaf", LEAF, leaf), ("runtime", RUNTIME, runtime)):
        manifest = json.loads(MANIFEST.read_text())
        prefix = tar({f"{name}/lib/lib.so": code, f"{name}/.spack/log": log})
        for entry, data in zip(manifest["data"], (prefix, name.encode()), strict=True):
            entry["checksum"] = checksum = hashlib.sha256(data).hexdigest()
            blob = folder / "blobs/sha256" / checksum[:2] / checksum
            blob.parent.mkdir(parents=True, exist_ok=True)
            blob.write_bytes(data)
        path = f"v3/manifests/spec/{name}/{name}-1.0-{key}.spec.manifest.json"
        write(folder, {path: json.dumps(manifest)})
    return folder


@pytest.fixture
def artifact(tmp_path):
    file = tmp_path / f"leaf{bundle.SUFFIX}"
    bundle.pack(build_cache(tmp_path / "built"), file)
    return Artifact("leaf", "1.0", LEAF, str(file), sha256_file(file))


def test_a_bundle_unpacks_to_the_same_bytes(artifact, tmp_path):
    bundle.unpack(Path(artifact.path), tmp_path / "again")
    bundle.pack(tmp_path / "again", tmp_path / "again.tar")
    assert sha256_file(tmp_path / "again.tar") == artifact.sha256
    assert bundle.hashes([Path(artifact.path)]) == {LEAF, RUNTIME}


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:3000],
        lambda data: data.replace(b"Monday", b"Sunday"),
        lambda data: tar({"../outside": "text"}),
        lambda data: b"no archive",
    ],
)
def test_a_damaged_bundle_is_refused(artifact, tmp_path, damage):
    file = Path(artifact.path)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(InputError, match=file.name):
        bundle.unpack(file, tmp_path / "again")
    assert not (tmp_path / "outside").exists()


def test_a_dry_run_lists_dependencies_first_and_writes_nothing(artifact, tmp_path):
    report = channel.publish([artifact], tmp_path / "cache", dry_run=True)
    assert report.details["published"] == [f"runtime-1.0-{RUNTIME}", f"leaf-1.0-{LEAF}"]
    assert not (tmp_path / "cache").exists()


def test_a_rebuild_that_differs_only_in_its_log_is_already_there(artifact, tmp_path):
    report = channel.publish([artifact], build_cache(tmp_path / "c", log="later"), dry_run=True)
    assert (report.verdict, report.details["published"]) == ("pass", [])
    assert len(report.details["already_there"]) == 2


def test_other_files_under_the_hash_stop_it(artifact, tmp_path):
    report = channel.publish([artifact], build_cache(tmp_path / "c", leaf="other"), dry_run=True)
    assert [finding.rule for finding in report.findings] == ["filename-collision"]


def test_another_build_of_a_dependency_is_kept_and_said(artifact, tmp_path):
    cache = build_cache(tmp_path / "c", runtime="other")
    shutil.rmtree(cache / "v3/manifests/spec/leaf")
    report = channel.publish([artifact], cache, dry_run=True)
    assert report.details["published"] == [f"leaf-1.0-{LEAF}"]
    assert [item.subject for item in report.unchecked] == [f"runtime-1.0-{RUNTIME}"]


def test_a_bundle_that_changed_after_the_run_is_refused(artifact, tmp_path):
    bundle.pack(build_cache(tmp_path / "other", leaf="other"), Path(artifact.path))
    with pytest.raises(InputError, match="changed"):
        channel.publish([artifact], tmp_path / "cache", dry_run=True)


@pytest.mark.parametrize("writes", range(7))
def test_a_full_disk_leaves_no_manifest_without_its_files(artifact, tmp_path, monkeypatch, writes):
    cache, copy, done = tmp_path / "cache", shutil.copyfile, []

    def copy_until_full(source, target, **options):
        if cache in Path(target).parents:
            if len(done) == writes:
                Path(target).write_bytes(b"half")
                raise OSError("No space left on device")
            done.append(target)
        return copy(source, target, **options)

    monkeypatch.setattr(channel, "find_spack", lambda: None)  # it never gets as far as the index
    monkeypatch.setattr(shutil, "copyfile", copy_until_full)
    with pytest.raises(OSError, match="No space"):
        channel.publish([artifact], cache, dry_run=False)
    manifests = bundle.manifests(cache)
    assert set(manifests) == ({RUNTIME} if writes >= 4 else set())
    for blob in (blob for file in manifests.values() for blob in bundle.blobs(cache, file)):
        assert sha256_file(blob) == blob.name
