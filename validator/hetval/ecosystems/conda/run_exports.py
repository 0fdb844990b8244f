"""The run exports of published packages, read where possible without downloading them."""

import contextlib
import json
from collections.abc import Mapping, Sequence

import msgspec
from rattler import RepoDataRecord

from hetval.ecosystems.conda import package
from hetval.ecosystems.conda.info import info_of
from hetval.ecosystems.conda.patches import listed_exports
from hetval.ecosystems.conda.solver import local_file
from hetval.errors import UnavailableError

Exports = Mapping[str, Sequence[str]]
KINDS = ("weak", "strong", "noarch", "weak_constrains", "strong_constrains")


def exports_of(record: RepoDataRecord) -> Exports:
    """A package's run exports by kind, as its channel has patched them."""
    listed = listed_exports(record)
    if isinstance(listed, list):  # CEP 34: a bare list is the weak ones
        listed = {"weak": listed}
    if isinstance(listed, dict):
        with contextlib.suppress(msgspec.ValidationError):
            kinds = {kind: listed[kind] for kind in KINDS if kind in listed}
            return msgspec.convert(kinds, dict[str, list[str]])
    return own_exports(record)


def own_exports(record: RepoDataRecord) -> Exports:
    """Those that it was built with, which are all that conda-build reads."""
    if file := local_file(record):
        return package.run_exports(file)
    text = info_of(record, "run_exports.json").get("run_exports.json", "{}")
    try:
        return package.stated_exports(json.loads(text))
    except ValueError as error:
        raise UnavailableError(f"{record.file_name} could not be read: {error}") from error
