"""What a package holds, from its `info/` alone. A published one is not downloaded for this."""

import asyncio
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import rattler
from filelock import FileLock
from rattler import RepoDataRecord

from hetval import stored
from hetval.analysis.loading.specs import spec_name
from hetval.cache import cache_dir
from hetval.ecosystems.conda import package
from hetval.ecosystems.conda.published import Build
from hetval.ecosystems.conda.run_exports import KINDS, exports_of
from hetval.ecosystems.conda.solver import local_file, match_spec
from hetval.errors import UnavailableError
from hetval.files import digest, own_code, write_json
from hetval.model.release import Contents, RunExport

_TEST_LIST = "info/tests/tests.yaml"
_TEST = re.compile(r"info/(test/run_test\.\w+|tests/.+)")
_READ = ("info/paths.json", "info/files", _TEST_LIST, "info/recipe/recipe.yaml")


class _Listing(NamedTuple):
    files: list[str]
    links: list[str]
    tested: bool


def contents_of(build: Build) -> Contents:
    """Its files, tests, run exports and dependencies."""
    record, listing = build.record, _listing(build)
    return Contents(
        name=build.name,
        version=str(record.version),
        words=build.label,
        files=frozenset(listing.files),
        links=frozenset(listing.links),
        tested=listing.tested,
        exports=tuple(_exports(record)),
        depends=frozenset(map(spec_name, record.depends)),
        constrains=frozenset(map(spec_name, record.constrains)),
    )


def _exports(record: RepoDataRecord) -> Iterator[RunExport]:
    exports = exports_of(record)
    for kind in KINDS:
        for text in exports.get(kind, ()):
            spec = match_spec(text)
            capped = bool(re.search(r"<|==|~=|\.\*", spec.version or ""))
            build = spec.build if spec.build and spec.build != "*" else ""
            yield RunExport(kind, text, spec_name(text), build, capped)


def _listing(build: Build) -> _Listing:
    saved = cache_dir("package-info") / f"{digest(own_code(), build.identity)}.json"
    with FileLock(saved.with_suffix(".lock")):
        if not saved.exists():
            if file := local_file(build.record):
                package.vet(file)
            try:
                listing = asyncio.run(_read(build.record))
            except Exception as error:  # rattler's errors share no base class
                why = f"{build.record.file_name} could not be read: {error}"
                raise UnavailableError(why) from error
            write_json(saved, listing)
    return stored.load(saved, _Listing)


async def _read(record: RepoDataRecord) -> _Listing:
    from rattler.package_streaming import PackageArchive

    if file := local_file(record):
        archive = await PackageArchive.from_path(file)
    else:
        archive = await PackageArchive.from_url(rattler.Client(), record.url)
    names = await archive.list_files("info")
    found = await archive.read_files(name for name in _READ if name in names)
    paths, files, tests, recipe = (found.get(name) or b"" for name in _READ)
    entries = json.loads(paths)["paths"] if paths else []
    scripts = any(_TEST.fullmatch(name) for name in names if name != _TEST_LIST)
    return _Listing(
        [entry["_path"] for entry in entries] if paths else files.decode().splitlines(),
        [entry["_path"] for entry in entries if entry.get("path_type") == "softlink"],
        # rattler-build runs a `package_contents` test as it builds, and doesn't ship it.
        scripts or tests.strip() not in (b"", b"[]") or b"package_contents:" in recipe,
    )
