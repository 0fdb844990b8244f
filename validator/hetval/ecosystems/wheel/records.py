"""Installed wheels as packages, from their `.dist-info` folders.

Source: "Recording installed projects" in the Python Packaging User Guide.
"""

import base64
import csv
import hashlib
import io
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from email.parser import HeaderParser
from pathlib import Path
from typing import NamedTuple

from packaging.markers import UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from hetval.ecosystems.wheel.archive import MAX_METADATA
from hetval.ecosystems.wheel.systems import System, conda_subdir
from hetval.errors import InputError
from hetval.groups import distinct, reachable
from hetval.model.target import Clobber, Package

# Extras that are for the project's own developers, and bring nothing that its users load.
_FOR_DEVELOPERS = re.compile(r"(dev(elop(ment)?)?|test(s|ing)?|docs?|lint|typing|build|ci)(-.*)?")


class Record(NamedTuple):
    """What one `.dist-info` folder says."""

    name: str
    version: str
    site: Path
    tags: tuple[str, ...]
    requires: tuple[Requirement, ...]
    extras: tuple[str, ...]
    hashes: Mapping[str, str]  # by each file's absolute path
    python: str  # its Requires-Python


def read_record(folder: Path) -> Record:
    """A requirement that is too old to parse is left out, as it is by today's pip."""
    fields = HeaderParser().parsestr(_text(folder / "METADATA").partition("\n\n")[0])
    name, _, version = folder.name.removesuffix(".dist-info").partition("-")
    requires = []
    for line in fields.get_all("Requires-Dist", ()):
        with suppress(InvalidRequirement):
            requires.append(Requirement(" ".join(line.split())))
    try:
        rows = list(csv.reader(io.StringIO(_text(folder / "RECORD"))))
    except csv.Error as error:
        raise InputError(f"{folder / 'RECORD'} can't be read: {error}") from error
    site = str(folder.parent)
    return Record(
        canonicalize_name(fields.get("Name", name).strip()),
        fields.get("Version", version).strip(),
        folder.parent,
        tuple(re.findall(r"(?mi)^Tag:\s*(\w[\w.]*-[\w.]+-[\w.]+)", _text(folder / "WHEEL"))),
        tuple(requires),
        tuple(canonicalize_name(extra.strip()) for extra in fields.get_all("Provides-Extra", ())),
        {_path(site, row[0]): "".join(row[1:2]) for row in rows if row and row[0].strip()},
        fields.get("Requires-Python", "").strip(),
    )


def required(record: Record, system: System, extras: Iterable[str] = ("",)) -> list[Requirement]:
    """What it requires there, with these extras; the empty one stands for none."""

    def holds(item: Requirement, extra: str) -> bool:
        with suppress(UndefinedComparison, UndefinedEnvironmentName, ValueError):
            return not item.marker or item.marker.evaluate({**markers, "extra": extra})
        return False

    markers, wanted = system.markers(), list(extras)
    return [item for item in record.requires if any(holds(item, extra) for extra in wanted)]


def as_packages(
    records: Sequence[Record], root: Path, system: System, asked: Iterable[tuple[str, str]] = ()
) -> list[Package]:
    """Each with the requirements of the extras that are `asked` for, or that another asks for."""
    by_name = {record.name: record for record in records}

    def asks(item: tuple[str, str]) -> Iterator[tuple[str, str]]:
        record = by_name.get(item[0])
        for one in required(record, system, [item[1]]) if record else ():
            yield from ((canonicalize_name(one.name), canonicalize_name(e)) for e in one.extras)

    def offers(record: Record) -> Iterator[tuple[str, str]]:
        """What a user's extra would ask of another package, which counts if that is here."""
        if any(item.extras for item in record.requires):
            extras = (extra for extra in record.extras if not _FOR_DEVELOPERS.fullmatch(extra))
            yield from (
                ask for e in extras for ask in asks((record.name, e)) if ask[0] != record.name
            )

    starts = [*asked, *((record.name, "") for record in records)]
    active = set(reachable([*starts, *(ask for r in records for ask in offers(r))], asks))
    return [_package(record, root, system, active) for record in records]


def clobbers(records: Sequence[Record], packages: Sequence[Package]) -> Iterator[Clobber]:
    """The files that two of them list with different contents, and the libraries that are gone."""
    writers: dict[str, dict[Package, str]] = {}
    for record, package in zip(records, packages, strict=True):
        for path, digest in record.hashes.items():
            if digest and not path.endswith(".pyc"):
                writers.setdefault(path, {})[package] = digest
    for path, digests in writers.items():
        if len(set(digests.values())) > 1:
            kept = tuple(package for package, digest in digests.items() if _has(path, digest))
            yield Clobber(Path(path), tuple(digests), kept)
        elif (path.endswith(".so") or ".so." in path) and not os.path.lexists(path):
            yield Clobber(Path(path), tuple(digests), (), is_gone=True)


def spec_of(item: Requirement) -> str:
    """As `Package.depends` has it."""
    return f"{canonicalize_name(item.name)} {item.specifier}".strip()


def _package(record: Record, root: Path, system: System, active: set[tuple[str, str]]) -> Package:
    used = [extra for extra in record.extras if (record.name, extra) in active]
    depends = distinct(map(spec_of, required(record, system, ["", *used])))
    offered = (e for e in record.extras if e not in used and not _FOR_DEVELOPERS.fullmatch(e))
    optional = [item for item in record.requires if item.marker and spec_of(item) not in depends]
    extras = {
        extra: tuple(map(str, found))
        for extra in offered
        if (found := required(record._replace(requires=tuple(optional)), system, [extra]))
    }
    optional_specs = (spec_of(Requirement(text)) for texts in extras.values() for text in texts)
    inside, platforms = f"{root}/", (tag.rpartition("-")[2] for tag in record.tags)
    return Package(
        record.name,
        record.version,
        build=".".join(record.tags[:1]),
        root=root,
        files=tuple(path[len(inside) :] for path in record.hashes if path.startswith(inside)),
        depends=depends,
        constrains=distinct(
            optional_specs, [f"python {record.python}"] * bool(record.tags and record.python)
        ),
        platform=conda_subdir(next(platforms, "")),
        site=record.site,
        tags=record.tags,
        extras=extras,
    )


def _has(path: str, digest: str) -> bool:
    algorithm, _, value = digest.partition("=")
    if algorithm not in hashlib.algorithms_guaranteed or not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        found = hashlib.file_digest(file, algorithm).digest()
    return value.rstrip("=") in (base64.urlsafe_b64encode(found).decode().rstrip("="), found.hex())


def _path(site: str, name: str) -> str:
    return os.path.normpath(os.path.join(site, name)) if name[0] in "./" else f"{site}/{name}"


def _text(path: Path) -> str:
    if not path.is_file():  # a system's packages have no RECORD
        return ""
    if path.stat().st_size > MAX_METADATA:
        raise InputError(f"{path} is over the limit of {MAX_METADATA >> 20} MiB")
    return path.read_text(encoding="utf-8-sig", errors="replace")
