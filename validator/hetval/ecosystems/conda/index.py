"""repodata.json, a channel's index, after CEP 36 and CEP 48."""

import json
import re
from typing import Any

from rattler import MatchSpec, RepoDataRecord

_V3_SPEC = re.compile(r"[\[,]\s*(when|extras|flags)\s*=")


def section(file_name: str) -> str:
    """The key under which the index lists this file."""
    return "packages.conda" if file_name.endswith(".conda") else "packages"


def listed_entry(index: dict[str, Any], file_name: str) -> dict[str, Any]:
    """What the index says of this file, in either layout; empty if it doesn't list it."""
    extension, stem = _v3_keys(file_name)
    newer = index.get("v3", {}).get(extension, {})
    entry: dict[str, Any] = index[section(file_name)].get(file_name) or newer.get(stem, {})
    return entry


def add_entry(index: dict[str, Any], file_name: str, entry: dict[str, Any]) -> None:
    """List a file. What older clients can't parse goes under `v3`, which they don't read."""
    specs: dict[str, list[str]] = {
        key: entry[key] for key in ("depends", "constrains") if key in entry
    }
    extras = entry.get("extra_depends", {})
    if not any(_V3_SPEC.search(spec) for group in specs.values() for spec in group):
        index[section(file_name)][file_name] = entry
        return
    entry = entry | _bracketed(specs) | ({"extra_depends": _bracketed(extras)} if extras else {})
    extension, stem = _v3_keys(file_name)
    index.setdefault("v3", {}).setdefault(extension, {})[stem] = entry
    revision = index["info"].setdefault("repodata_revisions", {}).setdefault("v3", {})
    for key in ("n_packages", "oldest", "newest"):  # optional, and now out of date
        revision.pop(key, None)


def _v3_keys(file_name: str) -> tuple[str, str]:
    extension = "conda" if file_name.endswith(".conda") else "tar.bz2"
    return extension, file_name.removesuffix(f".{extension}")


def _bracketed(groups: dict[str, list[str]]) -> dict[str, list[str]]:
    return {
        key: [MatchSpec(spec).to_canonical_string() for spec in specs]
        for key, specs in groups.items()
    }


def index_entry(record: RepoDataRecord) -> dict[str, Any]:
    """A record as an index lists it, without the place that it came from."""
    fields = json.loads(record.to_json())
    return {key: value for key, value in fields.items() if key not in ("channel", "url", "fn")}


def repodata(subdir: str, entries: dict[str, Any]) -> dict[str, Any]:
    """An index of these entries, which are given by file name."""
    index: dict[str, Any] = {"info": {"subdir": subdir}, "packages": {}, "packages.conda": {}}
    for file_name, entry in entries.items():
        index[section(file_name)][file_name] = entry
    return index | {"repodata_version": 1}
