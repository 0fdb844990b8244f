"""What only Spack knows of installed specs: `spack python query.py REQUEST.json`.

This file runs in Spack's interpreter, which may be Python 3.7 and has no hetval.
"""

from __future__ import annotations

import gzip
import json
import sys
from typing import Any

import spack.cmd
import spack.repo
import spack.spec
import spack.store


def answer(request: dict[str, Any]) -> dict[str, Any]:
    """The stores, and the hashes that satisfy `spec`: among the spec `files`, or else installed."""
    database = spack.store.STORE.db
    wanted = spack.cmd.parse_specs(request["spec"]) if request["spec"] else []
    if request["files"] is None:
        matches = [spec for one in wanted for spec in database.query(one)]
    else:
        matches = [
            spec for spec in map(_read, request["files"]) if any(map(spec.satisfies, wanted))
        ]
    return {
        "stores": [str(one.root) for one in (database, *database.upstream_dbs)],
        "matches": [spec.dag_hash() for spec in matches],
    }


def _read(path: str) -> Any:
    with open(path, "rb") as file:
        data = file.read()
    spec = json.loads(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data)
    known = {repo.namespace for repo in spack.repo.PATH.repos}
    for node in spec["spec"]["nodes"]:
        if node.get("namespace") not in known:  # else Spack stops, to look for that repository
            node.pop("namespace", None)
    return spack.spec.Spec.from_dict(spec)


def main(path: str) -> None:
    """Replace the request with its answer."""
    with open(path, encoding="utf-8") as file:
        found = answer(json.load(file))
    with open(path, "w", encoding="utf-8") as file:
        json.dump(found, file)


if __name__ == "__main__":
    main(sys.argv[1])
