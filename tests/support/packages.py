"""Small conda packages and channels, written directly: conda-build needs a minute for each."""

import asyncio
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path

import pytest
import rattler.index
import zstandard

from hetval.ecosystems.conda.solver import PLATFORM


def entry(name, content=b"", **fields):
    """A tar entry. `content` is bytes, text or the path of a file or link to copy."""
    member = tarfile.TarInfo(name)
    member.mode = 0o755
    if isinstance(content, Path) and content.is_symlink():
        member.type, member.linkname, content = tarfile.SYMTYPE, str(content.readlink()), b""
    elif isinstance(content, Path):
        content = content.read_bytes()
    elif isinstance(content, str):
        content = content.encode()
    member.size = len(content)
    for key, value in fields.items():
        setattr(member, key, value)
    return member, content


def files_in(folder):
    """A folder's files and links, as `make_package` takes them."""
    found = (path for path in sorted(folder.rglob("*")) if path.is_symlink() or path.is_file())
    return {str(path.relative_to(folder)): path for path in found}


def make_package(
    channel,
    name,
    version="1.0",
    build="0",
    files=None,
    *,
    info=None,
    more=(),
    suffix=".conda",
    **index,
):
    """Write a package into a channel's folder and return its path.

    `info` adds or replaces JSON files under info/, `more` adds unlisted tar entries, and other
    keywords go into index.json.
    """
    index = {"build_number": 0, "depends": [], "subdir": PLATFORM, **index}
    index.update(name=name, version=version, build=build)
    payload = [entry(path, content) for path, content in (files or {}).items()]
    paths = [
        {
            "_path": member.name,
            "path_type": "softlink" if member.issym() else "hardlink",
            "sha256": hashlib.sha256(content).hexdigest(),
            "size_in_bytes": member.size,
        }
        for member, content in payload
    ]
    info = {"index.json": index, "paths.json": {"paths": paths, "paths_version": 1}, **(info or {})}
    metadata = [entry(f"info/{key}", json.dumps(value)) for key, value in info.items()]
    stem = f"{name}-{version}-{build}"
    path = Path(channel, index["subdir"], stem + suffix)
    path.parent.mkdir(parents=True, exist_ok=True)
    if suffix == ".tar.bz2":
        path.write_bytes(_tar([*metadata, *payload, *more], "w:bz2"))
        return path
    with zipfile.ZipFile(path, "w") as outer:
        outer.writestr("metadata.json", '{"conda_pkg_format_version": 2}')
        outer.writestr(f"pkg-{stem}.tar.zst", zstandard.compress(_tar([*payload, *more], "w")))
        outer.writestr(f"info-{stem}.tar.zst", zstandard.compress(_tar(metadata, "w")))
    return path


def index_channel(channel):
    """Write the channel's repodata, and return its path as text."""
    Path(channel, "noarch").mkdir(parents=True, exist_ok=True)
    asyncio.run(rattler.index.index_fs(channel, write_zst=False, write_shards=False, force=True))
    return str(channel)


def _tar(entries, mode):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as tar:
        for member, content in entries:
            tar.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


@pytest.fixture(scope="session")
def compilers(tmp_path_factory):
    """Empty packages under the names of compilers and libraries, so that solving takes no time."""
    folder = tmp_path_factory.mktemp("channel")
    for name, versions in {
        "gxx_linux-64": ["13.3", "14.2", "15.1"],
        "clangxx_linux-64": ["19.1", "20.1"],
        "dpcpp_linux-64": ["2025.3"],
        "cuda-nvcc_linux-64": ["12.4.1", "12.9.1", "13.0.1", "14.0.1"],
        "openmpi": ["5.0"],
        "mpich": ["4.3"],
        "base": ["1.0"],
    }.items():
        for version in versions:
            make_package(folder, name, version, "0")
    exports = {"run_exports.json": {"weak": ["base >=2"]}}
    make_package(folder, "greedy", "1.0", "0", info=exports)
    return index_channel(folder)
