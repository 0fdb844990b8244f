"""What a package holds, from its `info/` alone."""

import functools
import re
from collections.abc import Iterator, Mapping

import msgspec
from rattler import RepoDataRecord

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda.info import info_of
from hetval.ecosystems.conda.published import Build
from hetval.ecosystems.conda.run_exports import KINDS, exports_of
from hetval.ecosystems.conda.solver import match_spec
from hetval.errors import UnavailableError
from hetval.model.release import Contents, RunExport

# conda-build's, then rattler-build's, whose early releases wrote a folder for each test.
_TESTS = (
    *(f"test/run_test.{suffix}" for suffix in ("sh", "py", "pl", "lua", "r", "bat")),
    *(f"tests/{name}" for name in ("tests.yaml", "0/run_test.sh", "0/python_test.json")),
)
_RECIPE = "recipe/recipe.yaml"


class _Entry(msgspec.Struct, rename={"path": "_path"}):
    path: str
    path_type: str = ""
    size_in_bytes: int | None = None


class _Paths(msgspec.Struct):
    paths: list[_Entry]


@functools.lru_cache(maxsize=64)  # each output of a recipe is judged beside all the others
def contents_of(build: Build) -> Contents:
    """Its files, tests, run exports and dependencies."""
    record = build.record
    info = info_of(record, "paths.json", "files", _RECIPE, *_TESTS)
    entries = _entries(info, record)
    shipped = any(info[name].strip() != "[]" for name in _TESTS if name in info)
    return Contents(
        name=build.name,
        version=str(record.version),
        words=build.label,
        files=frozenset(entry.path for entry in entries),
        links=frozenset(entry.path for entry in entries if entry.path_type == "softlink"),
        # rattler-build runs a `package_contents` test as it builds, and doesn't ship it.
        tested=shipped or "package_contents:" in info.get(_RECIPE, ""),
        exports=tuple(_exports(record)),
        depends=frozenset(map(spec_name, record.depends)),
        constrains=frozenset(map(spec_name, record.constrains)),
        empty=frozenset(
            e.path for e in entries if e.size_in_bytes == 0 and e.path_type != "softlink"
        ),
    )


def files_of(record: RepoDataRecord) -> list[str]:
    """The paths of its files."""
    return [entry.path for entry in _entries(info_of(record, "paths.json", "files"), record)]


def _entries(info: Mapping[str, str], record: RepoDataRecord) -> list[_Entry]:
    if "paths.json" not in info:
        return [_Entry(line) for line in info.get("files", "").splitlines() if line]
    try:
        return msgspec.json.decode(info["paths.json"], type=_Paths).paths
    except msgspec.DecodeError as error:
        raise UnavailableError(f"{record.file_name} could not be read: {error}") from error


def _exports(record: RepoDataRecord) -> Iterator[RunExport]:
    exports = exports_of(record)
    for kind in KINDS:
        for text in exports.get(kind, ()):
            spec = match_spec(text)
            capped = bool(re.search(r"<|==|~=|\.\*", spec.version or ""))
            build = spec.build if spec.build and spec.build != "*" else ""
            shuts_out = spec_name(text) == record.name.normalized and not spec.matches(record)
            yield RunExport(kind, text, spec_name(text), build, capped, shuts_out)
