"""Builds of the mesh library in Spack's formats, written without Spack."""

import base64
import gzip
import hashlib
import io
import json
import tarfile
from dataclasses import dataclass, field

from hetval.ecosystems.spack import bundle
from hetval.files import sha256_file
from hetval.model.variant import Artifact, Variant
from tests.support.recipes import write

MEDIA = ("application/vnd.spack.install.v2.tar+gzip", "application/vnd.spack.spec.v5+json")


@dataclass
class Spec:
    """`files` maps a path to bytes, or to the target of a link."""

    name: str
    version: str
    files: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    links: tuple = ()  # other specs
    recipe: str = ""
    compiler: str = "gcc"
    target: object = "x86_64_v3"
    namespace: str = "site"

    @property
    def hash(self):
        told = repr((self.name, self.version, self.files, self.options, self.compiler, self.target))
        told += "".join(other.hash for other in self.links)
        return base64.b32encode(hashlib.sha1(told.encode()).digest()).decode().lower()

    @property
    def prefix(self):
        return f"/{'padding/' * 30}{self.name}-{self.version}-{self.hash}"

    def nodes(self):
        def edge(name, key, kind, *virtuals):
            parameters = {"deptypes": [kind], "virtuals": virtuals}
            return {"name": name, "hash": key, "parameters": parameters}

        tool = {"name": self.compiler, "version": "14.2.0", "hash": self.compiler.ljust(32, "a")}
        own = {
            "name": self.name,
            "version": self.version,
            "hash": self.hash,
            "namespace": self.namespace,
            "arch": {"platform": "linux", "platform_os": "debian12", "target": self.target},
            "parameters": {"cflags": [], **self.options},
            "dependencies": [
                edge(tool["name"], tool["hash"], "build", "c"),
                *(edge(other.name, other.hash, "link") for other in self.links),
            ],
        }
        below = (node for other in self.links for node in other.nodes())
        return [own, tool | {"external": {"path": "/nowhere"}}, *below]

    def push(self, cache):
        """Add it and its dependencies to a build cache."""
        for other in self.links:
            other.push(cache)
        spec = json.dumps({"spec": {"nodes": self.nodes()}}).encode()
        entries = []
        for kind, data in zip(MEDIA, (self._archive(spec), spec), strict=True):
            blob = gzip.compress(data, mtime=0)
            checksum = hashlib.sha256(blob).hexdigest()
            (cache / "blobs/sha256" / checksum[:2]).mkdir(parents=True, exist_ok=True)
            (cache / "blobs/sha256" / checksum[:2] / checksum).write_bytes(blob)
            entries.append({"mediaType": kind, "compression": "gzip", "checksum": checksum})
        name = f"{self.name}/{self.name}-{self.version}-{self.hash}.spec.manifest.json"
        manifest = json.dumps({"version": 3, "data": entries})
        return write(cache, {bundle.LAYOUT: "{}", f"v3/manifests/spec/{name}": manifest})

    def built(self, folder, recipe="", **keys):
        """As a variant that `validate` has built. `keys` are what its spec in spack.yaml gives."""
        file = folder / f"{self.name}-{self.hash}{bundle.SUFFIX}"
        bundle.pack(self.push(folder / self.hash), file)
        artifact = Artifact(self.name, self.version, self.hash, str(file), sha256_file(file))
        cell = (self.name, self.version, "none", self.compiler, "none", keys, str(recipe))
        name = "-".join([self.name, self.version, self.compiler, *keys.values()])
        return Variant(name, *cell, status="passed", artifacts=(artifact,))

    def _archive(self, spec):
        info = {"hash_to_prefix": {self.hash: self.prefix}}
        info |= {"relocate_binaries": [], "relocate_textfiles": [], "relocate_links": []}
        recipe = f".spack/repos/spack_repo/site/packages/{self.name}/package.py"
        files = self.files | {
            ".spack/spec.json": spec,
            ".spack/binary_distribution": json.dumps(info).encode(),
            recipe: self.recipe.encode(),
        }
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w") as archive:
            for name, content in files.items():
                member = tarfile.TarInfo(f"{self.prefix[1:]}/{name}")
                if isinstance(content, bytes):
                    member.size = len(content)
                    archive.addfile(member, io.BytesIO(content))
                else:
                    member.type, member.linkname = tarfile.SYMTYPE, str(content)
                    archive.addfile(member)
        return buffer.getvalue()
