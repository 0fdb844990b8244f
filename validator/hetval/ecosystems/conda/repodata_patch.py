"""Keep a release from the published packages that it breaks.

The form is that of recipe/patch_yaml in conda-forge's conda-forge-repodata-patches-feedstock.
"""

import glob
import re
import time
from collections.abc import Iterator, Sequence

import rattler
import yaml
from rattler import RepoDataRecord

from hetval.analysis.loading.specs import spec_name
from hetval.ecosystems.conda.solver import match_spec
from hetval.ecosystems.users import Build
from hetval.groups import group

_PLAIN_PIN = re.compile(r"(?P<name>[\w.+-]+)(?: (?P<versions>[\w.*<>=!+,|]+)(?P<build> \S+)?)?")


def subject_of(record: RepoDataRecord) -> str:
    """Its file's name without the suffix."""
    return f"{record.name.normalized}-{record.version}-{record.build}"


def pins_on(record: RepoDataRecord, name: str) -> list[str]:
    """What it asks of a package."""
    return [spec for spec in (*record.depends, *record.constrains) if spec_name(spec) == name]


def admitted(record: RepoDataRecord, build: Build) -> bool:
    """Whether a solver may put this build beside it."""
    return all(_matches(pin, build) for pin in pins_on(record, build.name))


def patch_text(
    broken: Sequence[RepoDataRecord], every: Sequence[RepoDataRecord], old: Build, new: Build
) -> str:
    """One document for each pin to change. It selects the `broken`, and no other of `every`."""
    now = int(time.time()) * 1000
    documents = []
    for (subdir, pin), same in group(broken, lambda r: (r.subdir, _first_pin(r, old))).items():
        change = _change(pin, old, new)
        # A replacement leaves alone whatever lacks the pin.
        near = [r for r in every if r.subdir == subdir and pin in r.depends]
        stamps = (int(r.timestamp.timestamp() + 1) * 1000 for r in same if r.timestamp)
        scope = {"subdir_in": subdir, "timestamp_lt": max([now, *stamps])}
        scope |= {} if "replace_depends" in change else {"has_depends": glob.escape(pin)}
        documents += [{"if": who | scope, "then": [change]} for who in _selectors(same, near)]
    title = f"# {old.name} {new.version} breaks these builds, which work with {old.version}.\n"
    return title + yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False) if documents else ""


class _Dumper(yaml.SafeDumper):
    """Lists are indented, as that repository's yamllint asks."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _first_pin(record: RepoDataRecord, build: Build) -> str:
    return pins_on(record, build.name)[0]


def _selectors(
    broken: Sequence[RepoDataRecord], near: Sequence[RepoDataRecord]
) -> Iterator[dict[str, object]]:
    """By name where all of a package's builds break, else by version, else by file."""
    subjects, whole = set(map(subject_of, broken)), list[str]()
    for name, builds in sorted(group(near, lambda record: record.name.normalized).items()):
        hit = [record for record in builds if subject_of(record) in subjects]
        spared = {str(record.version) for record in builds if subject_of(record) not in subjects}
        versions = sorted({str(record.version) for record in hit})
        if hit and not spared:
            whole.append(name)
        elif hit and spared.isdisjoint(versions):
            yield {"name": name, "version_in": versions}
        elif hit:
            yield {"name": name, "artifact_in": sorted(record.file_name for record in hit)}
    if whole:
        yield {"name_in": whole} if whole[1:] else {"name": whole[0]}


def _change(pin: str, old: Build, new: Build) -> dict[str, object]:
    before, after = rattler.Version(old.version), rattler.Version(new.version)
    if before == after:  # only the build string tells them apart
        return {"add_depends": f"{old.name} =={old.version} {old.build}"}
    last = "" if new.version.endswith(".0") else ".0"
    bound = f">{new.version}" if after < before else f"<{new.version}{last}a0"
    if not _matches(f"{old.name} {bound}", old):  # it is a prerelease of the new one
        bound = f"<{new.version}"
    plain = _PLAIN_PIN.fullmatch(pin)
    if not plain or re.search(r"(^|[,|])=?\d[^*]*($|[,|])", plain["versions"] or ""):
        return {"add_depends": f"{old.name} {bound}"}
    choices = []
    for choice in (plain["versions"] or "*").split("|"):
        # A bound on the same side that admits the new release is looser than ours.
        kept = [term for term in choice.split(",") if term != "*" and term[:1] != bound[0]]
        is_loose = _matches(f"{old.name} {choice}", new)
        choices.append(",".join([*kept, bound]) if is_loose else choice)
    tightened = f"{plain['name']} {'|'.join(choices)}{plain['build'] or ''}"
    return {"replace_depends": {"old": glob.escape(pin), "new": tightened}}


def _matches(pin: str, build: Build) -> bool:
    """A build string that is not known is taken to match."""
    pin = pin.rpartition("::")[2] if build.build else " ".join(pin.rpartition("::")[2].split()[:2])
    string = rattler.BuildString(build.build or "0")
    return match_spec(pin).matches(
        rattler.PackageRecord(build.name, build.version, string, 0, "noarch")
    )
