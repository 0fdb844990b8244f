"""Stores, views, lock files and build caches in Spack's formats, made without Spack."""

import base64
import gzip
import hashlib
import io
import json
import os
import shutil
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from tests.support.recipes import write


@dataclass
class Spec:
    node: dict
    prefix: Path
    needs: list = field(default_factory=list)

    @property
    def hash(self):
        return self.node["hash"]

    @property
    def label(self):
        return f"{self.node['name']}@{self.node['version']}/{self.hash[:7]}"

    def nodes(self):
        below = {key: node for spec in self.needs for key, node in spec.nodes().items()}
        return {self.hash: self.node} | below

    def text(self):
        return json.dumps({"spec": {"_meta": {"version": 5}, "nodes": [*self.nodes().values()]}})

    def files(self):
        return [path for path in sorted(self.prefix.rglob("*")) if not path.is_dir()]


def _node(name, version, link, compiler=None):
    edges = [(spec, ["build", "link"], []) for spec in link]
    edges += [(compiler, ["build"], ["c"])] if compiler else []
    dependencies = [
        {
            "name": spec.node["name"],
            "hash": spec.hash,
            "parameters": {"deptypes": kinds, "virtuals": virtuals},
        }
        for spec, kinds, virtuals in edges
    ]
    node = {"name": name, "version": version, "parameters": {}, "dependencies": dependencies}
    digest = hashlib.sha1(json.dumps(node).encode()).digest()
    return node | {"hash": base64.b32encode(digest).decode().lower()}


class Site:
    """Everything lies under the shop's root."""

    def __init__(self, shop):
        self.shop, self.root, self.stores = shop, shop.root, {}

    def external(self, name, version, folder, **more):
        prefix = self.root / folder
        node = _node(name, version, ()) | {"external": {"path": str(prefix), **more}}
        return Spec(node, prefix)

    def install(self, name, source="", *link, version="1.0", store="store", cc=None, flags=""):
        """A spec with libNAME.so, if it has source, that links those of its dependencies."""
        node = _node(name, version, link, cc)
        prefix = self.root / store / "linux-x86_64" / f"{name}-{version}-{node['hash']}"
        spec = Spec(node, prefix, [*link, *filter(None, [cc])])
        for library in (file for one in link for file in one.prefix.glob("lib/*.so*")):
            flags += f" {library} -Wl,-rpath,{library.parent}"
        if source:
            self.shop.library(str(prefix / f"lib/lib{name}.so"), source, flags)
        write(prefix, {".spack/spec.json": spec.text()})
        manifest = {str(path): {} for path in (prefix, *spec.files())}
        write(prefix, {".spack/install_manifest.json": json.dumps(manifest)})
        self.record(spec, store)
        return spec

    def record(self, spec, store="store", **changes):
        installs = self.stores.setdefault(store, {})
        installs[spec.hash] = {"spec": spec.node, "path": str(spec.prefix), "installed": True}
        installs[spec.hash] |= changes
        index = json.dumps({"database": {"version": "8", "installs": installs}})
        write(self.root / store, {".spack-db/index.json": index})

    def view(self, folder, specs, link=os.symlink):
        for spec in specs:
            for file in spec.files():
                name = str(file.relative_to(spec.prefix))
                path = self.root / folder / name.replace(".spack/", f".spack/{spec.node['name']}/")
                path.parent.mkdir(parents=True, exist_ok=True)
                link(file, path)
        return self.root / folder

    def lock(self, folder, *roots):
        nodes = {key: node for spec in roots for key, node in spec.nodes().items()}
        data = {"roots": [{"hash": spec.hash} for spec in roots], "concrete_specs": nodes}
        return write(self.root / folder, {"spack.lock": json.dumps(data)}) / "spack.lock"

    def push(self, folder, *specs, extra=()):
        cache = write(self.root / folder, {"v3/layout.json": "{}"})
        for spec in specs:
            blobs = {"install.v2.tar+gzip": _tar(spec, extra), "spec.v5+json": spec.text().encode()}
            entries = []
            for kind, data in blobs.items():
                checksum = hashlib.sha256(packed := gzip.compress(data)).hexdigest()
                self.shop.write(f"{folder}/blobs/sha256/{checksum[:2]}/{checksum}", packed)
                entries.append({"mediaType": f"application/vnd.spack.{kind}", "checksum": checksum})
            name = f"{spec.node['name']}/{spec.prefix.name}.spec.manifest.json"
            write(cache, {f"v3/manifests/spec/{name}": json.dumps({"data": entries})})
        return cache

    def remove(self, *folders):
        for folder in folders:
            shutil.rmtree(self.root / folder)


def _tar(spec, extra):
    binaries = [str(file.relative_to(spec.prefix)) for file in spec.prefix.glob("lib/*.so")]
    prefixes = {one.hash: str(one.prefix) for one in (spec, *spec.needs)}
    info = {"hash_to_prefix": prefixes, "relocate_binaries": binaries, "relocate_textfiles": []}
    buffer, top = io.BytesIO(), str(spec.prefix).lstrip("/")
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.add(spec.prefix, top)
        for name, text in [(".spack/binary_distribution", json.dumps(info)), *extra]:
            member = tarfile.TarInfo(f"{top}/{name}")
            if isinstance(text, Path):
                member.type, member.linkname, text = tarfile.SYMTYPE, str(text), ""
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


@pytest.fixture
def site(shop, monkeypatch):
    """With no Spack on the PATH."""
    folders = os.environ["PATH"].split(os.pathsep)
    kept = [folder for folder in folders if not os.path.exists(f"{folder}/spack")]
    monkeypatch.setenv("PATH", os.pathsep.join(kept))
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)
    return Site(shop)
